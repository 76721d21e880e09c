noinst_LIBRARIES += libfs.a
libfs_a_CFLAGS = $(SRC_CFLAGS) $(FUSE_CFLAGS)
libfs_a_SOURCES = \
	src/fs/fs.c src/fs/fs.h \
	src/fs/internal.h \
	src/fs/op/access.c src/fs/op/access.h \
	src/fs/op/create.c \
	src/fs/op/getattr.c src/fs/op/getattr.h \
	src/fs/op/lock.c src/fs/op/lock.h \
	src/fs/op/lookup.c src/fs/op/lookup.h \
	src/fs/op/readdir.c \
	src/fs/op/remove.c \
	src/fs/op/setattr.c src/fs/op/setattr.h \
	src/fs/op/statfs.c \
	src/fs/op/write.c \
	src/fs/open_file.c src/fs/open_file.h \
	src/fs/open_node.c src/fs/open_node.h \
	src/fs/operation.c src/fs/operation.h \
	src/fs/operations.h \
	src/fs/pages.c src/fs/pages.h \
	src/fs/reprieve.c src/fs/reprieve.h \
	src/fs/silly_rename.c src/fs/silly_rename.h
