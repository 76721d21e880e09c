#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/log.h"

static const char *escaped(const char *text)
{
    static char result[128];
    log_escape(text, result, sizeof result);
    return result;
}

static void printable_text_is_kept(void **state)
{
    (void)state;
    const char *text = "caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x93\x81 ~";
    assert_string_equal(escaped(text), text);
}

static void control_characters_are_escaped(void **state)
{
    (void)state;
    assert_string_equal(escaped("a\nb\x1b[2J\x7f"), "a\\x0ab\\x1b[2J\\x7f");
    assert_string_equal(escaped("\xc2\x9b"), "\\xc2\\x9b");
}

static void broken_utf8_is_escaped(void **state)
{
    (void)state;
    assert_string_equal(escaped("\xe2\x82"), "\\xe2\\x82");
    assert_string_equal(escaped("\xc0\x8a"), "\\xc0\\x8a");
    assert_string_equal(escaped("\xe0\x80\x8a"), "\\xe0\\x80\\x8a");
    assert_string_equal(escaped("\xff"), "\\xff");
}

static void a_small_buffer_gets_whole_characters_only(void **state)
{
    (void)state;
    for (size_t capacity = 1; capacity < 16; capacity++) {
        char buffer[17];
        memset(buffer, '#', sizeof buffer);
        log_escape("\n\n\n\n\n", buffer, capacity);
        assert_int_equal(strlen(buffer), (capacity - 1) / 4 * 4);
        assert_int_equal(buffer[capacity], '#');
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printable_text_is_kept),
        cmocka_unit_test(control_characters_are_escaped),
        cmocka_unit_test(broken_utf8_is_escaped),
        cmocka_unit_test(a_small_buffer_gets_whole_characters_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
