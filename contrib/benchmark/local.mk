noinst_PROGRAMS += contrib/benchmark/ceiling contrib/benchmark/nullfs

contrib_benchmark_ceiling_CFLAGS = $(SRC_CFLAGS) $(NFS_CFLAGS)
contrib_benchmark_ceiling_LDADD = libbase.a $(NFS_LIBS)

contrib_benchmark_nullfs_CFLAGS = $(SRC_CFLAGS) $(FUSE_CFLAGS)
contrib_benchmark_nullfs_LDADD = $(FUSE_LIBS)
