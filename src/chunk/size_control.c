#include "chunk/size_control.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/retransmit.h"
#include "base/timer.h"

/* In seconds: how long a size is measured. */
#define HOPELESS_SPAN 0.02
#define TRIAL_SPAN 0.1
#define WATCH_SPAN 0.5
#define WINNING_SPAN 1.0
#define USUAL_SPAN 2.0
/* A call of 4k that takes the link for so many seconds pays a toll. */
#define TOLL 0.001
#define UNTIL_LOSS_SHOWS 0.4
#define LOSSY_TRIAL_SPAN 0.8
#define LOSSY_WATCH_SPAN 3.0
/* A search repeats a trial only while it is this young. */
#define REPEATS_WITHIN (3 * SECOND)
/* The depth may grow for this long and RAMP_LATENCIES. Later growth is noise. */
#define RAMP_TIME (50 * MILLISECOND)

/* A rate has changed if it is off by this factor and by more than its noise. */
#define CHANGE 1.1
#define GREAT_CHANGE 2.0
/* The same for a size that is only tried briefly. */
#define CHANGE_IN_TRIAL 1.3
#define NOISE_MAX 0.25
/* Under loss, in the logarithm of a call's time, if that is measured for a second. */
#define CALL_TIME_NOISE 0.3
/* Losses that begin or end are a change in themselves, if they are this many. */
#define PLAIN_LOSS 0.02

/* Trying sizes may waste one part in so many of the time, and may borrow for a link that changed.
 */
enum { WASTE_ONE_IN = 40 };
#define CREDIT_MAX (SECOND / 4)
#define DEBT_FOR_CHANGE (2 * SECOND)
#define DEBT_FOR_GREAT_CHANGE (6 * SECOND)
#define COMPARE_EVERY (8 * SECOND)
/* Finding a size blocked costs seconds, and can hold up an fsync. */
#define BLOCKED_FOR (120 * SECOND)
#define LOSS_MEMORY (5 * SECOND)

enum {
    RAMP_LATENCIES = 12,
    TRIAL_LOSSES = 8,
    WATCH_LOSSES = 300,
    USUAL_LOSSES = 600,
    SHORT_CALLS_MAX = 16,
    BLOCKING_LOSSES = 3,
    BLOCKING_REPEATS = 4,
    /* Where a smaller size becomes better, the present one mostly slows. */
    SMALLER_ONE_IN = 4,
    SMALLER_ONE_IN_WITH_TOLL = 8,
    STEP_64K = 6,
};

static struct unit_text rate_text(const struct size_record *record)
{
    struct unit_text text;
    double rate = size_record_rate(record) / 1e6;
    int length = snprintf(text.text, sizeof text.text, "%.*f MB/s", rate < 10 ? 2 : rate < 100,
                          fmin(rate, 1e6));
    if (size_record_is_lossy(record))
        snprintf(text.text + length, sizeof text.text - (size_t)length, " with %.0f%% lost",
                 ceil(100 * size_record_loss(record)));
    return text;
}

static struct unit_text size_text(const struct size_control *control, int step)
{
    return format_size(size_at(&control->table, step));
}

static void begin_window(struct size_control *control, nanos count_from)
{
    control->window = (struct size_record){0};
    control->count_from = count_from;
    control->short_bytes = 0;
}

PRINTF_LIKE(4)
static void decide(struct size_control *control, enum size_phase phase, int step,
                   const char *format, ...)
{
    struct size_decision *decision = &control->decision;
    decision->settled = phase == SIZE_SETTLED;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(decision->reason, sizeof decision->reason, format, arguments);
    va_end(arguments);
    control->decisions++;

    begin_window(control, step == control->step ? control->count_from : NEVER);
    control->decided_at = control->last_finish;
    control->ramp_began = control->clock;
    control->phase = phase;
    control->step = step;
    control->size = size_at(&control->table, step);
}

