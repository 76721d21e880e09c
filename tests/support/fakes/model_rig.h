/* The model on a fake clock, around a server that answers every call in full after a set time. */
#pragma once

#include <errno.h>

#include "fakes/tuning_rig.h"
#include "filter/model/filter.h"

struct request {
    struct call call;
    struct timer answer;
    nanos ended; /* -1 until then. */
};

static struct timers timers;
static struct stats stats;
static struct backend *backend;
static nanos real_time; /* What the real server takes. */
static unsigned real_calls;
static bool real_aborted;
static struct backend_events *real_events;
static const struct handle file = {1, {1}};

static void answer(struct timer *timer)
{
    struct call *call = &CONTAINER_OF(timer, struct request, answer)->call;
    call->io.count = call->error ? 0 : call->io.length;
    call->done(call);
}

static void real_submit(struct backend *real, struct call *call)
{
    (void)real;
    real_calls++;
    struct request *request = CONTAINER_OF(call, struct request, call);
    request->answer.fire = answer;
    timer_arm(&timers, &request->answer, timers.fake_now + real_time);
}

static void real_listen(struct backend *real, struct backend_events *events)
{
    (void)real;
    real_events = events;
}

static void real_abort(struct backend *real)
{
    (void)real;
    real_aborted = true;
}

static void real_destroy(struct backend *real)
{
    (void)real;
}

static inline void start(const char *options)
{
    static struct backend real = {
        .submit = real_submit, .listen = real_listen, .abort = real_abort, .destroy = real_destroy};
    if (backend)
        backend->destroy(backend);
    timers = (struct timers){.fake = true};
    real_time = 0;
    real_calls = 0;
    real_aborted = false;
    stats_init(&stats, 0);
    mount_with(options);
    backend = model_wrap(&real, &timers, &tuning, &stats);
}

static void note_end(struct call *call)
{
    struct request *request = call->context;
    assert_int_equal(request->ended, -1);
    request->ended = timers.fake_now;
}

static inline void submit(struct request *request, enum backend_op op, struct io io)
{
    *request = (struct request){
        .call = {.op = op, .handle = &file, .io = io, .done = note_end, .context = request},
        .ended = -1};
    backend->submit(backend, &request->call);
}

/* Every wake-up comes `late`. Returns the time of the end. */
static inline nanos await_late(const struct request *request, nanos late)
{
    while (request->ended < 0) {
        nanos due = timers_next_due(&timers);
        assert_int_not_equal(due, NEVER);
        if (due > timers.fake_now)
            timers.fake_now = due + late;
        timers_run(&timers);
    }
    return request->ended;
}

static inline nanos await(const struct request *request)
{
    return await_late(request, 0);
}

/* How long one call takes. */
static inline nanos call(enum backend_op op, struct io io)
{
    struct request request;
    nanos began = timers.fake_now;
    submit(&request, op, io);
    return await(&request) - began;
}

/* How long a sequential stream takes, one call at a time. */
static inline nanos stream(enum backend_op op, uint32_t size, unsigned count)
{
    nanos total = 0;
    for (uint64_t i = 0; i < count; i++)
        total +=
            call(op, (struct io){.offset = i * size, .length = size, .stable = WRITE_FILE_SYNC});
    return total;
}
