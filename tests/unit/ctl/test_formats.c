#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

#include "base/mount_table.h"
#include "ctl/render/escape.h"
#include "ctl/render/render.h"
#include "ctl/tune/advice.h"

static char *captured;
static size_t captured_length;

static FILE *capture(void)
{
    return open_memstream(&captured, &captured_length);
}

static void assert_and_free(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

static void any_bytes_become_visible_utf8(void **state)
{
    (void)state;
    assert_and_free(escape_visible("é\033[2J\n\xff"), "é\\x1b[2J\\x0a\\xff");
    assert_and_free(escape_visible("a\xed\xa0\x80"), "a\\xed\\xa0\\x80");
    json_t *string = escape_json("\xf4\x90\x80\x80");
    assert_string_equal(json_string_value(string), "\\xf4\\x90\\x80\\x80");
    json_decref(string);
}

static void commands_are_quoted_as_a_shell_needs(void **state)
{
    (void)state;
    assert_and_free(escape_command((char *[]){"dd", "of=/a b", "", "it's", "$x", NULL}),
                    "dd 'of=/a b' '' 'it'\\''s' '$x'");
}

static void a_csv_field_is_never_a_formula(void **state)
{
    (void)state;
    FILE *out = capture();
    print_csv_field(out, "=1+\"2\",\n");
    fclose(out);
    assert_and_free(captured, "\"'=1+\"\"2\"\",\\x0a\"");
}

static void every_text_in_html_is_escaped(void **state)
{
    (void)state;
    const char *markup = "<script>&\"";
    struct document document;
    document_init(&document);
    for (enum block_kind kind = BLOCK_TITLE; kind <= BLOCK_CODE; kind++)
        document_add(&document, kind, "%s", markup);
    table_add_each(document_table(&document, markup, "l"), (const char *[]){markup, markup, NULL});
    struct chart *chart = document_chart(&document, markup, markup, AXIS_LOG_SECONDS);
    series_add(chart_add(chart, markup, SERIES_MEASURED, 0), (struct point){.x = 1, .y = 1});
    bars_add(document_bars(&document, markup, markup, markup), markup, 1, 0);
    FILE *out = capture();
    render_html(&document, out);
    fclose(out);
    int escaped = 0;
    for (const char *at = captured; (at = strstr(at, "&#60;script&#62;&#38;&#34;")); at++)
        escaped++;
    assert_int_equal(escaped, 16);
    assert_null(strstr(captured, "<script"));
    assert_null(strstr(captured, "nan"));
    free(captured);
    document_free(&document);
}

static void plain_text_aligns_columns_and_leaves_out_empty_ones(void **state)
{
    (void)state;
    struct document document;
    document_init(&document);
    struct table *table = document_table(&document, "", "lrrl");
    table_add_each(table, (const char *[]){"name", "unused", "n", "note", "größe", "", "10", "",
                                           "b", "", NULL});
    table_add(table, "7")->shade = 1;
    table_add(table, "best");
    FILE *out = capture();
    render_text(&document, &(struct terminal){.columns = 80}, out);
    fclose(out);
    assert_and_free(captured, " name    n  note\n"
                              " größe  10\n"
                              " b       7  best\n");
    document_free(&document);
}

static void mountinfo_yields_our_mounts_unescaped(void **state)
{
    (void)state;
    static char text[] = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
                         "2 1 0:51 / /a\\040b ro,nosuid shared:7 - fuse.nfschunkfs h:/x\\134 rw\n"
                         "short - line\n"
                         "3 1 0:51 /sub /c rw - fuse.nfschunkfs h:/x rw,user_id=0\n";
    FILE *table = fmemopen(text, strlen(text), "r");
    struct mount_entry entry;
    assert_true(mount_table_next(table, &entry) && entry.whole && entry.read_only);
    assert_string_equal(entry.point, "/a b");
    assert_string_equal(entry.source, "h:/x\\");
    assert_true(mount_table_next(table, &entry) && !entry.whole && !entry.read_only);
    assert_false(mount_table_next(table, &entry));
    fclose(table);
}

static void fstab_lines_keep_what_was_measured_with(void **state)
{
    (void)state;
    struct mount mount = {
        .source = "nfs://[::1]:3049/a%20b", .point = "/my mnt", .read_only = true};
    struct setting_list mounted = {0};
    struct setting_list advised = {0};
    settings_parse(&mounted, "rsize=512\nrdepth=1\nstable=file\nwcluster=on\nlink_rtt=2ms\nvers="
                             "3\nproto=udp\nport=3049\nmountport=0\nrecovery=soft");
    settings_parse(&advised, "rsize=32k\nrdepth=8\nreadahead=512k");
    assert_and_free(advice_fstab(&mount, &mounted, &advised),
                    "nfs://[::1]:3049/a%20b /my\\040mnt nfschunkfs "
                    "ro,_netdev,vers=3,proto=udp,port=3049,soft,stable=file,rsize=32k,rdepth=8,"
                    "readahead=512k 0 0");
    assert_and_free(advice_kernel_fstab(&mount, &mounted, &advised),
                    "[::1]:/a\\040b /my\\040mnt nfs "
                    "ro,_netdev,vers=3,proto=udp,port=3049,soft,rsize=32768 0 0");
    assert_int_equal(advice_read_ahead_kb(&advised), 512);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_become_visible_utf8),
        cmocka_unit_test(commands_are_quoted_as_a_shell_needs),
        cmocka_unit_test(a_csv_field_is_never_a_formula),
        cmocka_unit_test(every_text_in_html_is_escaped),
        cmocka_unit_test(plain_text_aligns_columns_and_leaves_out_empty_ones),
        cmocka_unit_test(mountinfo_yields_our_mounts_unescaped),
        cmocka_unit_test(fstab_lines_keep_what_was_measured_with),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
