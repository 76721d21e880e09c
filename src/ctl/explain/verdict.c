#include "ctl/explain/verdict.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* So few bytes take next to no time on a link. */
#define SMALL_CALL (16.0 * KIB)
/* Up to here, an application's synchronous write is taken to cost more than its transfer. */
#define SMALL_SYNC_WRITE (128.0 * KIB)
/* A COMMIT of this much is the server's disk at work, however seldom it is asked for. */
#define BULK_COMMIT (4.0 * MIB)
/* Scheduling alone delays no reply by this many seconds, time after time. */
#define NOTICEABLE 0.005

enum {
    FEW_REQUESTS = 4,  /* Finding the mount by a path inside it takes some. */
    ENOUGH_CALLS = 16, /* To vouch for the speed of a size. */
    FASTER_FACTOR = 2, /* Less may be noise. */
    BUNCHING_FACTOR = 8,
};

static double count_of(const struct snapshot *window, const char *key)
{
    return (double)snapshot_get(window, "%s", key);
}

static double of_kind(const struct snapshot *window, size_t kind, const char *field)
{
    return (double)snapshot_get(window, "wait.%s.%s", call_kind_name(kind), field);
}

static double of_size(const struct verdict *verdict, size_t bucket, const char *field)
{
    return (double)snapshot_get(&verdict->window, "transfer.%s.%" PRIu64 ".%s",
                                proc_name(proc_of(verdict->direction)), UINT64_C(1) << bucket,
                                field);
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

double short_share(const struct snapshot *window, enum proc proc, const char *reason)
{
    static const char *const reasons[] = {"eof",      "flush", "gap", "age",
                                          "pressure", "reply", "mode"};
    uint64_t count = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(reasons); i++)
        if (!reason || strcmp(reason, reasons[i]) == 0)
            count += snapshot_get(window, "rpc.%s.short.%s", proc_name(proc), reasons[i]);
    return ratio((double)count, (double)snapshot_get(window, "rpc.%s.calls", proc_name(proc)));
}

bool verdict_lacks_slots(const struct verdict *verdict)
{
    double waited = (double)snapshot_get(&verdict->window, "server.slot_wait_us") / 1e6;
    /* Behind a full link or a silent server, more slots would only hold more waiting calls. */
    bool would_help = verdict->finding == FOUND_ROUND_TRIPS || verdict->finding == FOUND_SYNC;
    return would_help && waited > verdict->span / 3;
}

bool verdict_one_at_a_time(const struct verdict *verdict)
{
    return verdict->depth < 1.5;
}

static void reassign(struct verdict *verdict, enum proc proc, enum cause from, enum cause to,
                     double seconds)
{
    verdict->by_proc[from][proc] -= seconds;
    verdict->by_proc[to][proc] += seconds;
}

/* A stable WRITE waits for the link and for the disk. Other changes show what the disk takes. */
static double stable_writes_disk_time(const struct verdict *verdict)
{
    static const enum proc changes[] = {PROC_SETATTR, PROC_CREATE, PROC_MKDIR,
                                        PROC_REMOVE,  PROC_RENAME, PROC_COMMIT};
    const struct snapshot *window = &verdict->window;
    double calls = of_kind(window, CALL_STABLE_WRITE, "calls");
    double service = of_kind(window, CALL_STABLE_WRITE, "service_us");
    double size = ratio(of_kind(window, CALL_STABLE_WRITE, "bytes"), calls);
    double each = -1;
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++)
        if (of_kind(window, changes[i], "calls"))
            each = fmax(each, of_kind(window, changes[i], "service_us") /
                                  of_kind(window, changes[i], "calls"));
    bool small = size <= (verdict->sync_asked ? SMALL_SYNC_WRITE : SMALL_CALL);
    return (small || each < 0 ? service : fmin(service, each * calls)) / 1e6;
}

/* The round trips of stable WRITEs and COMMITs are those of any call, unless the application spent
 * most of its wait on asking for them. */
static void find_sync(struct verdict *verdict, double in_calls)
{
    const struct snapshot *window = &verdict->window;
    double commits = of_kind(window, PROC_COMMIT, "calls");
    double asked = count_of(window, "app.write.sync_calls") + count_of(window, "app.fsync.calls");
    verdict->sync_asked =
        asked > 0 && 2 * asked >= commits + of_kind(window, CALL_STABLE_WRITE, "calls");
    reassign(verdict, PROC_WRITE, CAUSE_TRANSFER, CAUSE_SYNC, stable_writes_disk_time(verdict));
    if (ratio(of_kind(window, PROC_WRITE, "bytes"), commits) < BULK_COMMIT)
        reassign(verdict, PROC_COMMIT, CAUSE_SERVER, CAUSE_SYNC,
                 verdict->by_proc[CAUSE_SERVER][PROC_COMMIT]);

    /* Before each COMMIT, the last WRITEs must be answered. */
    double committing = verdict->by_proc[CAUSE_ROUND_TRIPS][PROC_COMMIT];
    double writing = of_kind(window, CALL_STABLE_WRITE, "round_trips_us") / 1e6 +
                     fmin(committing, of_kind(window, PROC_WRITE, "round_trips_us") / 1e6);
    const double *sync = verdict->by_proc[CAUSE_SYNC];
    if (verdict->sync_asked &&
        committing + writing + sync[PROC_WRITE] + sync[PROC_COMMIT] > in_calls / 2) {
        reassign(verdict, PROC_COMMIT, CAUSE_ROUND_TRIPS, CAUSE_SYNC, committing);
        reassign(verdict, PROC_WRITE, CAUSE_ROUND_TRIPS, CAUSE_SYNC, writing);
    }
}

