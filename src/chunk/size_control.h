/*
 * The automatic rsize or wsize. It learns from the calls that the application causes anyway.
 *
 *   phase       measures                       and then
 *   SEARCHING   one size after another         settles on the preferred one
 *   SETTLED     that size, window by window    confirms a rate that has changed, or now and then
 *                                              compares; under loss it searches if another size
 *                                              promises more
 *   CONFIRMING  the same size once more        searches, or is settled again
 *   COMPARING   another size, briefly          searches if that is better or has changed, or
 *                                              goes back
 *
 * Its clock runs only while calls are in flight, so it keeps what it knows while the mount is idle.
 */
#pragma once

#include "chunk/size_choice.h"
#include "stats/decisions.h"

enum size_phase { SIZE_SEARCHING, SIZE_SETTLED, SIZE_CONFIRMING, SIZE_COMPARING };

struct size_control {
    uint64_t size;                 /* In force. */
    struct size_decision decision; /* The latest, without its time and name. */
    uint64_t decisions;

    struct size_table table;
    enum size_phase phase;
    int step;
    int kept;                             /* The step that it last settled on, or NO_STEP. */
    struct size_record usual[SIZE_STEPS]; /* What each size gave at about that time. */

    nanos clock;
    nanos last_finish;

    /* The measurement under way. */
    struct size_record window;
    nanos count_from; /* Only calls submitted since count. NEVER until one of the size is back. */
    nanos decided_at; /* On the calls' clock. */
    nanos ramp_began; /* The same moment on its own. */
    uint64_t short_bytes;

    /* The time away from the kept size. */
    nanos left_at;
    uint64_t bytes_away;
    nanos credit; /* The time that trying sizes may still waste. */
    nanos compare_at;
    unsigned comparisons;

    unsigned repeated_losses[SIZE_STEPS]; /* Since a call of that size or a larger one finished. */
    nanos unblock_at;
    nanos lossy_until;
};

void size_control_init(struct size_control *control, uint64_t size_max);
/* `depth_growing`: the rate is not yet what this size can give. */
void size_control_finished(struct size_control *control, const struct observed_call *call,
                           bool depth_growing);
/* A call that it had blocked has been answered after all. */
void size_control_passed(struct size_control *control, uint64_t length);
/* A call that is still in flight has been lost once more, `losses` times in all. */
void size_control_lost(struct size_control *control, uint64_t length, unsigned losses);
/* Whether calls of that length keep being lost, and are to be cut smaller. */
bool size_control_blocks(const struct size_control *control, uint64_t length);
