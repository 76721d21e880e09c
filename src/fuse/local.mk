noinst_LIBRARIES += libfuseadapter.a
libfuseadapter_a_CFLAGS = $(SRC_CFLAGS) $(FUSE_CFLAGS)
libfuseadapter_a_SOURCES = \
	src/fuse/caller.c src/fuse/caller.h \
	src/fuse/compat.c src/fuse/compat.h \
	src/fuse/control.c \
	src/fuse/dispatch.c \
	src/fuse/idmap.c src/fuse/idmap.h \
	src/fuse/internal.h \
	src/fuse/kernel_readahead.c \
	src/fuse/mount.c src/fuse/mount.h \
	src/fuse/notifier.c src/fuse/notifier.h \
	src/fuse/notifier_process.c \
	src/fuse/receive.c \
	src/fuse/reply.c
