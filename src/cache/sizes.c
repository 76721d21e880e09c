/* The settings in force: those of the mount, with a number wherever a size is `auto`. */
#include "cache/internal.h"

static uint64_t *size_in(struct tunables *values, enum direction direction)
{
    return direction == READING ? &values->rsize : &values->wsize;
}

static void put_in_force(struct cache *cache, enum direction direction, uint64_t size)
{
    uint64_t *in_force = size_in(&cache->in_force, direction);
    if (*in_force == size)
        return;
    depth_resize(&cache->store.flights[direction].depth, size, timers_now(cache->timers));
    *in_force = size;
    if (direction == WRITING)
        writes_retune(cache);
}

static void follow_controller(struct cache *cache, enum direction direction)
{
    struct flight *flight = &cache->store.flights[direction];
    flight->decisions_followed = flight->size.decisions;
    struct size_decision decision = flight->size.decision;
    decision.time = timers_now(cache->timers);
    decision.name = direction == READING ? "rsize" : "wsize";
    decision.size = flight->size.size;
    decision_log_add(&cache->stats->decisions, &decision);
    cache->stats->now.size_on_trial[direction] = !decision.settled;
    put_in_force(cache, direction, decision.size);
}

void sizes_pump(struct cache *cache)
{
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        const struct flight *flight = &cache->store.flights[direction];
        if (flight->auto_size && flight->decisions_followed != flight->size.decisions)
            follow_controller(cache, direction);
    }
}

/* A controller that is turned off keeps what it knows, and finds out for itself if that is stale.
 */
static void retune_size(struct cache *cache, enum direction direction, uint64_t size_max)
{
    struct flight *flight = &cache->store.flights[direction];
    uint64_t asked = *size_in(&cache->tuning->values, direction);
    bool was_auto = flight->auto_size;
    bool new_limit = flight->size.table.size_max != size_max;
    flight->auto_size = asked == AUTO;
    if (new_limit)
        size_control_init(&flight->size, size_max);
    cache->stats->now.size_on_trial[direction] &= flight->auto_size;
    if (!flight->auto_size)
        put_in_force(cache, direction, asked);
    else if (!was_auto || new_limit)
        follow_controller(cache, direction);
}

void sizes_retune(struct cache *cache)
{
    const struct tuning *tuning = cache->tuning;
    struct tunables before = cache->in_force;
    cache->in_force = tuning->values;
    cache->in_force.rsize = before.rsize;
    cache->in_force.wsize = before.wsize;
    retune_size(cache, READING, tuning_size_max(tuning, tuning->limits.rsize_max));
    retune_size(cache, WRITING, tuning_size_max(tuning, tuning->limits.wsize_max));
}
