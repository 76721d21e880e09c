#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fakes/tuning_rig.h"

static const struct server_limits small_server = {.rsize_max = 32 * KIB,
                                                  .wsize_max = 8 * KIB,
                                                  .rsize_preferred = 100,
                                                  .wsize_preferred = 4 * KIB};

static void assert_reads_back(const char *name, const char *typed, const char *shown)
{
    struct tunables values = tunables_default();
    if (!tunable_parse(tunable_find(name), typed, &values, &error))
        fail_msg("%s", error.text);
    assert_string_equal(tunable_format(tunable_find(name), &values).text, shown);
}

static const char *settings_text(void)
{
    static char text[4096];
    FILE *out = fmemopen(text, sizeof text, "w");
    tuning_print(&tuning, out);
    fclose(out);
    return text;
}

static void every_default_is_allowed_and_reads_back(void **state)
{
    (void)state;
    mount_with("");
    for (const struct tunable *row = tunable_table; row < tunable_table + tunable_count; row++) {
        struct tunables values = tuning.values;
        assert_true(!row->initial || tunable_parse(row, row->initial, &values, &error));
        assert_true(tunable_parse(row, tunable_format(row, &values).text, &values, &error));
        assert_int_equal(tunables_differing(&values, &tuning.values), 0);
        assert_in_range(strlen(tunable_allowed(row).text), 1, sizeof(struct tunable_text) - 2);
    }
    assert_false(model_is_on(&tuning.values.model));
}

static void assert_file_cache_seconds(nanos least, nanos most)
{
    assert_int_equal(tuning.values.acregmin, least * SECOND);
    assert_int_equal(tuning.values.acregmax, most * SECOND);
}

static void a_live_cache_time_moves_its_other_bound(void **state)
{
    (void)state;
    mount_with("");
    set("acregmin=90");
    assert_file_cache_seconds(90, 90);
    set("acregmax=2");
    assert_file_cache_seconds(2, 2);
    set("actimeo=7");
    assert_file_cache_seconds(7, 7);
    assert_int_equal(tuning.values.acdirmin, 7 * SECOND);
    set("actimeo=default");
    assert_file_cache_seconds(3, 60);
}

static void values_read_back_in_one_form(void **state)
{
    (void)state;
    assert_reads_back("rsize", "4KiB\n", "4096");
    assert_reads_back("wsize", "1234", "1234");
    assert_reads_back("readahead", " AUTO ", "auto");
    assert_reads_back("rsize", "auto", "auto");
    assert_reads_back("wcluster", "whole\n", "whole");
    assert_reads_back("dirty_age", "0.25", "250ms");
    assert_reads_back("link_bandwidth", "2.5 Gb/s", "2500Mbit");
    assert_reads_back("link_bandwidth", "100Mbps", "100Mbit");
    assert_reads_back("link_bandwidth", "0", "0");
    assert_reads_back("link_loss", "0.05 %", "0.05%");
    assert_reads_back("link_loss", "10.0%", "10%");
    assert_reads_back("link_loss", "0", "0%");
    assert_reads_back("disk_write_rate", "1.5 MB/s", "1572864");
}

static void a_bad_or_ambiguous_value_changes_nothing(void **state)
{
    (void)state;
    const char *bad[] = {"rsize=511",
                         "rsize=1048577",
                         "blksize=auto",
                         "rsize=",
                         "rdepth=0",
                         "stable=on",
                         "readahead=18446744073709551615",
                         "link_bandwidth=100",
                         "link_bandwidth=10M",
                         "link_bandwidth=10MB/s",
                         "link_loss=0.5",
                         "link_loss=101%",
                         "link_mtu=20",
                         "disk_read_rate=10Mb/s",
                         "disk_read_rate=1M/h",
                         "server_transfer_max=1",
                         "port=1",
                         "wsize=4k,rdepth=x"};
    mount_with("");
    struct tunables before = tuning.values;
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        if (try_set(bad[i]))
            fail_msg("accepted %s", bad[i]);
    assert_int_equal(tunables_differing(&before, &tuning.values), 0);
}

