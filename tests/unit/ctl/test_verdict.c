/* Plays traffic to the daemon's timing on a fake clock, and judges what that prints. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/explain/words.h"

#define MS MILLISECOND
#define assert_near(value, expected) assert_true(fabs((value) / (expected)-1) < 0.05)

static struct stats stats;
static nanos now;
static nanos round_trip;
static struct snapshot before;
static struct verdict verdict;

/* `depth` calls are kept in flight, while an application waits. */
struct traffic {
    enum proc proc;
    unsigned calls;
    unsigned depth;
    uint64_t size;
    bool stable;
    nanos in_turn;  /* At a link or disk, which takes one call at a time. */
    nanos together; /* In a server that works on all at once. */
};

static void play(struct traffic traffic)
{
    unsigned depth = traffic.depth ? traffic.depth : 1;
    nanos sent[512];
    nanos free_at = 0;
    unsigned begun = 0;
    timing_request_began(&stats.timing, now);
    for (unsigned ended = 0; ended < traffic.calls; ended++) {
        for (; begun < traffic.calls && begun < ended + depth; begun++) {
            stats_rpc_sent(&stats, traffic.proc, traffic.size, 0);
            timing_call_began(&stats.timing, sent[begun % depth] = now);
        }
        nanos at = sent[ended % depth];
        free_at = max_i64(free_at, at) + traffic.in_turn;
        now = free_at + round_trip + traffic.together;
        struct timed_call call = {traffic.proc, traffic.stable, traffic.size, at, at, true, false};
        timing_call_ended(&stats.timing, &call, now);
    }
    timing_request_ended(&stats.timing, true, now);
    stats.count.procs[traffic.proc].bytes += traffic.calls * traffic.size;
    stats.count.io[READING].app_calls += traffic.size > 0;
}

static void open_file(void)
{
    play((struct traffic){.proc = PROC_ACCESS, .calls = 1});
}

static struct snapshot look(void)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    stats_print(&stats, now, out);
    stats_print_timing(&stats, now, out);
    fclose(out);
    struct snapshot snapshot = snapshot_parse(text);
    free(text);
    return snapshot;
}

static int start(void **state)
{
    (void)state;
    now = SECOND;
    round_trip = 20 * MS;
    stats_init(&stats, now);
    return 0;
}

static int finish(void **state)
{
    (void)state;
    snapshot_free(&before);
    verdict_free(&verdict);
    return 0;
}

static void expect(const char *limit)
{
    struct snapshot after = look();
    verdict_free(&verdict);
    verdict = verdict_of(before.values ? &before : NULL, &after);
    snapshot_free(&after);
    assert_string_equal(verdict_limit(&verdict), limit);
}

static void expect_words(const char *settings_text, const char *in_account, const char *in_advice)
{
    static struct setting_list settings;
    settings.count = 0;
    settings_parse(&settings, "rsize=32768\nwsize=32768\nserver.rsize_max=1048576\n"
                              "server.wsize_max=1048576");
    settings_parse(&settings, settings_text);
    char *account = verdict_account(&verdict);
    char *advice = verdict_advice(&verdict, &settings);
    if (!strstr(account, in_account) || !strstr(advice, in_advice))
        fail_msg("%s\n%s", account, advice);
    free(account);
    free(advice);
}

static void untar(nanos sync_time)
{
    for (int file = 0; file < 50; file++) {
        play((struct traffic){.proc = PROC_LOOKUP, .calls = 1});
        play((struct traffic){.proc = PROC_CREATE, .calls = 1, .in_turn = sync_time});
        play((struct traffic){PROC_WRITE, 1, .size = 3000, .stable = true, .in_turn = sync_time});
        play((struct traffic){.proc = PROC_SETATTR, .calls = 3, .in_turn = sync_time});
        stats.count.io[WRITING].short_rpcs[SHORT_FLUSH]++;
    }
}

static void small_files_on_a_long_link_are_round_trips(void **state)
{
    (void)state;
    untar(MS);
    expect("round trips");
    assert_near(verdict.round_trip, 0.02);
    expect_words("", "was spent on round trips made one after another. By procedure: SETATTR 50%",
                 "rsize and wsize don't matter here");
}

