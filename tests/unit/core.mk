core_tests = \
	tests/unit/test_attrs \
	tests/unit/test_cache_random \
	tests/unit/test_cache_read \
	tests/unit/test_cache_write \
	tests/unit/test_chunk \
	tests/unit/test_lock_table
check_PROGRAMS += $(core_tests)
TESTS += $(core_tests)

check_LIBRARIES += tests/unit/libcacherig.a
tests_unit_libcacherig_a_SOURCES = \
	tests/unit/cache_rig.c tests/unit/cache_rig.h \
	tests/unit/fake_backend.c tests/unit/fake_backend.h
tests_unit_libcacherig_a_CFLAGS = $(TEST_CFLAGS)
CORE_LIBS = libcache.a libchunk.a libtune.a libbase.a $(CMOCKA_LIBS)

tests_unit_test_attrs_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_attrs_LDADD = $(CORE_LIBS)
tests_unit_test_cache_random_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_cache_random_LDADD = tests/unit/libcacherig.a $(CORE_LIBS)
tests_unit_test_cache_random_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray
tests_unit_test_cache_read_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_cache_read_LDADD = tests/unit/libcacherig.a $(CORE_LIBS)
tests_unit_test_cache_write_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_cache_write_LDADD = tests/unit/libcacherig.a $(CORE_LIBS)
tests_unit_test_chunk_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_chunk_LDADD = $(CORE_LIBS)
tests_unit_test_lock_table_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_lock_table_LDADD = libfs.a $(CORE_LIBS)
