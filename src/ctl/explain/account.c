#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/explain/words.h"
#include "ctl/util/alloc.h"
#include "ctl/util/format.h"

/* Smaller shares of the time go unmentioned. */
#define WORTH_NAMING 0.02
#define WORTH_ADDING 0.1
enum { PROCEDURES_NAMED = 6 };

#define SAY(...) text_append(text, " ", __VA_ARGS__)

static double percent(const struct verdict *verdict, double seconds)
{
    return 100 * seconds / verdict->span;
}

static struct unit_text capitals(enum proc proc)
{
    struct unit_text name = {""};
    for (size_t i = 0; proc_name(proc)[i]; i++)
        name.text[i] = (char)toupper(proc_name(proc)[i]);
    return name;
}

static const char *spent_on(const struct verdict *verdict, enum cause cause)
{
    static const char *const phrases[CAUSES] = {
        [CAUSE_ROUND_TRIPS] = "on round trips",
        [CAUSE_TRANSFER] = "on READs and WRITEs, beyond their round trips",
        [CAUSE_SYNC] = "on waiting for written data to be stable on the server",
        [CAUSE_SERVER] = "on waiting for the server, beyond the round trip",
        [CAUSE_STALLS] = "on waiting while the server served nothing",
        [CAUSE_LOSS] = "on waiting to send unanswered calls again",
        [CAUSE_APPLICATION] = "in the application, or in passing its requests through the kernel",
        [CAUSE_LOCAL] = "in the daemon or behind another's lock, with no call in flight",
    };
    if (cause == CAUSE_ROUND_TRIPS && verdict->cause == cause && verdict_one_at_a_time(verdict))
        return "on round trips made one after another";
    return phrases[cause];
}

static void name_procedures(char **text, const struct verdict *verdict)
{
    double left[PROC_COUNT];
    memcpy(left, verdict->by_proc[verdict->cause], sizeof left);
    char *list = NULL;
    for (size_t named = 0; named < PROCEDURES_NAMED; named++) {
        enum proc most = PROC_NULL;
        for (enum proc proc = most; proc <= PROC_LAST; proc++)
            if (left[proc] > left[most])
                most = proc;
        if (left[most] < WORTH_NAMING * verdict->span)
            break;
        uint64_t calls = verdict->calls[most];
        text_append(&list, ", ", "%s %.0f%% (%" PRIu64 " call%s)", capitals(most).text,
                    percent(verdict, left[most]), calls, calls == 1 ? "" : "s");
        left[most] = 0;
    }
    if (list)
        SAY("By procedure: %s.", list);
    free(list);
}

static void describe_transfers(char **text, const struct verdict *verdict)
{
    SAY("%ss of %s moved %s", capitals(proc_of(verdict->direction)).text,
        format_size(verdict->usual.size).text, format_rate(verdict->usual.rate).text);
    if (verdict->other.size)
        SAY("where those of %s moved %s.", format_size(verdict->other.size).text,
            format_rate(verdict->other.rate).text);
    else if (verdict->finding == FOUND_BANDWIDTH)
        SAY("through the narrowest part: the link, or else the server's disk or a processor.");
    else if (verdict_one_at_a_time(verdict))
        SAY("as from a disk that seeks; only a link that slow would look the same.");
    else
        SAY("as from a server that is slow over each call, rather than over each byte.");
}

static void describe_silence(char **text, const struct snapshot *window)
{
    uint64_t connects = snapshot_get(window, "server.connects");
    if (snapshot_get(window, "server.down"))
        SAY("It is not answering now.");
    else if (snapshot_get(window, "server.outages") || connects)
        SAY("Outages: %" PRIu64 ". Connections made: %" PRIu64 ".",
            snapshot_get(window, "server.outages"), connects);
    else
        SAY("It was busy or put calls off, or the network stalled.");
}

static void add_details(char **text, const struct verdict *verdict)
{
    const struct snapshot *window = &verdict->window;
    switch (verdict->finding) {
    case FOUND_ROUND_TRIPS:
    case FOUND_SYNC:
    case FOUND_SLOW_PROCEDURES:
        name_procedures(text, verdict);
        SAY("A round trip, with the server's quickest answer, took %s.",
            format_seconds(verdict->round_trip).text);
        if (!verdict_one_at_a_time(verdict))
            SAY("On average %.1f calls were in flight.", verdict->depth);
        break;
    case FOUND_LOSS:
        SAY("There were %" PRIu64 " retransmissions for %" PRIu64 " calls: messages were lost, or "
            "the server took longer than the timeout.",
            snapshot_retransmissions(window), snapshot_total(window, "calls"));
        break;
    case FOUND_STALLS:
        describe_silence(text, window);
        break;
    default:
        if (verdict->cause == CAUSE_TRANSFER)
            describe_transfers(text, verdict);
    }
}

char *verdict_account(const struct verdict *verdict)
{
    if (verdict->finding == FOUND_IDLE)
        return text_printf("The mount was %s used in %s.",
                           snapshot_get(&verdict->window, "wait.requests") ? "hardly" : "not",
                           format_seconds(verdict->span).text);
    double share = percent(verdict, verdict->seconds[verdict->cause]);
    char *account =
        text_printf("%s (%.0f%% of %s) was spent %s.",
                    share >= 90  ? "Nearly all the time"
                    : share > 50 ? "Most of the time"
                                 : "Much of the time",
                    share, format_seconds(verdict->span).text, spent_on(verdict, verdict->cause));
    char **text = &account;
    add_details(text, verdict);
    if (verdict->protection >= WORTH_ADDING * verdict->span)
        SAY("Meanwhile the daemon spent %.0f%% of the time on the cryptography of Kerberos or TLS.",
            fmin(percent(verdict, verdict->protection), 100));
    if (verdict_lacks_slots(verdict))
        SAY("The session's %" PRIu64 " slots were the limit: %" PRIu64 " calls waited for one.",
            snapshot_get(&verdict->window, "server.slots"),
            snapshot_get(&verdict->window, "server.slot_waits"));
    for (enum cause cause = CAUSE_ROUND_TRIPS; cause <= CAUSE_LOCAL; cause++)
        if (cause != verdict->cause && verdict->seconds[cause] >= WORTH_ADDING * verdict->span)
            SAY("Another %.0f%% was spent %s.", percent(verdict, verdict->seconds[cause]),
                spent_on(verdict, cause));
    if (verdict->unused >= 1)
        SAY("That leaves out %s in which the mount was not in use.",
            format_seconds(verdict->unused).text);
    return account;
}