/* Returns the time charged to procedures. */
static double divide_calls(struct verdict *verdict)
{
    const struct snapshot *window = &verdict->window;
    double total = 0;
    double depth = 0;
    for (size_t kind = 0; kind < CALL_KINDS; kind++) {
        enum proc proc = kind == CALL_STABLE_WRITE ? PROC_WRITE : (enum proc)kind;
        double round_trips = of_kind(window, kind, "round_trips_us") / 1e6;
        double service = of_kind(window, kind, "service_us") / 1e6;
        bool transfers = proc == PROC_READ || proc == PROC_WRITE;
        verdict->calls[proc] += (uint64_t)of_kind(window, kind, "calls");
        verdict->by_proc[CAUSE_ROUND_TRIPS][proc] += round_trips;
        verdict->by_proc[transfers ? CAUSE_TRANSFER : CAUSE_SERVER][proc] += service;
        total += round_trips + service;
        depth += of_kind(window, kind, "depth_us") / 1e6;
    }
    verdict->depth = ratio(depth, total);
    find_sync(verdict, total);
    for (size_t cause = 0; cause < CAUSES; cause++)
        for (size_t proc = 0; proc < PROC_COUNT; proc++)
            verdict->seconds[cause] += verdict->by_proc[cause][proc];
    return total;
}

static void divide_time(struct verdict *verdict)
{
    const struct snapshot *window = &verdict->window;
    double *seconds = verdict->seconds;
    double waited = count_of(window, "wait.total_us") / 1e6;
    double in_calls = divide_calls(verdict);
    seconds[CAUSE_LOCAL] = count_of(window, "wait.local_us") / 1e6;
    seconds[CAUSE_APPLICATION] =
        fmax(count_of(window, "time.counted_us") / 1e6 - verdict->unused - waited, 0);

    /* Where both copies of a call were answered, nothing was lost: the server was late. */
    double needless = fmin(
        ratio(count_of(window, "server.stray_replies"), (double)snapshot_retransmissions(window)),
        1);
    seconds[CAUSE_LOSS] = count_of(window, "wait.lost_us") / 1e6 * (1 - needless);
    /* The rest includes the wait for calls that have no answer yet. */
    seconds[CAUSE_STALLS] = fmax(waited - in_calls - seconds[CAUSE_LOCAL] - seconds[CAUSE_LOSS], 0);
    for (size_t cause = 0; cause < CAUSES; cause++)
        verdict->span += seconds[cause];
}

static struct size_rate size_rate_of(const struct verdict *verdict, size_t bucket, const char *time)
{
    double bytes = of_size(verdict, bucket, "bytes");
    return (struct size_rate){(uint64_t)round(ratio(bytes, of_size(verdict, bucket, "calls"))),
                              ratio(bytes, of_size(verdict, bucket, time) / 1e6)};
}

/* Returns the bucket of the usual size. */
static size_t compare_sizes(struct verdict *verdict)
{
    const double *by_proc = verdict->by_proc[verdict->cause];
    verdict->direction = by_proc[PROC_WRITE] > by_proc[PROC_READ] ? WRITING : READING;
    size_t usual = 0;
    for (size_t bucket = 0; bucket < SIZE_BUCKETS; bucket++)
        if (of_size(verdict, bucket, "service_us") > of_size(verdict, usual, "service_us"))
            usual = bucket;
    verdict->usual = size_rate_of(verdict, usual, "service_us");
    for (size_t bucket = 0; bucket < SIZE_BUCKETS; bucket++) {
        struct size_rate other = size_rate_of(verdict, bucket, "elapsed_us");
        if (of_size(verdict, bucket, "calls") >= ENOUGH_CALLS &&
            other.rate > fmax(FASTER_FACTOR * verdict->usual.rate, verdict->other.rate))
            verdict->other = other;
    }
    return usual;
}

/* A link spaces replies by the time that their bytes take. A server that is slow over each call,
 * but works on several at once, answers in bunches. */
