#include <inttypes.h>
#include <math.h>

#include "ctl/explain/words.h"
#include "ctl/util/alloc.h"

/* A saving of less than this share of the time is not worth a change. */
#define WORTH_SAVING 0.1
/* So many requests or calls a second keep a processor busy passing them. */
#define MANY_REQUESTS 5000

#define SAY(...) text_append(text, " ", __VA_ARGS__)
#define NO_SIZE "rsize and wsize don't matter here"

static const char *size_name(enum direction direction)
{
    return direction == READING ? "rsize" : "wsize";
}

static const char *depth_name(enum direction direction)
{
    return direction == READING ? "rdepth" : "wdepth";
}

static bool size_can_grow(const struct setting_list *settings, enum direction direction)
{
    const char *name = size_name(direction);
    return !settings_is(settings, name, "auto") &&
           settings_number(settings, name) < settings_size_max(settings, name);
}

static bool is_fixed(const struct setting_list *settings, const char *name)
{
    return settings_get(settings, name) && !settings_is(settings, name, "auto");
}

/* The share of the time on round trips that a larger size could merge. */
static double full_size_share(const struct verdict *verdict, enum direction direction)
{
    enum proc proc = proc_of(direction);
    return verdict->by_proc[CAUSE_ROUND_TRIPS][proc] / verdict->span *
           fmax(1 - short_share(&verdict->window, proc, NULL), 0);
}

/* False if no setting holds calls in this direction back. */
static bool advise_on_depth(char **text, const struct setting_list *settings,
                            enum direction direction)
{
    const char *names[] = {depth_name(direction), direction == READING ? "readahead" : NULL};
    bool found = false;
    for (size_t i = 0; i < ARRAY_LENGTH(names) && names[i]; i++) {
        if (!is_fixed(settings, names[i]))
            continue;
        SAY("%s=%s limits the calls in flight: try %s=auto.", names[i],
            settings_get(settings, names[i]), names[i]);
        found = true;
    }
    return found;
}

static void advise_on_stream(char **text, const struct setting_list *settings,
                             enum direction direction)
{
    bool held_back = advise_on_depth(text, settings, direction);
    if (size_can_grow(settings, direction))
        SAY("A larger %s would carry more in each round trip, unless the application asks for no "
            "more at a time.",
            size_name(direction));
    else if (!held_back)
        SAY("%s is %s, and the depth is automatic. Short transfers end before it has "
            "grown; long ones may want a larger cache_size.",
            size_name(direction),
            settings_is(settings, size_name(direction), "auto") ? "learned" : "at its largest");
}

static void advise_on_caching(char **text, const struct verdict *verdict,
                              const struct setting_list *settings)
{
    const double *seconds = verdict->by_proc[CAUSE_ROUND_TRIPS];
    double worth = WORTH_SAVING * verdict->span;
    bool looks_up = seconds[PROC_LOOKUP] >= worth;
    bool caches_names = settings_is(settings, "lookupcache", "all");
    if (seconds[PROC_LOOKUP] + seconds[PROC_GETATTR] + seconds[PROC_READ] >= worth &&
        settings_is(settings, "prefetch", "off"))
        SAY("prefetch=auto would fetch listings and small files ahead, at the cost of some that "
            "are never used.");
    if (seconds[PROC_ACCESS] + seconds[PROC_OPEN] >= worth && settings_is(settings, "cto", "on"))
        SAY("cto=off (nocto) would spare the call at each open, but an open could then miss what "
            "another client has just written.");
    if (seconds[PROC_GETATTR] >= worth ||
        (looks_up && caches_names && settings_is(settings, "acdirmax", "0")))
        SAY("A longer actimeo may save GETATTRs and LOOKUPs, but other clients' changes would "
            "show only after that long.");
    if (looks_up && !caches_names)
        SAY("lookupcache=all may save LOOKUPs, but names that other clients add or remove would "
            "show only once the directory's attributes expire.");
}

