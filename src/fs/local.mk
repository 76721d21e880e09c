noinst_LIBRARIES += libfs.a
libfs_a_CFLAGS = $(SRC_CFLAGS)
libfs_a_SOURCES = \
	src/fs/activity.c src/fs/activity.h \
	src/fs/bar.c src/fs/bar.h \
	src/fs/deferred_attr.c src/fs/deferred_attr.h \
	src/fs/fs.c src/fs/fs.h \
	src/fs/guess.c src/fs/guess.h \
	src/fs/internal.h \
	src/fs/kernel.h \
	src/fs/kernel_cache.c src/fs/kernel_cache.h \
	src/fs/loss.c src/fs/loss.h \
	src/fs/op/create.c \
	src/fs/op/getattr.c src/fs/op/getattr.h \
	src/fs/op/lock.c src/fs/op/lock.h \
	src/fs/op/lookup.c src/fs/op/lookup.h \
	src/fs/op/open.c src/fs/op/open.h \
	src/fs/op/query.c \
	src/fs/op/read.c \
	src/fs/op/readdir.c src/fs/op/readdir.h \
	src/fs/op/region.c \
	src/fs/op/remove.c \
	src/fs/op/setattr.c src/fs/op/setattr.h \
	src/fs/op/sync.c \
	src/fs/op/write.c src/fs/op/write.h \
	src/fs/op/xattr.c \
	src/fs/open_file.c src/fs/open_file.h \
	src/fs/open_retry.c src/fs/open_retry.h \
	src/fs/operation.c src/fs/operation.h \
	src/fs/options.h \
	src/fs/prefetch.c src/fs/prefetch.h \
	src/fs/recorder.c src/fs/recorder.h \
	src/fs/revalidate.c src/fs/revalidate.h \
	src/fs/silly_rename.c src/fs/silly_rename.h \
	src/fs/spill.c src/fs/spill.h