static void an_error_says_what_is_allowed(void **state)
{
    (void)state;
    mount_with("");
    assert_false(try_set("rdepth=0"));
    assert_string_equal(error.text,
                        "bad value '0' for rdepth: use auto, or a count from 1 to 1024");
    assert_false(try_set("stable=x"));
    assert_string_equal(error.text, "bad value 'x' for stable: use off, data or file");
}

static void sizes_default_to_the_servers_preference_within_our_range(void **state)
{
    (void)state;
    mount_on(&small_server, "");
    assert_int_equal(tuning.values.rsize, 512);
    assert_int_equal(tuning.values.wsize, 4096);
    mount_on(&(struct server_limits){64 * MIB, 64 * MIB, 64 * MIB, 64 * MIB, 0, 0}, "");
    assert_int_equal(tuning.values.rsize, MIB);
}

static void a_size_of_0_is_the_servers_choice_within_the_modelled_limit(void **state)
{
    (void)state;
    mount_with("profile=sco-1995,wsize=0,server_transfer_max=0");
    assert_int_equal(tuning.values.wsize, roomy_server.wsize_preferred);
    set("rsize=0");
    assert_int_equal(tuning.values.rsize, roomy_server.rsize_preferred);
    set("rsize=0,server_transfer_max=16k");
    assert_int_equal(tuning.values.rsize, 16 * KIB);
}

static void too_large_a_size_is_lowered_at_mount_and_refused_live(void **state)
{
    (void)state;
    mount_on(&small_server, "wsize=64k");
    assert_int_equal(tuning.values.wsize, 8192);
    assert_false(try_set("rsize=32769"));
    assert_non_null(strstr(error.text, "from 512 to 32k"));
    set("rsize=32768");
}

static void the_modelled_limit_acts_as_the_servers(void **state)
{
    (void)state;
    mount_with("rsize=32k,wsize=1k,server_transfer_max=16k");
    assert_int_equal(tuning.values.rsize, 16384);
    set("server_transfer_max=8k");
    assert_int_equal(tuning.values.rsize, 8192);
    assert_int_equal(tuning.values.wsize, 1024);
    assert_false(try_set("wsize=8193"));
    assert_false(try_set("server_transfer_max=4k,rsize=8k"));
    assert_non_null(strstr(settings_text(), "\nmodel=on\nserver.rsize_max=8192\n"));
    set("rsize=1M,server_transfer_max=0");
    assert_non_null(strstr(settings_text(), "\nmodel=off\nserver.rsize_max=67108864\n"));
}

static unsigned changes;

static void count_change(struct tuning_listener *listener)
{
    (void)listener;
    changes++;
}

static void listeners_hear_once_of_each_change_that_is_applied(void **state)
{
    (void)state;
    struct tuning_listener listener = {.changed = count_change};
    mount_on(&small_server, "");
    tuning_listen(&tuning, &listener);
    set("rsize=1k,wsize=1k");
    assert_false(try_set("wsize=1M"));
    tuning_unlisten(&tuning, &listener);
    set("rsize=2k");
    assert_int_equal(changes, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_default_is_allowed_and_reads_back),
        cmocka_unit_test(a_live_cache_time_moves_its_other_bound),
        cmocka_unit_test(values_read_back_in_one_form),
        cmocka_unit_test(a_bad_or_ambiguous_value_changes_nothing),
        cmocka_unit_test(an_error_says_what_is_allowed),
        cmocka_unit_test(sizes_default_to_the_servers_preference_within_our_range),
        cmocka_unit_test(a_size_of_0_is_the_servers_choice_within_the_modelled_limit),
        cmocka_unit_test(too_large_a_size_is_lowered_at_mount_and_refused_live),
        cmocka_unit_test(the_modelled_limit_acts_as_the_servers),
        cmocka_unit_test(listeners_hear_once_of_each_change_that_is_applied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
