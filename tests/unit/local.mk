unit_tests = \
	tests/unit/base/test_log \
	tests/unit/base/test_loop \
	tests/unit/base/test_mount_source \
	tests/unit/base/test_pool \
	tests/unit/base/test_range \
	tests/unit/base/test_timer \
	tests/unit/base/test_units \
	tests/unit/cache/test_direct \
	tests/unit/cache/test_isolation \
	tests/unit/cache/test_random \
	tests/unit/cache/test_read \
	tests/unit/cache/test_write \
	tests/unit/chunk/test_chunk \
	tests/unit/chunk/test_depth_control \
	tests/unit/chunk/test_size_choice \
	tests/unit/chunk/test_size_control \
	tests/unit/ctl/test_estimate \
	tests/unit/ctl/test_formats \
	tests/unit/ctl/test_grid \
	tests/unit/ctl/test_runs \
	tests/unit/ctl/test_search \
	tests/unit/ctl/test_snapshot \
	tests/unit/ctl/test_verdict \
	tests/unit/daemon/test_command \
	tests/unit/daemon/test_options \
	tests/unit/filter/test_model \
	tests/unit/filter/test_model_loss \
	tests/unit/lock/test_queue \
	tests/unit/lock/test_table \
	tests/unit/meta/test_attr_cache \
	tests/unit/meta/test_walk \
	tests/unit/nfs/test_nlm_repair \
	tests/unit/nfs/test_replies \
	tests/unit/nfs/test_resent \
	tests/unit/nfs/test_slots \
	tests/unit/rpc/test_record \
	tests/unit/rpc/test_retry \
	tests/unit/rpc/test_withdraw \
	tests/unit/settings/test_profile \
	tests/unit/settings/test_tunables \
	tests/unit/stats/test_stats
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)

check_LIBRARIES += tests/support/libfakes.a
tests_support_libfakes_a_SOURCES = \
	tests/support/fakes/cache_rig.c \
	tests/support/fakes/fake_backend.c \
	tests/support/fakes/fake_link.c

# A test takes from these only what it uses.
LDADD = tests/support/libfakes.a libctl.a liboptions.a $(LAYERS) libnfsbackend.a librpc.a $(LAYERS) \
	$(NFS_LIBS) $(JANSSON_LIBS) $(CMOCKA_LIBS)
tests_unit_cache_test_random_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=pool_alloc