static void advise_on_round_trips(char **text, const struct verdict *verdict,
                                  const struct setting_list *settings)
{
    const struct snapshot *window = &verdict->window;
    const double *seconds = verdict->by_proc[CAUSE_ROUND_TRIPS];
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        enum proc proc = proc_of(direction);
        const char *cluster = direction == READING ? "rcluster" : "wcluster";
        if (seconds[proc] < WORTH_SAVING * verdict->span)
            continue;
        if (full_size_share(verdict, direction) >= WORTH_SAVING)
            advise_on_stream(text, settings, direction);
        else if (short_share(window, proc, "pressure") > 0.5)
            SAY("Calls were cut short for want of memory: try a larger cache_size.");
        else if (short_share(window, proc, "mode") > 0.5 && settings_is(settings, cluster, "off"))
            SAY("With %s=off each request is a call of its own: try %s=%s.", cluster, cluster,
                direction == READING ? "auto" : "on");
    }
    if (*text)
        return;
    if (verdict->calls[PROC_READ] && short_share(window, PROC_READ, "mode") > 0.5 &&
        seconds[PROC_READ] > verdict->span / 2) {
        SAY("The reads are random or direct, so a larger rsize alone changes nothing. If buffered "
            "reads come back to the same regions, rcluster=on would fetch those whole.");
    } else {
        SAY(NO_SIZE ": the calls carry too little to fill them.");
        advise_on_caching(text, verdict, settings);
    }
    SAY("What would help is a shorter round trip, fewer operations, or more of them at once.");
}

static void advise_on_sync(char **text, const struct verdict *verdict,
                           const struct setting_list *settings)
{
    if (verdict->sync_asked)
        SAY("The application asks for that (O_SYNC, O_DIRECT or fsync), or the mount option sync "
            "does, and no tunable can spare it. Larger writes, fewer syncs or a server that "
            "commits sooner would help.");
    else if (settings_is(settings, "stable", "data") || settings_is(settings, "stable", "file"))
        SAY("stable=%s makes every WRITE wait for the server's disk: try stable=off, under which "
            "close and fsync are as safe.",
            settings_get(settings, "stable"));
    else if (short_share(&verdict->window, PROC_WRITE, NULL) > 0.5 ||
             verdict->by_proc[CAUSE_SYNC][PROC_COMMIT] > verdict->by_proc[CAUSE_SYNC][PROC_WRITE])
        SAY("Each close waits for the server's disk, and no setting can spare it that.");
    else if (size_can_grow(settings, WRITING))
        SAY("The WRITEs were stable one by one, so a larger wsize would need fewer such waits.");
    else
        SAY("The WRITEs were stable one by one, as in NFSv2, and wsize is at its largest. NFSv3 or "
            "a server that commits sooner would help.");
}

static void advise_on_loss(char **text, const struct verdict *verdict,
                           const struct setting_list *settings)
{
    const struct snapshot *window = &verdict->window;
    uint64_t calls = verdict->calls[PROC_READ] + verdict->calls[PROC_WRITE];
    if (settings_is(settings, size_name(verdict->direction), "auto"))
        SAY("%s=auto has already chosen the size for that loss.", size_name(verdict->direction));
    else if (calls && snapshot_total(window, "bytes") / calls > 2 * KIB)
        SAY("Where single packets are lost, a smaller rsize and wsize lose fewer calls: "
            "'nfschunkctl tune' finds the size, and so do rsize=auto and wsize=auto.");
    else
        SAY(NO_SIZE ": the calls are small already.");
    if (settings_is(settings, "proto", "udp"))
        SAY("proto=tcp would resend only what was lost.");
}

static void advise_on_bandwidth(char **text, const struct verdict *verdict,
                                const struct setting_list *settings)
{
    const struct snapshot *window = &verdict->window;
    const char *size = size_name(verdict->direction);
    uint64_t wasted = snapshot_get(window, "cache.readahead.wasted_bytes");
    if (verdict->direction == READING && 4 * wasted > snapshot_get(window, "rpc.read.bytes"))
        SAY("Over a quarter of what was fetched was never read: try a smaller readahead or rsize.");
    else if (verdict->usual.rate > MANY_REQUESTS * (double)verdict->usual.size &&
             size_can_grow(settings, verdict->direction))
        SAY("At %.0f calls a second it may well be a processor, which a larger %s would relieve.",
            verdict->usual.rate / (double)verdict->usual.size, size);
    else if (!verdict_one_at_a_time(verdict) ||
             !advise_on_depth(text, settings, verdict->direction))
        SAY("If it is the link, no setting will help.");
    SAY("No other size was seen to be much faster; 'nfschunkctl tune' would try other values of "
        "%s.",
        size);
}

