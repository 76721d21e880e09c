noinst_LIBRARIES += libfs.a
libfs_a_CPPFLAGS = $(AM_CPPFLAGS) $(FUSE_CFLAGS)
libfs_a_SOURCES = \
	src/fs/access.c src/fs/access.h \
	src/fs/attributes.c src/fs/attributes.h \
	src/fs/caller.c src/fs/caller.h \
	src/fs/control.c \
	src/fs/create.c \
	src/fs/directory.c \
	src/fs/fs.c src/fs/fs.h \
	src/fs/idmap.c src/fs/idmap.h \
	src/fs/internal.h \
	src/fs/io.c \
	src/fs/libfuse.c src/fs/libfuse.h \
	src/fs/lock_table.c src/fs/lock_table.h \
	src/fs/locking.c src/fs/locking.h \
	src/fs/locks.c src/fs/locks.h \
	src/fs/lookup.c src/fs/lookup.h \
	src/fs/names.c src/fs/names.h \
	src/fs/node.c src/fs/node.h \
	src/fs/notifier.c src/fs/notifier.h \
	src/fs/open.c src/fs/open.h \
	src/fs/operations.h \
	src/fs/pages.c src/fs/pages.h \
	src/fs/reclaim.c src/fs/reclaim.h \
	src/fs/remove.c \
	src/fs/reprieve.c src/fs/reprieve.h \
	src/fs/request.c src/fs/request.h \
	src/fs/session.c src/fs/session.h \
	src/fs/setattr.c src/fs/setattr.h \
	src/fs/silly.c src/fs/silly.h \
	src/fs/statfs.c \
	src/fs/usage.c src/fs/usage.h
