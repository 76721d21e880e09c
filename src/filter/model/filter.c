#include "filter/model/filter.h"

#include <stdlib.h>

#include "base/log.h"
#include "filter/model/call.h"
#include "filter/model/message_size.h"

/* Below this chance of getting through, an RPC's back-off looks like a hang. */
#define SURVIVAL_WARNING 0.1

struct model_filter {
    struct backend backend;
    struct backend *inner;
    struct tuning *tuning;
    struct stats *stats;
    struct tuning_listener listener;
    struct tunables settings; /* As last seen. */
    bool on;
    bool aborted;
    bool warned;
    struct model_calls calls;
};

static void submit(struct backend *backend, struct call *call)
{
    struct model_filter *filter = CONTAINER_OF(backend, struct model_filter, backend);
    if (filter->on && !(call->op == OP_OPEN && call->open.trusted))
        model_call_begin(&filter->calls, call);
    filter->inner->submit(filter->inner, call);
}

static void listen_to_inner(struct backend *backend, struct backend_events *events)
{
    struct backend *inner = CONTAINER_OF(backend, struct model_filter, backend)->inner;
    inner->listen(inner, events);
}

static bool quiet(struct backend *backend)
{
    struct backend *inner = CONTAINER_OF(backend, struct model_filter, backend)->inner;
    return inner->quiet(inner);
}

static void remodel(struct model_filter *filter)
{
    struct model_tunables model =
        filter->aborted ? tunables_default().model : filter->settings.model;
    filter->on = model_is_on(&model);
    filter->stats->now.model_on = filter->on;
    model_calls_remodel(&filter->calls, &model);
}

static bool is_hopeless(const struct model_filter *filter, enum way way, uint64_t size)
{
    return size != AUTO && model_link_survival(&filter->calls.link, way,
                                               MESSAGE_HEADER_BYTES + size) < SURVIVAL_WARNING;
}

static const char *warning(struct tuning_listener *listener)
{
    const struct model_filter *filter = CONTAINER_OF(listener, struct model_filter, listener);
    bool hopeless = is_hopeless(filter, TO_CLIENT, filter->settings.rsize) ||
                    is_hopeless(filter, TO_SERVER, filter->settings.wsize);
    return hopeless ? "the modelled link loses over 90% of READs or WRITEs of this size, so I/O "
                      "will all but stop: lower rsize and wsize, or the loss"
                    : NULL;
}

static void warn_of_hopeless_sizes(struct model_filter *filter)
{
    const char *text = warning(&filter->listener);
    if (text && !filter->warned)
        log_warning("%s", text);
    filter->warned = text != NULL;
}

static void follow_settings(struct tuning_listener *listener)
{
    struct model_filter *filter = CONTAINER_OF(listener, struct model_filter, listener);
    tunable_set changed = tunables_differing(&filter->settings, &filter->tuning->values);
    filter->settings = filter->tuning->values;
    if (changed & tunables_of_model())
        remodel(filter);
    warn_of_hopeless_sizes(filter);
}

/* What the real server has answered keeps its result: that data did arrive. */
static void abort_calls(struct backend *backend)
{
    struct model_filter *filter = CONTAINER_OF(backend, struct model_filter, backend);
    filter->aborted = true;
    remodel(filter);
    filter->inner->abort(filter->inner);
}

static void destroy(struct backend *backend)
{
    struct model_filter *filter = CONTAINER_OF(backend, struct model_filter, backend);
    tuning_unlisten(filter->tuning, &filter->listener);
    filter->inner->destroy(filter->inner);
    free(filter);
}

struct backend *model_wrap(struct backend *inner, struct timers *timers, struct tuning *tuning,
                           struct stats *stats)
{
    struct model_filter *filter = malloc(sizeof *filter);
    if (!filter)
        return NULL;
    *filter = (struct model_filter){
        .backend = {.submit = submit,
                    .listen = listen_to_inner,
                    .quiet = quiet,
                    .abort = abort_calls,
                    .destroy = destroy,
                    .has_extensions = inner->has_extensions},
        .inner = inner,
        .tuning = tuning,
        .stats = stats,
        .listener = {.changed = follow_settings, .warning = warning},
        .settings = tuning->values,
    };
    model_calls_init(&filter->calls, timers, stats);
    tuning_listen(tuning, &filter->listener);
    remodel(filter);
    warn_of_hopeless_sizes(filter);
    return &filter->backend;
}