static void advise_on_protection(char **text, const struct setting_list *settings)
{
    SAY("One core does all of a mount's cryptography, and no tunable will help much. Further "
        "mounts would each have their own.");
    if (settings_is(settings, "sec", "krb5p") || settings_is(settings, "sec", "krb5i"))
        SAY("If the server offers TLS, sec=krb5 with xprtsec=tls encrypts at less cost.");
}

static void advise_on_application(char **text, const struct verdict *verdict)
{
    const struct snapshot *window = &verdict->window;
    uint64_t calls =
        snapshot_get(window, "app.read.calls") + snapshot_get(window, "app.write.calls");
    uint64_t bytes =
        snapshot_get(window, "app.read.bytes") + snapshot_get(window, "app.write.bytes");
    double here = verdict->seconds[CAUSE_APPLICATION] + verdict->seconds[CAUSE_LOCAL];
    SAY("No setting will help much: waiting for the server took %.0f%% of the time.",
        100 * fmax(1 - here / verdict->span, 0));
    if ((double)calls > MANY_REQUESTS * verdict->span && bytes / calls < 32 * KIB)
        SAY("Reads and writes of %" PRIu64 " bytes each cost a trip through the kernel, so larger "
            "ones in the application would.",
            bytes / calls);
}

char *verdict_advice(const struct verdict *verdict, const struct setting_list *settings)
{
    char *advice = NULL;
    char **text = &advice;
    if (verdict_lacks_slots(verdict)) {
        SAY("Only the server can grant more slots, and nconnect adds none.");
        if (size_can_grow(settings, READING) || size_can_grow(settings, WRITING))
            SAY("For streams, a larger rsize and wsize would carry more in each.");
        if (verdict->finding == FOUND_ROUND_TRIPS)
            return advice;
    }
    switch (verdict->finding) {
    case FOUND_IDLE:
        SAY("There is nothing to tune. Name the slow command after '--', or ask again once it has "
            "run on this mount.");
        break;
    case FOUND_APPLICATION:
        advise_on_application(text, verdict);
        break;
    case FOUND_ROUND_TRIPS:
        advise_on_round_trips(text, verdict, settings);
        break;
    case FOUND_SYNC:
        advise_on_sync(text, verdict, settings);
        break;
    case FOUND_LOSS:
        advise_on_loss(text, verdict, settings);
        break;
    case FOUND_STALLS:
        if (settings_is(settings, "proto", "udp"))
            SAY("Look at the server and the network. If that loses only large datagrams, a smaller "
                "rsize and wsize or proto=tcp would help.");
        else
            SAY("No setting will help: look at the server and the network.");
        break;
    case FOUND_SLOW_PROCEDURES:
        SAY("No setting will help: look at the server's load and its disk.");
        break;
    case FOUND_PROTECTION:
        advise_on_protection(text, settings);
        break;
    case FOUND_BANDWIDTH:
        advise_on_bandwidth(text, verdict, settings);
        break;
    case FOUND_LARGE_RPCS:
    case FOUND_COST_PER_CALL:
        if (short_share(&verdict->window, proc_of(verdict->direction), NULL) > 0.9 &&
            verdict->finding == FOUND_COST_PER_CALL)
            SAY(NO_SIZE ": the slow calls are small because the requests or the files are.");
        else if (settings_is(settings, size_name(verdict->direction), "auto"))
            SAY("%s=auto tries other sizes by itself, and keeps the best.",
                size_name(verdict->direction));
        else
            SAY("Try %s=%s, unless the link or the files differed between the two sizes.",
                size_name(verdict->direction), format_size(verdict->other.size).text);
        break;
    case FOUND_SLOW_TRANSFERS:
        if (!advise_on_depth(text, settings, verdict->direction))
            SAY("No setting is likely to help.");
        SAY("Look at the server's load and its disk.");
        break;
    }
    return advice;
}