static void the_same_wait_inside_the_server_is_the_server(void **state)
{
    (void)state;
    round_trip = MS;
    untar(20 * MS);
    expect("server");
    expect_words("", "SETATTR", "No setting");
}

static void a_link_that_grew_longer_is_not_blamed_on_the_server(void **state)
{
    (void)state;
    round_trip = MS / 10;
    untar(0);
    now += SECOND / 2;
    round_trip = 20 * MS;
    untar(0);
    expect("round trips");
}

static void a_stream_is_bound_by_its_depth_until_the_link_is_full(void **state)
{
    (void)state;
    static const struct {
        unsigned depth;
        const char *limit;
    } cases[] = {{1, "round trips"}, {8, "round trips"}, {26, "bandwidth"}, {500, "bandwidth"}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        stats_reset(&stats, now);
        open_file();
        play((struct traffic){PROC_READ, 2000, cases[i].depth, 32 * KIB, .in_turn = MS});
        expect(cases[i].limit);
        if (cases[i].depth == 8)
            expect_words("rdepth=8", "calls were in flight", "rdepth=auto");
    }
    assert_near(verdict.usual.rate, 32768e3);
    expect_words("", "READs of 32k", "If it is the link, no setting will help");

    stats_reset(&stats, now);
    play((struct traffic){PROC_READ, 20000, 500, 4 * KIB, .in_turn = MS / 10});
    expect("bandwidth");
    expect_words("", "READs of 4k", "a larger rsize would relieve");
}

static void random_reads_get_no_advice_to_raise_rsize(void **state)
{
    (void)state;
    open_file();
    play((struct traffic){PROC_READ, 100, .size = 4 * KIB});
    stats.count.io[READING].short_rpcs[SHORT_MODE] = 100;
    expect("round trips");
    expect_words("", "READ", "larger rsize alone changes nothing");
    play((struct traffic){PROC_READ, 100, .size = 4 * KIB, .in_turn = 100 * MS});
    stats.count.io[READING].short_rpcs[SHORT_MODE] = 200;
    expect("server");
}

static void replies_that_are_late_together_are_the_server(void **state)
{
    (void)state;
    open_file();
    play((struct traffic){PROC_READ, 100, 4, 32 * KIB, .in_turn = MS / 10, .together = 80 * MS});
    expect("server");
}

static void sizes_are_blamed_only_on_the_evidence_of_another(void **state)
{
    (void)state;
    round_trip = MS;
    open_file();
    play((struct traffic){PROC_WRITE, 100, 8, 128 * KIB, .in_turn = 40 * MS});
    expect("bandwidth");
    play((struct traffic){PROC_WRITE, 100, 8, 16 * KIB, .in_turn = 5 * MS});
    expect("bandwidth");
    play((struct traffic){PROC_WRITE, 100, 8, 32 * KIB, .in_turn = MS});
    expect("large RPCs");
    expect_words("", "WRITEs of 128k", "wsize=32k");
}

static void a_cost_for_each_call_wants_a_larger_size(void **state)
{
    (void)state;
    round_trip = MS;
    open_file();
    play((struct traffic){PROC_WRITE, 1000, 8, 4 * KIB, .in_turn = 5 * MS});
    play((struct traffic){PROC_WRITE, 20, 8, 64 * KIB, .in_turn = 5 * MS});
    expect("server");
    expect_words("", "WRITEs of 4k", "wsize=64k");
}

static void stable_writes_are_synchronous_if_asked_for_or_slow(void **state)
{
    (void)state;
    open_file();
    play((struct traffic){PROC_WRITE, 100, .size = 4 * KIB, .stable = true});
    expect("round trips");
    stats.count.app_sync_writes = 100;
    expect("synchronous writes");
    expect_words("", "WRITE", "O_SYNC");

    stats_reset(&stats, now);
    play((struct traffic){PROC_WRITE, 100, 8, 8 * KIB, .stable = true, .in_turn = 10 * MS});
    expect("synchronous writes");
    expect_words("stable=file", "WRITE", "stable=off");
}

static void large_files_that_are_stable_at_once_are_still_bandwidth(void **state)
{
    (void)state;
    open_file();
    for (int file = 0; file < 20; file++) {
        play((struct traffic){.proc = PROC_CREATE, .calls = 1, .in_turn = 5 * MS});
        play((struct traffic){PROC_WRITE, 1, .size = MIB, .stable = true, .in_turn = 200 * MS});
    }
    expect("bandwidth");
}

