noinst_LIBRARIES += libchunk.a
libchunk_a_SOURCES = \
	src/chunk/cluster.c src/chunk/cluster.h \
	src/chunk/cut.c src/chunk/cut.h \
	src/chunk/depth.c src/chunk/depth.h \
	src/chunk/stream.c src/chunk/stream.h
