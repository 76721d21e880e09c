#include "ctl/trace/order.h"

/*
 * That a thread waits for another, as make does for a compiler, cannot be seen from a filesystem.
 * One that has been silent for this long is taken to have waited for whatever ended last. So the
 * time that the others spent on the mount is no part of its pause.
 */
#define SILENCE MILLISECOND

struct trace_event *order_recall(struct trace_order *order, uint64_t number)
{
    return number && order->count - number < ORDER_WINDOW ? &order->window[number % ORDER_WINDOW]
                                                          : NULL;
}

struct trace_event *order_begin(struct trace_order *order, uint16_t thread, nanos began,
                                nanos ended)
{
    struct trace_event *event = &order->window[++order->count % ORDER_WINDOW];
    if (event->number)
        trace_write(order->file, &event->record);
    *event = (struct trace_event){
        .record.thread = thread, .began = began, .ended = ended, .number = order->count};
    const struct trace_event *previous = order_recall(order, event->number - 1);
    while (previous && previous->ended > began)
        previous = order_recall(order, previous->number - 1);
    event->previous = previous ? previous->number : 0;
    if (previous && previous->record.thread != thread &&
        began - order->thread_ended[thread] >= SILENCE)
        event->after = previous->number;
    return event;
}

static uint64_t latest_elsewhere(const struct trace_mark *mark, const struct trace_event *event)
{
    return mark->thread == event->record.thread ? mark->elsewhere : mark->latest;
}

static void set_mark(struct trace_mark *mark, const struct trace_event *event)
{
    *mark = (struct trace_mark){event->number, latest_elsewhere(mark, event), event->record.thread};
}

void order_use(struct trace_event *event, struct trace_marks *marks, enum trace_use use)
{
    uint64_t after = latest_elsewhere(use == USE_CHANGES ? &marks->use : &marks->change, event);
    if (use == USE_READS)
        after = max_u64(after, min_u64(latest_elsewhere(&marks->write, event), event->previous));
    event->after = max_u64(event->after, after);
    set_mark(&marks->use, event);
    if (use == USE_WRITES)
        set_mark(&marks->write, event);
    else if (use == USE_CHANGES)
        set_mark(&marks->change, event);
}

static void set_pause(struct trace_order *order, struct trace_event *event)
{
    nanos *thread_ended = &order->thread_ended[event->record.thread];
    const struct trace_event *awaited = order_recall(order, event->after);
    nanos ready = max_i64(*thread_ended, awaited ? awaited->ended : 0);
    if (ready && ready < event->began)
        event->record.pause = (uint32_t)min_i64((event->began - ready) / MICROSECOND, UINT32_MAX);
    *thread_ended = event->ended;
}

void order_end(struct trace_order *order, struct trace_event *event)
{
    if (event->after)
        event->record.after = (uint32_t)min_u64(event->number - event->after, UINT32_MAX);
    if (event->ended > order->thread_ended[event->record.thread])
        set_pause(order, event);
}

void order_finish(struct trace_order *order)
{
    for (uint64_t left = min_u64(order->count, ORDER_WINDOW); left > 0; left--)
        trace_write(order->file, &order_recall(order, order->count - left + 1)->record);
}
