/* Usage: simulation [SEEDS [FIRST]]. A failure names its seed, and the same seed repeats it. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/random.h"
#include "sim.h"

#define DEADLINE (INT64_C(24 * 3600) * SECOND) /* On the fake clock. */

enum { DEFAULT_SEEDS = 200, OPERATIONS = 300, REAL_SECONDS_PER_SEED = 120 };

/* Shared with a parent, which can name the seed however the child dies. */
struct progress {
    uint64_t seed;
    bool running;
    struct totals totals;
};

struct timers timers;
struct totals *totals;
static uint64_t generator;
static struct nfs_client client;

/* SplitMix64. */
uint64_t draw(uint64_t bound)
{
    uint64_t bits = generator += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (bits ^ bits >> 31) % bound;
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

void arm_after(struct timer *timer, nanos delay)
{
    timer_arm(&timers, timer, timers.fake_now + delay);
}

void fail_seed(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("at %.6f s: ", (double)timers.fake_now / SECOND);
    vprintf(format, arguments);
    va_end(arguments);
    puts("");
    fflush(stdout);
    _exit(1);
}

static void submit(struct backend *backend, struct call *call)
{
    (void)backend;
    nfs_client_submit(&client, call);
}

static void run_seed(uint64_t seed)
{
    static struct stats stats;
    generator = seed;
    random_seed(seed);
    timers = (struct timers){.fake = true, .fake_now = SECOND};
    stats_init(&stats, timers.fake_now);
    bool datagrams = one_in(4);
    struct rpc_retry_policy policy = {
        .server = "simulated",
        .timeo = (nanos)(1 + draw(20)) * 100 * MILLISECOND,
        .retrans = (unsigned)draw(4),
        .connections = datagrams || one_in(2) ? 1 : 1 + (unsigned)draw(4),
    };
    server_start();
    nfs_client_init(&client, 3, &policy, network_start(datagrams), &timers, &stats);
    struct backend backend = {.submit = submit};
    app_start(&backend, &stats, OPERATIONS);

    while (!app_finished()) {
        nanos due = timers_next_due(&timers);
        if (due > DEADLINE)
            fail_seed("stalled with %" PRIu64 " calls unfinished", stats.now.rpcs_in_flight);
        timers_advance(&timers, due);
        if (app_winding_down())
            network_heal();
    }
    network_stop();
    server_crash();
    app_check_acknowledged();
    app_stop();
    nfs_client_close(&client);
    if (stats.now.rpcs_in_flight || stats.now.cache_bytes || timers_next_due(&timers) != NEVER)
        fail_seed("calls, memory or timers are left over");
    totals->rewritten_bytes += stats.count.rewritten_bytes;
}

static void run_seeds(struct progress *progress, uint64_t first, uint64_t count)
{
    /* The log would tell of every outage. Sanitizers write to the descriptor, and still show. */
    stderr = fopen("/dev/null", "w");
    progress->running = true;
    for (progress->seed = first; progress->seed < first + count; progress->seed++) {
        alarm(REAL_SECONDS_PER_SEED);
        run_seed(progress->seed);
    }
    progress->running = false;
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
    if (child == 0) {
        run_seeds(progress, first, count);
        return 0;
    }
    int status = 1;
    waitpid(child, &status, 0);
    if (status != 0 && progress->running)
        printf("seed %" PRIu64 " failed; repeat it with: %s 1 %" PRIu64 "\n", progress->seed,
               argv[0], progress->seed);
    if (status != 0)
        return 1;
    printf("%" PRIu64 " seeds passed: %" PRIu64 " operations, %" PRIu64 " transmissions, %" PRIu64
           " late duplicates, %" PRIu64 " cuts, %" PRIu64 " crashes, %" PRIu64
           " truncates, %" PRIu64 " retunes, %" PRIu64 " MiB rewritten, %" PRIu64 " MiB checked\n",
           count, totals->operations, totals->transmissions, totals->late_duplicates, totals->cuts,
           totals->crashes, totals->truncates, totals->retunes, totals->rewritten_bytes / MIB,
           totals->checked_bytes / MIB);
    return 0;
}
