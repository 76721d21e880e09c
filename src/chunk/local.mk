noinst_LIBRARIES += libchunk.a
libchunk_a_CFLAGS = $(SRC_CFLAGS)
libchunk_a_SOURCES = \
	src/chunk/depth_control.c src/chunk/depth_control.h \
	src/chunk/read_cut.c src/chunk/read_cut.h \
	src/chunk/read_stream.c src/chunk/read_stream.h \
	src/chunk/size_choice.c src/chunk/size_choice.h \
	src/chunk/size_control.c src/chunk/size_control.h \
	src/chunk/size_table.c src/chunk/size_table.h \
	src/chunk/write_cluster.c src/chunk/write_cluster.h
