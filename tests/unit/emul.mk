emul_tests = \
	tests/unit/test_emul \
	tests/unit/test_emul_loss \
	tests/unit/test_log \
	tests/unit/test_range \
	tests/unit/test_stats \
	tests/unit/test_timer \
	tests/unit/test_units \
	tests/unit/test_tunables \
	tests/unit/test_profile
check_PROGRAMS += $(emul_tests)
TESTS += $(emul_tests)

tests_unit_test_log_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_log_LDADD = libbase.a $(CMOCKA_LIBS)
tests_unit_test_range_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_range_LDADD = libbase.a $(CMOCKA_LIBS)
tests_unit_test_timer_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_timer_LDADD = libbase.a $(CMOCKA_LIBS)
tests_unit_test_units_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_units_LDADD = libbase.a $(CMOCKA_LIBS)
tests_unit_test_stats_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_stats_LDADD = libtune.a libbase.a $(CMOCKA_LIBS)
tests_unit_test_tunables_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_tunables_LDADD = libtune.a libbase.a $(CMOCKA_LIBS)
tests_unit_test_profile_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_profile_LDADD = libtune.a libbase.a $(CMOCKA_LIBS)
EXTRA_DIST += tests/unit/emul_rig.h tests/unit/tuning_rig.h
tests_unit_test_emul_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_emul_LDADD = libemul.a libtune.a libbase.a $(CMOCKA_LIBS)
tests_unit_test_emul_loss_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_emul_loss_LDADD = libemul.a libtune.a libbase.a $(CMOCKA_LIBS)