void size_control_init(struct size_control *control, uint64_t size_max)
{
    *control = (struct size_control){.table = {.size_max = size_max, .blocked = SIZE_STEPS},
                                     .step = NO_STEP,
                                     .kept = NO_STEP,
                                     .decisions = control->decisions};
    /* Large enough for a fast link, and no long queue on a slow one. A low limit suggests
     * datagrams, and there the first losses take longest to repair. */
    int largest = size_step_of(size_max);
    control->lossy_until = largest < STEP_64K ? (nanos)(UNTIL_LOSS_SHOWS * SECOND) : 0;
    decide(control, SIZE_SEARCHING, (int)min_i64(largest < STEP_64K ? STEP_4K : STEP_64K, largest),
           "nothing is measured yet");
}

static void leave_kept_size(struct size_control *control)
{
    control->left_at = control->clock;
    control->bytes_away = 0;
}

/* Keeps only the latest window, as the record of the size in force. */
static void forget(struct size_control *control)
{
    struct size_record *records = control->table.records;
    for (int i = 0; i < SIZE_STEPS; i++)
        records[i] = i == control->step ? control->window : (struct size_record){0};
}

/* The time by which the kept size would have moved the same bytes sooner. */
static nanos time_wasted(const struct size_control *control)
{
    double rate = size_record_rate(&control->table.records[control->kept]);
    return max_i64(control->clock - control->left_at -
                       (nanos)((double)control->bytes_away / rate * SECOND),
                   0);
}

static void settle(struct size_control *control, int step)
{
    const struct size_table *table = &control->table;
    int fastest = size_fastest(table);
    const struct size_record *record = &table->records[step];
    bool gained =
        control->kept < 0 || !table->records[control->kept].calls ||
        size_expected_rate(table, step) > CHANGE * size_expected_rate(table, control->kept);
    /* Under loss, larger sizes are forgotten one at a time. The next may have changed too. */
    bool climbed =
        gained && control->kept >= 0 && step > control->kept && size_record_is_lossy(record);
    control->kept = step;
    control->usual[step] = *record;
    control->credit -= gained ? 0 : time_wasted(control);
    control->compare_at = control->clock + (climbed ? 0 : COMPARE_EVERY);

    int other = fastest;
    for (int i = 0; i < SIZE_STEPS && step == fastest; i++)
        if (i != step && (other == step || size_record_rate(&table->records[i]) >
                                               size_record_rate(&table->records[other])))
            other = i;
    if (other == step || !table->records[other].calls) {
        decide(control, SIZE_SETTLED, step, "it gave %s, and no other size promises more",
               rate_text(record).text);
        return;
    }
    const char *merit = size_record_rate(record) >= size_record_rate(&table->records[other])
                            ? "is the fastest"
                        : step == fastest ? "suits that loss"
                        : step < fastest  ? "keeps other calls waiting less"
                                          : "costs less CPU";
    decide(control, SIZE_SETTLED, step, "it %s: %s, against %s at %s", merit,
           rate_text(record).text, rate_text(&table->records[other]).text,
           size_text(control, other).text);
}

/* `news` says what has come of the size in force. */
static void search(struct size_control *control, const char *news)
{
    const struct size_table *table = &control->table;
    int step = size_fastest(table) < 0
                   ? (int)max_i64(table->blocked - 2, 0)
                   : size_to_try(table, control->clock - control->left_at < REPEATS_WITHIN);
    if (step >= 0) {
        decide(control, SIZE_SEARCHING, step, "%s %s", size_text(control, control->step).text,
               news);
        return;
    }
    memcpy(control->usual, table->records, sizeof control->usual);
    settle(control, size_preferred(table));
}

static void search_on(struct size_control *control)
{
    char news[64] = "did not fill";
    const struct size_record *record = &control->table.records[control->step];
    if (record->calls)
        snprintf(news, sizeof news, "gave %s", rate_text(record).text);
    search(control, news);
}

static void go_back(struct size_control *control, const char *news)
{
    /* Even a size that is as fast has other merits, or it would have been kept. */
    control->credit -= max_i64(time_wasted(control), (control->clock - control->left_at) / 4 * 3);
    control->compare_at = control->clock + COMPARE_EVERY;
    decide(control, SIZE_SETTLED, control->kept, "it is still the best: %s, and %s %s",
           rate_text(&control->table.records[control->kept]).text,
           size_text(control, control->step).text, news);
}

