#include "filter/model/filter.h"

#include <stdlib.h>

#include "base/log.h"
#include "filter/model/call.h"
#include "filter/model/message_size.h"

/* Below this chance of getting through, an RPC's back-off looks like a hang. */
#define SURVIVAL_WARNING 0.1

struct emul {
    struct backend backend;
    struct backend *inner;
    struct tuning *tuning;
    struct stats *stats;
    struct tuning_listener listener;
    struct tunables settings; /* As last seen. */
    bool on;
    bool aborted;
    bool warned;
    struct journeys journeys;
};

static void submit(struct backend *backend, struct call *call)
{
    struct emul *emul = CONTAINER_OF(backend, struct emul, backend);
    if (emul->on && !(call->op == OP_OPEN && call->open.trusted))
        journey_begin(&emul->journeys, call);
    emul->inner->submit(emul->inner, call);
}

static void watch_locks(struct backend *backend, struct lock_watcher *watcher)
{
    struct backend *inner = CONTAINER_OF(backend, struct emul, backend)->inner;
    inner->watch_locks(inner, watcher);
}

static void remodel(struct emul *emul)
{
    struct model_tunables model = emul->aborted ? tunables_default().model : emul->settings.model;
    emul->on = model_is_on(&model);
    emul->stats->now.model_on = emul->on;
    journeys_remodel(&emul->journeys, &model);
}

static void warn_of_hopeless_sizes(struct emul *emul)
{
    const struct tunables *settings = &emul->settings;
    const struct link *link = &emul->journeys.link;
    bool hopeless =
        link_survival(link, TO_CLIENT, MESSAGE_HEADER_BYTES + settings->rsize) < SURVIVAL_WARNING ||
        link_survival(link, TO_SERVER, MESSAGE_HEADER_BYTES + settings->wsize) < SURVIVAL_WARNING;
    if (hopeless && !emul->warned)
        log_warning("the modelled link loses over 90%% of READs or WRITEs of this size, so I/O "
                    "will all but stop: lower rsize and wsize, or the loss");
    emul->warned = hopeless;
}

static void follow_settings(struct tuning_listener *listener)
{
    struct emul *emul = CONTAINER_OF(listener, struct emul, listener);
    tunable_set changed = tunables_differing(&emul->settings, &emul->tuning->values);
    emul->settings = emul->tuning->values;
    if (changed & tunables_of_model())
        remodel(emul);
    warn_of_hopeless_sizes(emul);
}

/* What the real server has answered keeps its result: that data did arrive. */
static void abort_calls(struct backend *backend)
{
    struct emul *emul = CONTAINER_OF(backend, struct emul, backend);
    emul->aborted = true;
    remodel(emul);
    emul->inner->abort(emul->inner);
}

static void destroy(struct backend *backend)
{
    struct emul *emul = CONTAINER_OF(backend, struct emul, backend);
    tuning_unlisten(emul->tuning, &emul->listener);
    emul->inner->destroy(emul->inner);
    free(emul);
}

struct backend *emul_wrap(struct backend *inner, struct timers *timers, struct tuning *tuning,
                          struct stats *stats)
{
    struct emul *emul = malloc(sizeof *emul);
    if (!emul)
        return NULL;
    *emul = (struct emul){
        .backend = {.submit = submit,
                    .watch_locks = watch_locks,
                    .abort = abort_calls,
                    .destroy = destroy},
        .inner = inner,
        .tuning = tuning,
        .stats = stats,
        .listener.changed = follow_settings,
        .settings = tuning->values,
    };
    journeys_init(&emul->journeys, timers, stats);
    tuning_listen(tuning, &emul->listener);
    remodel(emul);
    warn_of_hopeless_sizes(emul);
    return &emul->backend;
}
