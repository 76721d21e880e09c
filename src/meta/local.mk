noinst_LIBRARIES += libmeta.a
libmeta_a_CFLAGS = $(SRC_CFLAGS)
libmeta_a_SOURCES = \
	src/meta/access_cache.c src/meta/access_cache.h \
	src/meta/attr_cache.c src/meta/attr_cache.h \
	src/meta/dir_cache.c src/meta/dir_cache.h \
	src/meta/listing.c src/meta/listing.h \
	src/meta/name_cache.c src/meta/name_cache.h \
	src/meta/name_set.c src/meta/name_set.h \
	src/meta/node.c src/meta/node.h \
	src/meta/walk.c src/meta/walk.h
