noinst_LIBRARIES += libcache.a
libcache_a_SOURCES = \
	src/cache/attrs.c src/cache/attrs.h \
	src/cache/budget.c \
	src/cache/cache.c src/cache/cache.h \
	src/cache/commit.c \
	src/cache/extent.c src/cache/extent.h \
	src/cache/fetch.c \
	src/cache/file.c \
	src/cache/internal.h \
	src/cache/read.c \
	src/cache/readahead.c \
	src/cache/send.c \
	src/cache/write.c
