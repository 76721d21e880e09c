noinst_PROGRAMS += contrib/benchmark/ceiling contrib/benchmark/nullfs

contrib_benchmark_ceiling_CPPFLAGS = $(AM_CPPFLAGS) $(NFS_CFLAGS)
contrib_benchmark_ceiling_LDADD = libbase.a $(NFS_LIBS)

contrib_benchmark_nullfs_CPPFLAGS = $(AM_CPPFLAGS) $(FUSE_CFLAGS)
contrib_benchmark_nullfs_LDADD = $(FUSE_LIBS)