static void a_long_commit_of_a_whole_stream_is_the_servers_disk(void **state)
{
    (void)state;
    open_file();
    play((struct traffic){PROC_WRITE, 100, 8, MIB, .in_turn = 5 * MS});
    play((struct traffic){.proc = PROC_COMMIT, .calls = 1, .in_turn = 5 * SECOND});
    expect("server");
}

static void resend_after(nanos timeout, bool connection_broke)
{
    struct timed_call call = {.proc = PROC_GETATTR, .submitted = now, .sent = now + timeout};
    timing_request_began(&stats.timing, now);
    timing_call_began(&stats.timing, now);
    if (connection_broke)
        timing_interrupted(&stats.timing);
    timing_call_resent(&stats.timing, now += timeout);
    stats.count.procs[PROC_GETATTR].retrans++;
    timing_call_ended(&stats.timing, &call, now += round_trip);
    timing_request_ended(&stats.timing, true, now);
}

static void a_timeout_is_loss_unless_both_copies_were_answered(void **state)
{
    (void)state;
    open_file();
    resend_after(SECOND, false);
    expect("loss");
    stats.count.stray_replies++;
    expect("server");
}

static void an_outage_is_neither_loss_nor_bandwidth(void **state)
{
    (void)state;
    open_file();
    resend_after(SECOND, true);
    expect("server");

    stats_reset(&stats, now);
    play((struct traffic){PROC_READ, 100, 32, 32 * KIB, .in_turn = MS});
    play((struct traffic){PROC_READ, 1, 1, 32 * KIB, .in_turn = 5 * SECOND});
    expect("server");

    stats_reset(&stats, now);
    timing_request_began(&stats.timing, now);
    timing_call_began(&stats.timing, now);
    now += SECOND;
    expect("server");
}

static void calls_that_nobody_waits_for_cost_nothing(void **state)
{
    (void)state;
    before = look();
    open_file();
    struct timed_call call = {PROC_WRITE, false, MIB, now, now, true, false};
    timing_call_began(&stats.timing, now);
    timing_call_ended(&stats.timing, &call, now += SECOND);
    expect("application");
    assert_near(verdict.seconds[CAUSE_APPLICATION], 1.0);
}

static void long_pauses_count_only_within_a_command(void **state)
{
    (void)state;
    struct snapshot first = look();
    now += 3600 * SECOND;
    expect("idle");
    untar(0);
    now += 60 * SECOND;
    untar(0);
    now += SECOND / 2;
    expect("round trips");
    assert_near(verdict.span, 12.0);
    assert_near(verdict.unused, 3660.5);
    before = first;
    expect("application");
}

static void only_what_lies_between_the_snapshots_counts(void **state)
{
    (void)state;
    untar(SECOND);
    before = look();
    expect("idle");
    untar(0);
    expect("round trips");
    assert_int_equal(verdict.calls[PROC_CREATE], 50);
    stats_reset(&stats, now);
    untar(100 * MS);
    expect("server");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(small_files_on_a_long_link_are_round_trips),
        TEST(the_same_wait_inside_the_server_is_the_server),
        TEST(a_link_that_grew_longer_is_not_blamed_on_the_server),
        TEST(a_stream_is_bound_by_its_depth_until_the_link_is_full),
        TEST(random_reads_get_no_advice_to_raise_rsize),
        TEST(replies_that_are_late_together_are_the_server),
        TEST(sizes_are_blamed_only_on_the_evidence_of_another),
        TEST(a_cost_for_each_call_wants_a_larger_size),
        TEST(stable_writes_are_synchronous_if_asked_for_or_slow),
        TEST(large_files_that_are_stable_at_once_are_still_bandwidth),
        TEST(a_long_commit_of_a_whole_stream_is_the_servers_disk),
        TEST(a_timeout_is_loss_unless_both_copies_were_answered),
        TEST(an_outage_is_neither_loss_nor_bandwidth),
        TEST(calls_that_nobody_waits_for_cost_nothing),
        TEST(long_pauses_count_only_within_a_command),
        TEST(only_what_lies_between_the_snapshots_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
