#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "daemon/options/command_line.h"

static struct command_line command;
static struct error error;

#define PARSE(...) parse((char *[]){__VA_ARGS__, NULL})

static bool parse(char **argv)
{
    int argc = 0;
    while (argv[argc])
        argc++;
    return command_line_parse(argc, argv, &command, &error);
}

static void test_flags_may_stand_anywhere(void **state)
{
    (void)state;
    assert_true(PARSE("nfschunkfs", "-orsize=4k", "h:/p", "-r", "/mnt", "-o", "soft", "-fs"));
    assert_string_equal(command.source, "h:/p");
    assert_string_equal(command.mountpoint, "/mnt");
    assert_string_equal(command.options, "rsize=4k,ro,soft");
    assert_true(command.foreground && !command.fake && !command.by_helper);

    assert_true(PARSE("nfschunkfs", "-d", "h:/p", "--", "-mnt"));
    assert_string_equal(command.mountpoint, "-mnt");
    assert_string_equal(command.options, "debug");
    assert_true(command.foreground);
}

static void test_the_helper_reads_flags_as_mount_does(void **state)
{
    (void)state;
    assert_true(PARSE("/sbin/mount.fuse.nfschunkfs", "h:/p", "/mnt", "-sfnv", "-o", "rw", "-t",
                      "fuse.nfschunkfs"));
    assert_string_equal(command.options, "sloppy,rw");
    assert_true(command.by_helper && command.fake && command.verbose && !command.foreground);
    assert_true(PARSE("/opt/mount.tools/nfschunkfs", "h:/p", "/mnt"));
    assert_false(command.by_helper);
}

static void test_help_and_version_need_no_operands(void **state)
{
    (void)state;
    assert_true(PARSE("nfschunkfs", "--help"));
    assert_int_equal(command.action, COMMAND_HELP);
    assert_true(PARSE("mount.nfschunkfs", "-V"));
    assert_int_equal(command.action, COMMAND_VERSION);
}

static void assert_failed(bool parsed, const char *cause)
{
    assert_false(parsed);
    if (!strstr(error.text, cause))
        fail_msg("'%s' does not mention '%s'", error.text, cause);
}

static void test_mistakes_are_named(void **state)
{
    (void)state;
    assert_failed(PARSE("nfschunkfs"), "no source");
    assert_failed(PARSE("nfschunkfs", "h:/p"), "no mount point");
    assert_failed(PARSE("nfschunkfs", "h:/p", "/mnt", "rsize=4k"), "'rsize=4k'");
    assert_failed(PARSE("nfschunkfs", "h:/p", "/mnt", "-o"), "-o needs");
    assert_failed(PARSE("nfschunkfs", "h:/p", "/mnt", "-xf"), "'-x'");
    assert_failed(PARSE("nfschunkfs", "--rsize=4k"), "'--rsize=4k'");

    static char half[OPTIONS_MAX / 2 + 1];
    memset(half, 'x', sizeof half - 1);
    assert_failed(PARSE("nfschunkfs", "-o", half, "-o", half), "longer than 4096");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_flags_may_stand_anywhere),
        cmocka_unit_test(test_the_helper_reads_flags_as_mount_does),
        cmocka_unit_test(test_help_and_version_need_no_operands),
        cmocka_unit_test(test_mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