/* Over a round trip, since the depth grows only once in each. */
static bool has_spanned(const struct size_record *window, double seconds)
{
    return window->calls >= 2 && window->span > 1.25 * (double)window->least_latency / SECOND &&
           window->span >= fmax(seconds, window->seconds / (double)window->calls / 2);
}

/* Losses come by chance, so it is their number that makes a rate exact. */
static bool is_complete(const struct size_record *window, double seconds, uint64_t losses,
                        double lossy_seconds)
{
    if (!size_record_is_lossy(window))
        return has_spanned(window, seconds);
    return window->span >= lossy_seconds || (window->losses >= losses && window->span >= seconds);
}

static bool is_hopeless(const struct size_control *control, int fastest)
{
    const struct size_record *window = &control->window;
    const struct size_record *best = &control->table.records[fastest];
    if (size_record_is_lossy(best))
        return has_spanned(window, TRIAL_SPAN) &&
               (double)control->size / size_record_call_seconds(window) <
                   size_expected_rate(&control->table, fastest) / 2;
    /* A larger size may only seem so at first, while its buffers are new. */
    return (control->step < fastest || size_record_is_lossy(window)) &&
           has_spanned(window, HOPELESS_SPAN) &&
           size_record_rate(window) < size_record_rate(best) / 2;
}

static bool trial_is_over(const struct size_control *control)
{
    const struct size_record *window = &control->window;
    int fastest = size_fastest(&control->table);
    bool unfilled = control->short_bytes > max_u64(SHORT_CALLS_MAX, window->calls) * control->size;
    if (fastest >= 0 && (unfilled || is_hopeless(control, fastest)))
        return true;
    double seconds = control->clock < control->lossy_until ? UNTIL_LOSS_SHOWS : TRIAL_SPAN;
    return is_complete(window, seconds, TRIAL_LOSSES, LOSSY_TRIAL_SPAN);
}

static void follow_search(struct size_control *control)
{
    if (!trial_is_over(control))
        return;
    control->window.trials = 1;
    size_record_merge(&control->table.records[control->step], &control->window);
    search_on(control);
}

/* Under loss the rate is too noisy to show a change, but the two things that make it are not. */
static double change_under_loss(const struct size_record *before, const struct size_record *now)
{
    double in_loss = fabs(log(size_record_loss(now) / size_record_loss(before)));
    double in_time = fabs(log(size_record_call_seconds(now) / size_record_call_seconds(before)));
    double chance = 2.5 * sqrt(1 / (double)now->losses + 1 / (double)before->losses);
    /* A loss shows only at its timeout, which may fall into the next window. */
    double brevity = 1 / now->span + 1 / before->span;
    double late = brevity * RETRANSMIT_TIMEOUT_MIN / SECOND;
    return fmax(in_loss - chance - late, in_time - CALL_TIME_NOISE * sqrt(brevity));
}

/* By what factor the window differs from what is usual, beyond their noise. */
static double change_seen(const struct size_control *control)
{
    const struct size_record *before = &control->usual[control->step];
    const struct size_record *now = &control->window;
    double change = fabs(log(size_record_rate(now) / size_record_rate(before)));
    if (size_record_is_lossy(now) != size_record_is_lossy(before)) {
        bool plain = fabs(size_record_loss(now) - size_record_loss(before)) > PLAIN_LOSS;
        return exp(change) * (plain ? GREAT_CHANGE : 1);
    }
    if (size_record_is_lossy(now))
        return exp(change_under_loss(before, now));
    double noise = 2.5 * hypot(size_record_error(before), size_record_error(now));
    /* A change within the window looks like noise. */
    return exp(change - fmin(noise, NOISE_MAX));
}

static void search_after_change(struct size_control *control)
{
    char news[80];
    snprintf(news, sizeof news, "went from %s to %s",
             rate_text(&control->usual[control->step]).text, rate_text(&control->window).text);
    search(control, news);
}

