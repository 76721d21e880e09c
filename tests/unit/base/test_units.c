#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/units.h"

static uint64_t size_of(const char *text)
{
    uint64_t bytes = 0;
    assert_true(parse_size(text, &bytes));
    return bytes;
}

static nanos duration_of(const char *text)
{
    nanos duration = 0;
    assert_true(parse_duration(text, &duration));
    return duration;
}

static void spellings_of_a_size_agree(void **state)
{
    (void)state;
    const char *spellings[] = {"4096", "4k", "4K", "4KB", "4KiB", " 4k\n", "4 k", "4.0k", "04096"};
    for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++)
        assert_int_equal(size_of(spellings[i]), 4096);
    assert_int_equal(size_of("1.5M"), 1572864);
    assert_int_equal(size_of("2G"), 2147483648);
    assert_int_equal(size_of("18446744073709551615"), UINT64_MAX);
}

static void a_bad_size_leaves_the_result_alone(void **state)
{
    (void)state;
    const char *bad[] = {"",         " ",     "k",  "-1",  "+1",   "0x10",  "1e3",
                         "4kk",      "4k 4k", "1.", "1.5", "0.1k", "4,096", "18446744073709551616",
                         "16777216T"};
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++) {
        uint64_t bytes = 7;
        if (parse_size(bad[i], &bytes))
            fail_msg("accepted '%s'", bad[i]);
        assert_int_equal(bytes, 7);
    }
}

static void a_count_has_no_unit_or_fraction(void **state)
{
    (void)state;
    uint64_t count = 0;
    assert_true(parse_count(" 16\n", &count));
    assert_false(parse_count("1k", &count));
    assert_false(parse_count("2.0", &count));
    assert_int_equal(count, 16);
}

static void durations_are_seconds_unless_they_say(void **state)
{
    (void)state;
    assert_int_equal(duration_of("5"), 5000000000);
    assert_int_equal(duration_of("1.5s"), 1500000000);
    assert_int_equal(duration_of("34.2ms"), 34200000);
    assert_int_equal(duration_of("80us"), 80000);
    assert_int_equal(duration_of("2m"), 120000000000);
    assert_int_equal(duration_of("1h"), 3600000000000);
    nanos duration;
    assert_false(parse_duration("0.5ns", &duration));
    assert_false(parse_duration("9223372036854775808ns", &duration));
}

static void formatted_values_read_back(void **state)
{
    (void)state;
    assert_string_equal(format_size(49152).text, "48k");
    assert_string_equal(format_size(1234).text, "1234");
    assert_string_equal(format_duration(1500 * MILLISECOND).text, "1500ms");
    const uint64_t values[] = {0, 1, 1000, 1024, 1025, 1000000, MIB, 3 * GIB, SECOND, INT64_MAX};
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
        assert_int_equal(size_of(format_size(values[i]).text), values[i]);
        assert_int_equal(duration_of(format_duration((nanos)values[i]).text), values[i]);
    }
}

static void a_word_matches_only_whole(void **state)
{
    (void)state;
    assert_true(text_is(" Auto\r\n", "auto"));
    assert_false(text_is("automatic", "auto"));
    assert_false(text_is("aut", "auto"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_a_size_agree),
        cmocka_unit_test(a_bad_size_leaves_the_result_alone),
        cmocka_unit_test(a_count_has_no_unit_or_fraction),
        cmocka_unit_test(durations_are_seconds_unless_they_say),
        cmocka_unit_test(formatted_values_read_back),
        cmocka_unit_test(a_word_matches_only_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
