/*
 * Works out what each event has to wait for and how long it then pauses, and writes the events. The
 * latest stay in memory, since later ones show what they were. Events are numbered from 1.
 */
#pragma once

#include "ctl/trace/format.h"

enum { ORDER_WINDOW = 8192 };

/* The latest event of some kind, and the latest in any other thread than that one's. */
struct trace_mark {
    uint64_t latest;
    uint64_t elsewhere;
    uint16_t thread;
};

/* Of a name, an object or a handle. */
struct trace_marks {
    struct trace_mark change;
    struct trace_mark write;
    struct trace_mark use;
};

enum trace_use {
    USE_REFERS,  /* Waits for changes. */
    USE_READS,   /* Waits for changes, and for the writes that ended before it began. */
    USE_WRITES,  /* Waits for changes. */
    USE_CHANGES, /* Waits for all. */
};

struct trace_event {
    struct trace_record record;
    nanos began;
    nanos ended;
    uint64_t number;
    uint64_t after;
    uint64_t previous; /* The last that ended before it began, or 0. */
};

struct trace_order {
    struct trace_file *file;
    uint64_t count;
    nanos thread_ended[TRACE_THREADS];
    struct trace_event window[ORDER_WINDOW];
};

/* An event is begun, filled in, told what it uses, and ended. */
struct trace_event *order_begin(struct trace_order *order, uint16_t thread, nanos began,
                                nanos ended);
void order_use(struct trace_event *event, struct trace_marks *marks, enum trace_use use);
/* Again after a further use, for an event that has turned out to be more than it seemed. */
void order_end(struct trace_order *order, struct trace_event *event);
/* Null once it has been written. */
struct trace_event *order_recall(struct trace_order *order, uint64_t number);
/* Writes the rest. */
void order_finish(struct trace_order *order);