static void follow_comparison(struct size_control *control)
{
    struct size_record *record = &control->table.records[control->step];
    *record = (struct size_record){0};
    if (!trial_is_over(control))
        return;
    *record = control->window;
    record->trials = 1;
    if (!size_beats(&control->table, control->step, control->kept)) {
        struct size_record *usual = &control->usual[control->step];
        if (usual->calls && record->calls && !size_record_is_lossy(record) &&
            change_seen(control) > CHANGE_IN_TRIAL) {
            search_after_change(control);
            return;
        }
        if (!usual->calls)
            *usual = *record;
        char news[64] = "did not fill";
        if (record->calls)
            snprintf(news, sizeof news, "gave %s", rate_text(record).text);
        go_back(control, news);
        return;
    }
    if (record->span < WINNING_SPAN)
        return;
    if (size_record_rate(record) <
        CHANGE * size_record_rate(&control->table.records[control->kept])) {
        settle(control, control->step);
        return;
    }
    control->window.trials = 1;
    forget(control);
    search_on(control);
}

static bool calls_for_search(const struct size_control *control)
{
    double change = change_seen(control);
    return (change > CHANGE && control->credit > -DEBT_FOR_CHANGE) ||
           (change > GREAT_CHANGE && control->credit > -DEBT_FOR_GREAT_CHANGE);
}

static void follow_confirmation(struct size_control *control)
{
    if (!is_complete(&control->window, WATCH_SPAN, TRIAL_LOSSES, LOSSY_TRIAL_SPAN))
        return;
    if (!calls_for_search(control)) {
        /* It takes more losses to show that a small change is not there. */
        if (is_complete(&control->window, WATCH_SPAN, WATCH_LOSSES, LOSSY_WATCH_SPAN))
            control->phase = SIZE_SETTLED;
        return;
    }
    const struct size_record *before = &control->usual[control->step];
    if (size_record_rate(&control->window) > GREAT_CHANGE * size_record_rate(before))
        control->table.blocked = SIZE_STEPS;
    control->window.trials = 1;
    forget(control);
    leave_kept_size(control);
    search_after_change(control);
}

/* If a toll on all calls turns into one on large calls alone, no neighbour need feel it. */
static int step_to_compare(struct size_control *control)
{
    const struct size_table *table = &control->table;
    const struct size_record *small = &control->usual[STEP_4K];
    int step = control->step;
    unsigned turn = ++control->comparisons;
    bool tolled = step > STEP_4K && small->calls && size_record_rate(small) < 4 * KIB / TOLL;
    if (tolled && !size_is_usable(table, step + 1))
        return turn % SMALLER_ONE_IN_WITH_TOLL ? STEP_4K : step - 1;
    bool smaller = size_keeps_calls_waiting(table, step) ? turn % 2 : turn % SMALLER_ONE_IN == 0;
    return step + (smaller ? -1 : 1);
}

/* A link can come to favour another size while the present one does just as before. */
static void compare(struct size_control *control)
{
    const struct size_table *table = &control->table;
    int step = step_to_compare(control);
    control->compare_at = control->clock + COMPARE_EVERY;
    if (!size_is_usable(table, step)) {
        begin_window(control, control->count_from);
        return;
    }
    control->window.trials = 1;
    forget(control);
    leave_kept_size(control);
    decide(control, SIZE_COMPARING, step, "%s gives %s; the link may have changed",
           size_text(control, control->step).text, rate_text(&table->records[control->step]).text);
}

/* In place of a comparison: a size that is forgotten is tried again only if it could be better. */
static void forget_rivals(struct size_control *control)
{
    struct size_record *records = control->table.records;
    if (++control->comparisons % SMALLER_ONE_IN == 0)
        memset(records, 0, (size_t)control->step * sizeof *records);
    for (int i = control->step + 1; i < SIZE_STEPS; i++) {
        if (records[i].trials) {
            records[i] = (struct size_record){0};
            break;
        }
    }
    control->compare_at = control->clock + COMPARE_EVERY;
}

