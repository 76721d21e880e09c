#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <unistd.h>

#include "fakes/tuning_rig.h"

#define BYTES(literal) (literal), sizeof(literal) - 1

static char path[32];

static void write_file(const char *text)
{
    snprintf(path, sizeof path, "/tmp/profile-XXXXXX");
    FILE *file = fdopen(mkstemp(path), "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static const char *joined(const char *before, const char *middle, const char *after)
{
    static char text[1024];
    snprintf(text, sizeof text, "%s%s%s", before, middle, after);
    return text;
}

static void assert_same_as_mounted_with(const char *options)
{
    struct tuning reached = tuning;
    mount_with(options);
    assert_int_equal(tunables_differing(&reached.values, &tuning.values), 0);
    tuning = reached;
}

static void no_profile_leaves_anything_behind_for_the_next(void **state)
{
    (void)state;
    for (const char *const *first = profile_names; *first; first++) {
        for (const char *const *second = profile_names; *second; second++) {
            mount_with(joined("blksize=4k,profile=", *first, ""));
            set(joined("profile=", *second, ""));
            assert_same_as_mounted_with(joined("blksize=4k,profile=", *second, ""));
            set("profile=none");
            assert_same_as_mounted_with("blksize=4k");
        }
    }
}

static void every_built_in_profile_turns_the_model_on(void **state)
{
    (void)state;
    for (const char *const *name = &profile_names[PROFILE_CUSTOM + 1]; *name; name++) {
        mount_with(joined("profile=", *name, ""));
        assert_true(model_is_on(&tuning.values.model));
    }
}

static void the_two_linux_profiles_share_their_link_and_disk(void **state)
{
    (void)state;
    mount_with("profile=linux-1999-v2,server_transfer_max=32k,rsize=32k,wsize=32k,stable=off");
    struct tunables v2 = tuning.values;
    mount_with("profile=linux-1999-v3");
    assert_int_equal(tunables_differing(&v2, &tuning.values), tunable_bit(tunable_find("profile")));
}

static void options_beside_a_profile_win_in_any_order(void **state)
{
    (void)state;
    const char *orders[] = {"wsize=2k,link_rtt=0,profile=sco-1995",
                            "profile=sco-1995,wsize=2k,link_rtt=0",
                            "profile=wan,link_rtt=0,profile=sco-1995,wsize=2k"};
    for (size_t i = 0; i < ARRAY_LENGTH(orders); i++) {
        mount_with("");
        set(orders[i]);
        assert_int_equal(tuning.values.wsize, 2048);
        assert_int_equal(tuning.values.model.link_rtt, 0);
        assert_int_equal(tuning.values.rsize, 8192);
        assert_same_as_mounted_with(orders[0]);
        assert_same_as_mounted_with(orders[i]);
    }
}

static void earlier_settings_give_way_to_a_profile_and_come_back(void **state)
{
    (void)state;
    mount_with("rsize=1234,link_loss=1%");
    set("wdepth=7");
    set("profile=sco-1995");
    assert_same_as_mounted_with("profile=sco-1995");
    set("profile=none");
    assert_same_as_mounted_with("rsize=1234,link_loss=1%,wdepth=7");
}

static void changes_to_a_profile_go_with_it_and_others_stay(void **state)
{
    (void)state;
    mount_with("profile=sco-1995,rsize=1k,link_rtt=9ms");
    set("wsize=2k,disk_seek_time=1ms,dirty_age=1s");
    set("profile=none");
    assert_same_as_mounted_with("rsize=1k,dirty_age=1s");
}

static void writing_back_every_setting_does_not_make_a_profile_stick(void **state)
{
    (void)state;
    mount_with("profile=sun-1989");
    for (const struct tunable *row = tunable_table; row < tunable_table + tunable_count; row++)
        set(joined(row->name, "=", tunable_format(row, &tuning.values).text));
    set("profile=none");
    assert_same_as_mounted_with("");
}

static void a_profiles_sizes_are_lowered_to_the_real_servers(void **state)
{
    (void)state;
    mount_on(&(struct server_limits){8192, 8192, 8192, 8192, 0, 0}, "");
    set("profile=linux-1999-v3");
    assert_int_equal(tuning.values.rsize, 8192);
}

static void a_file_gives_the_same_at_mount_time_and_live(void **state)
{
    (void)state;
    write_file("link_rtt = 3ms\nrdepth = 2\nwdepth = 2\nserver_transfer_max = 4k\n");
    char lines[512];
    FILE *out = fmemopen(lines, sizeof lines, "w");
    assert_true(profile_expand(path, out, &error));
    fclose(out);

    mount_with("profile=sco-1995");
    set(joined(lines, "wdepth=5", ""));
    assert_int_equal(tuning.values.rsize, 4096);
    assert_int_equal(tuning.values.rdepth, 2);
    assert_same_as_mounted_with(joined("wdepth=5,profile=", path, ""));
    set("profile=none");
    assert_same_as_mounted_with("");

    mount_with(joined("profile=", path, ""));
    set("profile=none");
    assert_same_as_mounted_with("");
    assert_false(try_set(joined("profile=", path, "")));
    unlink(path);
}

static void what_is_no_profile_is_named(void **state)
{
    (void)state;
    struct tunables asked = tunables_default();
    assert_false(profile_choose("sco", &asked, &error));
    assert_non_null(strstr(error.text, "sco-1995, sun-1989"));
    assert_false(profile_choose("/", &asked, &error));
    assert_string_equal(error.text, "profile /: Is a directory");
    assert_false(profile_choose("/dev/zero", &asked, &error));
    assert_non_null(strstr(error.text, "larger than 64k"));
    assert_false(profile_choose("/dev/null", &asked, &error));
    assert_non_null(strstr(error.text, "sets nothing"));
}

static void assert_text_sets_rsize_and_rtt(const char *bytes, size_t length)
{
    struct tunables profile;
    if (!profile_parse(bytes, length, &profile, &error))
        fail_msg("%s", error.text);
    assert_int_equal(profile.rsize, 4096);
    assert_int_equal(profile.model.link_rtt, 2 * MILLISECOND);
}

static void text_is_read_as_people_save_it(void **state)
{
    (void)state;
    assert_text_sets_rsize_and_rtt(BYTES("rsize=4k\nlink_rtt=2ms"));
    assert_text_sets_rsize_and_rtt(BYTES("\xef\xbb\xbfrsize=4k\r\n\r\nlink_rtt=2ms\r\n"));
    assert_text_sets_rsize_and_rtt(BYTES("# caf\xe9\rrsize=4k\rlink_rtt=2ms\r"));
    assert_text_sets_rsize_and_rtt(
        BYTES("; a=b\n\tRSize\t= \"4k\" # c=d\n link_rtt = 2\xc2\xa0ms \n"));

    const char text[] = "rsize=4k\r\nlink_rtt=2ms";
    for (size_t low = 0; low < 2; low++) {
        char wide[2 * sizeof text] = {0};
        wide[low] = '\xff';
        wide[1 - low] = '\xfe';
        for (size_t i = 0; text[i]; i++)
            wide[2 + 2 * i + low] = text[i];
        assert_text_sets_rsize_and_rtt(wide, sizeof wide);
    }
}

static void assert_refused(const char *bytes, size_t length, const char *message)
{
    struct tunables profile;
    assert_false(profile_parse(bytes, length, &profile, &error));
    if (!strstr(error.text, message))
        fail_msg("%s", error.text);
}

static void a_mistake_is_reported_with_its_line(void **state)
{
    (void)state;
    assert_refused(BYTES("\r\n\r\nrsize = 1"), "line 3: bad value '1' for rsize");
    assert_refused(BYTES("rtt = 1ms"), "line 1: 'rtt' is not a tunable");
    assert_refused(BYTES("#\nrsize: 4k"), "line 2: 'rsize: 4k' is neither");
    assert_refused(BYTES("rsize=4k\nrsize=8k"), "line 2: rsize is set a second time");
    assert_refused(BYTES("profile=/etc/other"), "bad value '/etc/other' for profile");
    assert_refused(BYTES("profile=wan\nprofile=wifi"), "line 2: profile is set a second time");
    assert_refused(BYTES("link_rtt=1ms\nmodel=off"), "line 2: model contradicts");
    assert_refused(BYTES("timeo=5"), "'timeo' is not a tunable");
    assert_refused(BYTES("server.rsize_max=1\nrsiz=4k"), "line 2: 'rsiz' is not a tunable");
    assert_refused(BYTES("format = 2"), "reads format 1");
    assert_refused(BYTES("rsize=4k\0wsize=4k"), "not a text file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_profile_leaves_anything_behind_for_the_next),
        cmocka_unit_test(every_built_in_profile_turns_the_model_on),
        cmocka_unit_test(the_two_linux_profiles_share_their_link_and_disk),
        cmocka_unit_test(options_beside_a_profile_win_in_any_order),
        cmocka_unit_test(earlier_settings_give_way_to_a_profile_and_come_back),
        cmocka_unit_test(changes_to_a_profile_go_with_it_and_others_stay),
        cmocka_unit_test(writing_back_every_setting_does_not_make_a_profile_stick),
        cmocka_unit_test(a_profiles_sizes_are_lowered_to_the_real_servers),
        cmocka_unit_test(a_file_gives_the_same_at_mount_time_and_live),
        cmocka_unit_test(what_is_no_profile_is_named),
        cmocka_unit_test(text_is_read_as_people_save_it),
        cmocka_unit_test(a_mistake_is_reported_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
