/*
 * Usage: simulation [SEEDS [FIRST]]. A failure names its seed, and the same seed repeats it. With
 * SIM_TRACE set, each of the kernels' requests and the server's calls is printed.
 */
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/random.h"
#include "sim.h"

#define DEADLINE (INT64_C(24 * 3600) * SECOND) /* On the fake clock. */

enum { DEFAULT_SEEDS = 200, V4_EVERY = 3, REAL_SECONDS_PER_SEED = 120 };

/* Shared with a parent, which can name the seed however the child dies. */
struct progress {
    uint64_t seed;
    bool running;
    struct totals totals;
};

struct timers timers;
struct totals *totals;
bool speaks_v4;
static uint64_t generator;
static bool tracing;

uint64_t draw(uint64_t bound)
{
    return random_next(&generator) % bound;
}

bool one_in(uint64_t odds)
{
    return draw(odds) == 0;
}

uint64_t draw_scaled(uint64_t most)
{
    uint64_t digits = 64 - (uint64_t)__builtin_clzll(most | 1);
    return draw((most >> draw(digits)) + 1);
}

void fill(char *bytes, uint64_t length, uint64_t noise)
{
    for (uint64_t at = 0; at < length; at += sizeof noise) {
        uint64_t word = random_next(&noise);
        if (length - at >= sizeof word)
            memcpy(bytes + at, &word, sizeof word);
        else
            memcpy(bytes + at, &word, length - at);
    }
}

void draw_tunables(struct tunables *values, uint64_t extent)
{
    static const uint64_t sizes[] = {512, 1234, 4096, 8192, 49152, MIB};
    size_t smallest = extent > 64 * KIB ? 2 : 0; /* Keeps the number of RPCs in bounds. */
    values->rsize = one_in(4) ? AUTO : sizes[smallest + draw(ARRAY_LENGTH(sizes) - smallest)];
    values->wsize = one_in(4) ? AUTO : sizes[smallest + draw(ARRAY_LENGTH(sizes) - smallest)];
    values->readahead = one_in(2) ? AUTO : draw_scaled(extent);
    values->rcluster = (enum auto_switch)draw(3);
    values->wcluster = one_in(2) ? WCLUSTER_ON : (enum wcluster)draw(3);
    values->rdepth = one_in(2) ? AUTO : 1 + draw_scaled(64);
    values->wdepth = one_in(2) ? AUTO : 1 + draw_scaled(64);
    values->stable = one_in(4) ? (enum stable)draw(3) : STABLE_OFF;
    values->cache_size = one_in(4) ? 256 * MIB : MIB;
    values->dirty_age = (nanos)draw_scaled(5000) * MILLISECOND;
}

struct rpc_retry_policy draw_policy(bool datagrams)
{
    struct rpc_retry_policy policy = {.server = "simulated"};
    policy.timeo = (nanos)(1 + draw(20)) * 100 * MILLISECOND;
    policy.retrans = (unsigned)draw(4);
    policy.connections = datagrams || one_in(2) ? 1 : 1 + (unsigned)draw(4);
    return policy;
}

void arm_after(struct timer *timer, nanos delay)
{
    timer_arm(&timers, timer, timers.fake_now + delay);
}

bool advance(void)
{
    nanos due = timers_next_due(&timers);
    if (due > DEADLINE)
        return false;
    timers.fake_now = max_i64(timers.fake_now, due);
    timers_run(&timers);
    return true;
}

static void print_line(const char *format, va_list arguments)
{
    printf("at %.6f s: ", (double)timers.fake_now / SECOND);
    vprintf(format, arguments);
    puts("");
    fflush(stdout);
}

void fail_seed(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    _exit(1);
}

void trace(const char *format, ...)
{
    if (!tracing)
        return;
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

static void run_scenario(void (*scenario)(void), uint64_t seed)
{
    generator = seed;
    speaks_v4 = seed % V4_EVERY == 0;
    random_seed(seed);
    timers = (struct timers){.fake = true, .fake_now = SECOND};
    scenario();
    if (timers_next_due(&timers) != NEVER)
        fail_seed("a timer is left over");
}

static void run_seed(struct progress *progress, uint64_t seed)
{
    progress->seed = seed;
    alarm(REAL_SECONDS_PER_SEED);
    run_scenario(run_cache_scenario, seed);
    run_scenario(run_fs_scenario, seed);
}

/* Races that only one seed in thousands meets. */
static const uint64_t rare_seeds[] = {
    7510,  /* A killed unlink is answered after the name has been made anew. */
    11565, /* An OPEN is revoked while its COMPOUND is delayed. */
    14471, /* The retry of an open waits long for a directory. */
};

static void run_seeds(struct progress *progress, uint64_t first, uint64_t count, size_t rare)
{
    /* The log would tell of every outage. Sanitizers write to the descriptor, and still show. */
    tracing = getenv("SIM_TRACE");
    stderr = tracing ? stdout : fopen("/dev/null", "w");
    progress->running = true;
    for (uint64_t seed = first; seed < first + count; seed++)
        run_seed(progress, seed);
    for (size_t i = 0; i < rare; i++)
        run_seed(progress, rare_seeds[i]);
    progress->running = false;
}

static void print_totals(uint64_t seeds)
{
    const struct {
        uint64_t count;
        const char *name;
    } rows[] = {
        {totals->operations, "cache operations"},
        {totals->requests, "kernel requests"},
        {totals->transmissions, "transmissions"},
        {totals->late_duplicates, "late duplicates"},
        {totals->cuts, "cuts"},
        {totals->crashes, "crashes"},
        {totals->kills, "kills"},
        {totals->locks, "locks"},
        {totals->reclaims, "reclaims"},
        {totals->slot_replays, "replies from slots"},
        {totals->lost_sessions, "lost sessions"},
        {totals->lost_leases, "lost leases"},
        {totals->revocations, "revocations"},
        {totals->refused_writes, "refused writes"},
        {totals->truncates, "truncates"},
        {totals->guesses, "prefetches used"},
        {totals->kept_listings, "listings from the cache"},
        {totals->deferred_setattrs, "deferred SETATTRs"},
        {totals->retunes, "retunes"},
        {totals->rewritten_bytes / MIB, "MiB rewritten"},
        {totals->checked_bytes / MIB, "MiB checked"},
    };
    printf("%" PRIu64 " seeds passed", seeds);
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        printf("%s %" PRIu64 " %s", i ? "," : ":", rows[i].count, rows[i].name);
    puts("");
}

int main(int argc, char **argv)
{
    uint64_t count = DEFAULT_SEEDS;
    uint64_t first = 1;
    if (argc > 3 || (argc > 1 && !parse_count(argv[1], &count)) ||
        (argc > 2 && !parse_count(argv[2], &first))) {
        fprintf(stderr, "Usage: %s [SEEDS [FIRST]]\n", argv[0]);
        return 2;
    }
    struct progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = progress == MAP_FAILED ? -1 : fork();
    if (child < 0) {
        perror(argv[0]);
        return 2;
    }
    totals = &progress->totals;
    size_t rare = argc == 1 ? ARRAY_LENGTH(rare_seeds) : 0;
    if (child == 0) {
        run_seeds(progress, first, count, rare);
        return 0;
    }
    int status = 1;
    waitpid(child, &status, 0);
    if (status != 0 && progress->running)
        printf("seed %" PRIu64 " failed; repeat it with: %s 1 %" PRIu64 "\n", progress->seed,
               argv[0], progress->seed);
    if (status != 0)
        return 1;
    print_totals(count + rare);
    return 0;
}
