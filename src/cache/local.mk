noinst_LIBRARIES += libcache.a
libcache_a_CFLAGS = $(SRC_CFLAGS)
libcache_a_SOURCES = \
	src/cache/cache.h \
	src/cache/direct.c \
	src/cache/file.c \
	src/cache/internal.h \
	src/cache/invalidate.c \
	src/cache/read/ahead.c \
	src/cache/read/hole.c \
	src/cache/read/prefetch.c src/cache/read/prefetch.h \
	src/cache/read/read.h \
	src/cache/read/reader.c \
	src/cache/read/request.c \
	src/cache/read/rpc.c \
	src/cache/scheduler.c \
	src/cache/sizes.c \
	src/cache/store/budget.c \
	src/cache/store/evict.c \
	src/cache/store/extent.c src/cache/store/extent.h \
	src/cache/store/store.c src/cache/store/store.h \
	src/cache/store/transfer.c \
	src/cache/write/accept.c \
	src/cache/write/commit.c \
	src/cache/write/flush.c \
	src/cache/write/rpc.c \
	src/cache/write/write.h
