nfs_tests = \
	tests/unit/test_replay \
	tests/unit/test_replies \
	tests/unit/test_retry
check_PROGRAMS += $(nfs_tests)
TESTS += $(nfs_tests)
EXTRA_DIST += tests/unit/retry_rig.h

# Only the test of replies links libnfs, which keeps the retry layer free of it.
nfs_test_libraries = libnfsclient.a libtune.a libbase.a $(CMOCKA_LIBS)
tests_unit_test_replay_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_replay_LDADD = $(nfs_test_libraries)
tests_unit_test_replies_CFLAGS = $(TEST_CFLAGS) $(NFS_CFLAGS)
tests_unit_test_replies_LDADD = $(nfs_test_libraries) $(NFS_LIBS)
tests_unit_test_retry_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_retry_LDADD = $(nfs_test_libraries)

check_PROGRAMS += tests/sim/simulation
TESTS += tests/sim/simulation
EXTRA_DIST += tests/sim/mutants
tests_sim_simulation_SOURCES = \
	tests/sim/app.c tests/sim/main.c tests/sim/network.c tests/sim/server.c tests/sim/sim.h
tests_sim_simulation_CFLAGS = $(TEST_CFLAGS)
tests_sim_simulation_LDADD = libcache.a libchunk.a libnfsclient.a libtune.a libbase.a
