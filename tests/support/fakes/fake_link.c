#include "fakes/fake_link.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"

enum { HEADER = 150, PACKET = 1480 };

struct link_call {
    struct fake_link *link;
    struct observed_call observed;
    struct timer timer;
    TAILQ_ENTRY(link_call) queue;
    nanos sent_at;
};

static struct {
    uint64_t bytes;
    uint64_t bytes_kept;
    uint64_t kept;
    nanos waits;
    uint64_t calls;
} totals;

double fake_link_chance(uint64_t *random)
{
    return (double)(random_next(random) >> 11) / (double)(UINT64_C(1) << 53);
}

static bool is_paced(const struct fake_link *link)
{
    return link->shape.loss > 0 || link->shape.limit;
}

static uint64_t configured_depth(const struct fake_link *link)
{
    return link->shape.depth ? link->shape.depth : AUTO;
}

static void fill(struct fake_link *link);

static void forget(struct link_call *call)
{
    struct fake_link *link = call->link;
    TAILQ_REMOVE(&link->in_flight, call, queue);
    timer_cancel(&link->timers, &call->timer);
    link->sent--;
    link->bytes_in_flight -= call->observed.length;
    free(call);
}

static void answered(struct timer *timer)
{
    struct link_call *call = CONTAINER_OF(timer, struct link_call, timer);
    struct fake_link *link = call->link;
    nanos now = link->timers.fake_now;
    retransmit_answered(&link->retransmit, RETRANSMIT_READS, call->observed.losses,
                        now - call->sent_at, link->sent);
    bool growing = depth_finish(&link->depth, &call->observed, now);
    if (link->size == AUTO)
        size_control_finished(&link->control, &call->observed, growing && !link->shape.depth);
    totals.bytes += call->observed.length;
    totals.bytes_kept += call->observed.length == totals.kept ? totals.kept : 0;
    forget(call);
    fill(link);
    totals.waits += max_i64(link->free_at - now, 0) + link->shape.round_trip;
    totals.calls++;
}

static void transmit(struct link_call *call);

static void timed_out(struct timer *timer)
{
    struct link_call *call = CONTAINER_OF(timer, struct link_call, timer);
    struct fake_link *link = call->link;
    retransmit_lost(&link->retransmit, RETRANSMIT_READS, call->observed.losses++, call->sent_at,
                    link->timers.fake_now);
    if (link->size == AUTO)
        size_control_lost(&link->control, call->observed.length, call->observed.losses);
    transmit(call);
    fill(link);
}

static nanos cost_of(struct fake_link *link, uint64_t length)
{
    const struct link_shape *shape = &link->shape;
    if (link->timers.fake_now >= link->slowness_until) {
        link->slowness = 1 + shape->noise * (2 * fake_link_chance(&link->random) - 1);
        link->slowness_until = link->timers.fake_now + 30 * MILLISECOND;
    }
    double cost = (double)(length + HEADER) / shape->rate * SECOND + (double)shape->toll +
                  (double)(length > shape->cliff ? shape->penalty : 0);
    return (nanos)(cost * link->slowness);
}

static void transmit(struct link_call *call)
{
    struct fake_link *link = call->link;
    uint64_t length = call->observed.length;
    if (link->size == AUTO && size_control_blocks(&link->control, length)) {
        depth_abandon(&link->depth);
        forget(call);
        return;
    }
    nanos now = call->sent_at = link->timers.fake_now;
    link->free_at = max_i64(link->free_at, now) + cost_of(link, length);
    double survival = pow(1 - link->shape.loss, ceil((double)(length + HEADER) / PACKET) + 1);
    bool lost = fake_link_chance(&link->random) >= survival ||
                (link->shape.limit && length > link->shape.limit);
    call->timer.fire = lost ? timed_out : answered;
    timer_arm(
        &link->timers, &call->timer,
        lost ? now + retransmit_timeout(&link->retransmit, RETRANSMIT_READS, call->observed.losses)
             : link->free_at + link->shape.round_trip);
}

static bool submit(struct fake_link *link)
{
    nanos now = link->timers.fake_now;
    uint64_t size = link->size == AUTO ? link->control.size : link->size;
    if (size != link->depth.size)
        depth_resize(&link->depth, size, now);
    if (link->idle ||
        link->depth.in_flight >= depth_limit(&link->depth, configured_depth(link), now) ||
        link->bytes_in_flight >= 32 * MIB)
        return false;
    struct link_call *call = malloc(sizeof *call);
    *call = (struct link_call){.link = link, .observed = depth_start(&link->depth, size, now)};
    link->bytes_in_flight += size;
    TAILQ_INSERT_TAIL(&link->waiting, call, queue);
    return true;
}

static bool send_next(struct fake_link *link)
{
    struct link_call *call = TAILQ_FIRST(&link->waiting);
    if (!call || (is_paced(link) && link->sent >= link->retransmit.window))
        return false;
    TAILQ_REMOVE(&link->waiting, call, queue);
    TAILQ_INSERT_TAIL(&link->in_flight, call, queue);
    link->sent++;
    call->observed.sent = link->timers.fake_now;
    transmit(call);
    return true;
}

static void fill(struct fake_link *link)
{
    while (submit(link) || send_next(link))
        continue;
}

void fake_link_init(struct fake_link *link, struct link_shape shape, uint64_t size,
                    uint64_t size_max, uint64_t seed)
{
    *link = (struct fake_link){
        .shape = shape, .size = size, .timers = {.fake = true, .fake_now = SECOND}, .random = seed};
    TAILQ_INIT(&link->waiting);
    TAILQ_INIT(&link->in_flight);
    retransmit_init(&link->retransmit, 1100 * MILLISECOND);
    size_control_init(&link->control, size_max);
}

struct link_result fake_link_run(struct fake_link *link, nanos duration)
{
    fill(link);
    totals.bytes = totals.bytes_kept = totals.calls = 0;
    totals.waits = 0;
    totals.kept = link->size == AUTO
                      ? size_at(&link->control.table, (int)max_i64(link->control.kept, 0))
                      : link->size;
    timers_advance(&link->timers, link->timers.fake_now + duration);
    return (struct link_result){(double)totals.bytes * SECOND / (double)duration,
                                totals.waits / (nanos)max_u64(totals.calls, 1),
                                (double)totals.bytes_kept / (double)max_u64(totals.bytes, 1)};
}

void fake_link_close(struct fake_link *link)
{
    TAILQ_CONCAT(&link->in_flight, &link->waiting, queue);
    struct link_call *call;
    struct link_call *next;
    TAILQ_FOREACH_SAFE(call, &link->in_flight, queue, next)
        forget(call);
}

double fake_link_best_rate(struct link_shape shape, uint64_t size_max)
{
    double best = 0;
    for (uint64_t size = KIB; size <= (shape.limit ? shape.limit : size_max); size *= 2) {
        struct fake_link link;
        fake_link_init(&link, shape, size, size_max, 1);
        double cost = (double)cost_of(&link, size) / link.slowness;
        double rate = is_paced(&link) ? fake_link_run(&link, 400 * SECOND).rate
                                      : (double)size * SECOND / cost;
        best = fmax(best, rate);
        fake_link_close(&link);
    }
    return best;
}
