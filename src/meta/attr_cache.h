/* What the server last said about an object, and whether a change to it was ours. */
#pragma once

#include "backend/backend.h"

enum authorship {
    OURS,     /* Or no change at all. */
    UNPROVEN, /* We changed it, and the server did not say whether anyone else had. */
    FOREIGN,
};

struct attr_cache {
    struct attr server;
    uint64_t accounted;         /* Every change up to this one is known to the caches. */
    nanos confirmed;            /* When the call that last vouched for `server` was submitted. */
    nanos steady_since;         /* When it was last seen to change. */
    nanos changed;              /* When our latest change finished. */
    nanos truncated;            /* The same for truncations; INT64_MAX during one. */
    struct change_steps *early; /* Our changes whose replies overtook those of earlier ones. */
    uint32_t changing;          /* Our changes in flight. */
    bool expired;
    bool may_be_longer; /* A reply that had to be ignored showed a greater size. */
};

void attrs_init(struct attr_cache *attrs, const struct attr *attr, nanos submitted);

/* When they expire. Between the bounds, attributes last as long as they have been steady. */
nanos attrs_expiry(const struct attr_cache *attrs, nanos shortest, nanos longest);
/* They expire now, and the time that they have been steady starts again. */
void attrs_forget(struct attr_cache *attrs, nanos now);
/* Whether a change of ours may have reached the server after a call submitted then. */
bool attrs_overtaken(const struct attr_cache *attrs, nanos submitted);
/* The same, or another client's change has been seen since. */
bool attrs_changed_since(const struct attr_cache *attrs, nanos submitted);
/* Whether `attr` shows the same contents as the cached ones. */
bool attrs_match(const struct attr_cache *attrs, const struct attr *attr);

/* Takes in the attributes from a call that changes nothing, unless they may be outdated. */
enum authorship attrs_observe(struct attr_cache *attrs, const struct attr *attr, nanos submitted);

/* From attributes that our WRITEs have overtaken, takes in a size above any that they can cause.
 * False if the attributes are older than a truncation or than those in the cache. */
bool attrs_observe_growth(struct attr_cache *attrs, uint64_t size, nanos submitted, nanos now);

/* These bracket each call that changes the object. */
void attrs_begin_change(struct attr_cache *attrs);
enum authorship attrs_end_change(struct attr_cache *attrs, const struct change_info *report,
                                 nanos submitted, nanos now);
