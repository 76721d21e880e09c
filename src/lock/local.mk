noinst_LIBRARIES += liblock.a
liblock_a_CFLAGS = $(SRC_CFLAGS)
liblock_a_SOURCES = \
	src/lock/change.c \
	src/lock/queue.c src/lock/queue.h \
	src/lock/table.c src/lock/table.h
