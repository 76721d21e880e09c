noinst_LIBRARIES += libfuseadapter.a
libfuseadapter_a_CFLAGS = $(SRC_CFLAGS) $(FUSE_CFLAGS)
libfuseadapter_a_SOURCES = \
	src/fuse/caller.c src/fuse/caller.h \
	src/fuse/compat.c src/fuse/compat.h \
	src/fuse/control.c \
	src/fuse/idmap.c src/fuse/idmap.h \
	src/fuse/invalidate.c src/fuse/invalidate.h \
	src/fuse/mount.c src/fuse/mount.h