static bool came_in_bunches(const struct verdict *verdict, size_t bucket)
{
    double calls = of_size(verdict, bucket, "calls");
    double service = of_size(verdict, bucket, "service_us");
    double queued = of_size(verdict, bucket, "queued");
    double spacing = of_size(verdict, bucket, "queued_service_us");
    return queued >= ENOUGH_CALLS && ratio(service - spacing, calls - queued) / 1e6 > NOTICEABLE &&
           BUNCHING_FACTOR * spacing / queued < service / calls;
}

static enum conclusion judge_transfers(const struct verdict *verdict, size_t usual)
{
    const struct snapshot *window = &verdict->window;
    if (verdict->other.size)
        return verdict->other.size < verdict->usual.size ? FOUND_LARGE_RPCS : FOUND_COST_PER_CALL;
    bool scattered =
        verdict->direction == READING && (double)verdict->usual.size <= SMALL_CALL &&
        short_share(window, PROC_READ, "mode") + short_share(window, PROC_READ, "eof") > 0.5;
    return scattered || came_in_bunches(verdict, usual) ? FOUND_SLOW_TRANSFERS : FOUND_BANDWIDTH;
}

/* The daemon has one thread, which has the data to move as well. */
static bool is_busy_protecting(const struct verdict *verdict)
{
    return verdict->protection > verdict->span / 2;
}

static bool is_idle(const struct snapshot *window, bool since_reset)
{
    return count_of(window, "wait.requests") <= (since_reset ? FEW_REQUESTS : 0) &&
           !count_of(window, "app.read.calls") && !count_of(window, "app.write.calls") &&
           count_of(window, "wait.total_us") <= count_of(window, "time.counted_us") / 2;
}

static enum cause greatest_cause(const double *seconds, double span)
{
    if (seconds[CAUSE_APPLICATION] + seconds[CAUSE_LOCAL] >= span / 2)
        return seconds[CAUSE_LOCAL] > seconds[CAUSE_APPLICATION] ? CAUSE_LOCAL : CAUSE_APPLICATION;
    enum cause greatest = CAUSE_ROUND_TRIPS;
    for (enum cause cause = greatest; cause < CAUSE_APPLICATION; cause++)
        if (seconds[cause] > seconds[greatest])
            greatest = cause;
    return greatest;
}

struct verdict verdict_of(const struct snapshot *before, const struct snapshot *after)
{
    static const enum conclusion findings[CAUSES] = {
        [CAUSE_ROUND_TRIPS] = FOUND_ROUND_TRIPS,
        [CAUSE_SYNC] = FOUND_SYNC,
        [CAUSE_SERVER] = FOUND_SLOW_PROCEDURES,
        [CAUSE_STALLS] = FOUND_STALLS,
        [CAUSE_LOSS] = FOUND_LOSS,
        [CAUSE_APPLICATION] = FOUND_APPLICATION,
        [CAUSE_LOCAL] = FOUND_APPLICATION,
    };
    struct verdict verdict = {.window =
                                  snapshot_since(before ? before : &(struct snapshot){0}, after)};
    const struct snapshot *window = &verdict.window;
    bool idle = is_idle(window, !before);
    verdict.unused = before || idle ? 0 : count_of(window, "wait.unused_us") / 1e6;
    verdict.round_trip =
        ratio(count_of(window, "wait.round_trip_us") / 1e6, count_of(window, "wait.replies"));
    divide_time(&verdict);
    verdict.cause = greatest_cause(verdict.seconds, verdict.span);
    size_t usual = compare_sizes(&verdict);
    verdict.protection = count_of(window, "server.protection_us") / 1e6;
    verdict.finding = idle                              ? FOUND_IDLE
                      : is_busy_protecting(&verdict)    ? FOUND_PROTECTION
                      : verdict.cause == CAUSE_TRANSFER ? judge_transfers(&verdict, usual)
                                                        : findings[verdict.cause];
    return verdict;
}

void verdict_free(struct verdict *verdict)
{
    snapshot_free(&verdict->window);
}

const char *verdict_limit(const struct verdict *verdict)
{
    static const char *const limits[] = {
        [FOUND_IDLE] = "idle",
        [FOUND_APPLICATION] = "application",
        [FOUND_ROUND_TRIPS] = "round trips",
        [FOUND_SYNC] = "synchronous writes",
        [FOUND_LOSS] = "loss",
        [FOUND_STALLS] = "server",
        [FOUND_SLOW_PROCEDURES] = "server",
        [FOUND_PROTECTION] = "protection",
        [FOUND_BANDWIDTH] = "bandwidth",
        [FOUND_LARGE_RPCS] = "large RPCs",
        [FOUND_COST_PER_CALL] = "server",
        [FOUND_SLOW_TRANSFERS] = "server",
    };
    return limits[verdict->finding];
}