static void watch(struct size_control *control)
{
    struct size_table *table = &control->table;
    struct size_record *record = &table->records[control->step];
    struct size_record *usual = &control->usual[control->step];
    bool lossy = size_record_is_lossy(record);
    if (!is_complete(&control->window, WATCH_SPAN, lossy ? WATCH_LOSSES : 1, LOSSY_WATCH_SPAN))
        return;
    if (calls_for_search(control)) {
        control->phase = SIZE_CONFIRMING;
        begin_window(control, control->count_from);
        return;
    }
    if (change_seen(control) <= CHANGE) {
        size_record_merge(record, &control->window);
        /* If it went on following, a change in small steps would never add up. */
        if (usual->span < USUAL_SPAN || (lossy && usual->losses < USUAL_LOSSES))
            size_record_merge(usual, &control->window);
    }
    bool due = control->credit >= 0 && control->clock >= control->compare_at;
    if (due && control->clock >= control->unblock_at)
        table->blocked = SIZE_STEPS;
    if (due && lossy)
        forget_rivals(control);
    /* Each window tells the loss better, and with it what every size would give. */
    if (lossy && (!size_is_worth_keeping(table, control->step) || size_to_try(table, false) >= 0)) {
        leave_kept_size(control);
        search_on(control);
    } else if (due && !lossy) {
        compare(control);
    } else {
        begin_window(control, control->count_from);
    }
}

/* Whether the call shows the steady state of the size in force. */
static bool counts(struct size_control *control, const struct observed_call *call,
                   bool depth_growing)
{
    if (call->length != control->size) {
        if (call->submitted > control->decided_at)
            control->short_bytes += call->length;
        return false;
    }
    nanos least = call->finished - call->sent;
    if (control->window.least_latency)
        least = min_i64(least, control->window.least_latency);
    bool ramping = depth_growing && control->phase != SIZE_SETTLED && !control->window.losses &&
                   control->clock - control->ramp_began < RAMP_TIME + RAMP_LATENCIES * least;
    if (ramping || control->count_from == NEVER)
        begin_window(control, call->finished);
    control->window.least_latency = least;
    return call->submitted >= control->count_from;
}

void size_control_passed(struct size_control *control, uint64_t length)
{
    int step = size_step_of(length);
    for (int i = 0; i <= step; i++)
        control->repeated_losses[i] = 0;
    if (step >= control->table.blocked)
        control->table.blocked = SIZE_STEPS;
}

void size_control_finished(struct size_control *control, const struct observed_call *call,
                           bool depth_growing)
{
    nanos busy = call->finished - max_i64(call->submitted, control->last_finish);
    control->last_finish = call->finished;
    control->clock += busy;
    control->credit = min_i64(control->credit + busy / WASTE_ONE_IN, CREDIT_MAX);
    control->bytes_away += call->length;
    size_control_passed(control, call->length);

    if (counts(control, call, depth_growing))
        size_record_add(&control->window, call, busy);
    if (control->phase == SIZE_SEARCHING)
        follow_search(control);
    else if (control->phase == SIZE_COMPARING)
        follow_comparison(control);
    else if (control->phase == SIZE_CONFIRMING)
        follow_confirmation(control);
    else
        watch(control);
}

void size_control_lost(struct size_control *control, uint64_t length, unsigned losses)
{
    static const char news[] = "kept being lost";
    int step = size_step_of(length);
    control->lossy_until = control->clock + LOSS_MEMORY;
    control->window.losses += length == control->size;
    /* First losses are noticed in clumps, even where most calls get through. */
    control->repeated_losses[step] += losses > 1;
    if (step == 0 || step >= control->table.blocked || losses < BLOCKING_LOSSES ||
        control->repeated_losses[step] < BLOCKING_REPEATS)
        return;
    control->table.blocked = step;
    control->unblock_at = control->clock + BLOCKED_FOR;
    if (step > control->step && step > control->kept)
        return;
    if (control->phase == SIZE_COMPARING && step > control->kept) {
        go_back(control, news);
        return;
    }
    if (control->phase != SIZE_SEARCHING) {
        control->window = (struct size_record){0};
        forget(control);
        leave_kept_size(control);
    }
    if (control->phase != SIZE_SEARCHING || step <= control->step)
        search(control, news);
}

bool size_control_blocks(const struct size_control *control, uint64_t length)
{
    return size_step_of(length) >= control->table.blocked;
}
