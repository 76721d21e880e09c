noinst_LIBRARIES += libbase.a
libbase_a_CFLAGS = $(SRC_CFLAGS)
libbase_a_SOURCES = \
	src/base/buffer.c src/base/buffer.h \
	src/base/cred.h \
	src/base/error.c src/base/error.h \
	src/base/hash.h \
	src/base/log.c src/base/log.h \
	src/base/loop.c src/base/loop.h \
	src/base/mount_source.c src/base/mount_source.h \
	src/base/mount_table.c src/base/mount_table.h \
	src/base/pool.c src/base/pool.h \
	src/base/random.c src/base/random.h \
	src/base/range.c src/base/range.h \
	src/base/retransmit.c src/base/retransmit.h \
	src/base/timer.c src/base/timer.h \
	src/base/trace.h \
	src/base/units.c src/base/units.h \
	src/base/util.h \
	src/base/waiter.c src/base/waiter.h
