DAEMON_TEST_LIBS = liboptions.a libtune.a libbase.a $(CMOCKA_LIBS)

check_PROGRAMS += tests/unit/test_source tests/unit/test_options tests/unit/test_command
TESTS += tests/unit/test_source tests/unit/test_options tests/unit/test_command

tests_unit_test_source_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_source_LDADD = $(DAEMON_TEST_LIBS)
tests_unit_test_options_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_options_LDADD = $(DAEMON_TEST_LIBS)
tests_unit_test_command_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_command_LDADD = $(DAEMON_TEST_LIBS)
