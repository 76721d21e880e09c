CTL_TEST_CFLAGS = $(TEST_CFLAGS) $(JANSSON_CFLAGS)
CTL_TEST_LIBS = libctl.a libtune.a libbase.a $(JANSSON_LIBS) $(CMOCKA_LIBS) -lm

ctl_tests = \
	tests/unit/test_ctl_estimate \
	tests/unit/test_ctl_formats \
	tests/unit/test_ctl_grid \
	tests/unit/test_ctl_runs \
	tests/unit/test_ctl_search \
	tests/unit/test_ctl_snapshot
check_PROGRAMS += $(ctl_tests)
TESTS += $(ctl_tests)

tests_unit_test_ctl_estimate_CFLAGS = $(CTL_TEST_CFLAGS)
tests_unit_test_ctl_estimate_LDADD = $(CTL_TEST_LIBS)
tests_unit_test_ctl_formats_CFLAGS = $(CTL_TEST_CFLAGS)
tests_unit_test_ctl_formats_LDADD = $(CTL_TEST_LIBS)
tests_unit_test_ctl_grid_CFLAGS = $(CTL_TEST_CFLAGS)
tests_unit_test_ctl_grid_LDADD = $(CTL_TEST_LIBS)
tests_unit_test_ctl_runs_CFLAGS = $(CTL_TEST_CFLAGS)
tests_unit_test_ctl_runs_LDADD = $(CTL_TEST_LIBS)
tests_unit_test_ctl_search_CFLAGS = $(CTL_TEST_CFLAGS)
tests_unit_test_ctl_search_LDADD = $(CTL_TEST_LIBS)
tests_unit_test_ctl_snapshot_CFLAGS = $(CTL_TEST_CFLAGS)
tests_unit_test_ctl_snapshot_LDADD = $(CTL_TEST_LIBS)
