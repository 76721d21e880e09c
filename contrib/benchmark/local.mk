noinst_PROGRAMS += contrib/benchmark/ceiling contrib/benchmark/cipher contrib/benchmark/minimal \
	contrib/benchmark/nullfs

raw_file_sources = contrib/benchmark/raw_file.c contrib/benchmark/raw_file.h

contrib_benchmark_ceiling_SOURCES = contrib/benchmark/ceiling.c $(raw_file_sources)
contrib_benchmark_ceiling_CFLAGS = $(SRC_CFLAGS) $(NFS_CFLAGS)
contrib_benchmark_ceiling_LDADD = libbase.a $(NFS_LIBS)

contrib_benchmark_minimal_SOURCES = contrib/benchmark/minimal.c $(raw_file_sources)
contrib_benchmark_minimal_CFLAGS = $(SRC_CFLAGS) $(NFS_CFLAGS) $(FUSE_CFLAGS)
contrib_benchmark_minimal_LDADD = libbase.a $(NFS_LIBS) $(FUSE_LIBS)

contrib_benchmark_cipher_CFLAGS = $(SRC_CFLAGS)
contrib_benchmark_cipher_LDADD = libbase.a

contrib_benchmark_nullfs_CFLAGS = $(SRC_CFLAGS) $(FUSE_CFLAGS)
contrib_benchmark_nullfs_LDADD = $(FUSE_LIBS)
