#include "meta/attr_cache.h"

#include <stdlib.h>

/* Replies further out of order than this leave the authorship unproven. */
enum { STEPS_MAX = 32 };

struct change_steps {
    size_t count;
    struct change_step {
        uint64_t before;
        uint64_t after;
    } steps[STEPS_MAX];
};

void attrs_init(struct attr_cache *attrs, const struct attr *attr, nanos submitted)
{
    *attrs = (struct attr_cache){.server = *attr,
                                 .accounted = attr->change,
                                 .confirmed = submitted,
                                 .steady_since = submitted,
                                 .changed = INT64_MIN,
                                 .truncated = INT64_MIN};
}

nanos attrs_expiry(const struct attr_cache *attrs, nanos shortest, nanos longest)
{
    if (attrs->expired)
        return 0;
    nanos steady = attrs->confirmed - attrs->steady_since;
    return attrs->confirmed + min_i64(max_i64(steady, shortest), longest);
}

void attrs_forget(struct attr_cache *attrs, nanos now)
{
    attrs->expired = true;
    attrs->steady_since = now;
}

bool attrs_overtaken(const struct attr_cache *attrs, nanos submitted)
{
    return attrs->changing > 0 || submitted <= attrs->changed;
}

bool attrs_changed_since(const struct attr_cache *attrs, nanos submitted)
{
    return attrs_overtaken(attrs, submitted) || attrs->steady_since > submitted;
}

bool attrs_match(const struct attr_cache *attrs, const struct attr *attr)
{
    /* A ctime alone would miss a change within one tick of the server's clock. */
    const struct attr *known = &attrs->server;
    return attr->change == attrs->accounted && attr->mtime == known->mtime &&
           attr->size == known->size && attr->mode == known->mode && attr->uid == known->uid &&
           attr->gid == known->gid;
}

static void confirm(struct attr_cache *attrs, const struct attr *attr, nanos submitted)
{
    attrs->server = *attr;
    attrs->confirmed = max_i64(attrs->confirmed, submitted);
    attrs->expired = false;
}

enum authorship attrs_observe(struct attr_cache *attrs, const struct attr *attr, nanos submitted)
{
    bool superseded = submitted < attrs->confirmed && attr->change <= attrs->server.change;
    if (superseded || attrs_overtaken(attrs, submitted)) {
        attrs->may_be_longer |= attr->size > attrs->server.size;
        return OURS;
    }
    attrs->may_be_longer = false;
    bool same = attrs_match(attrs, attr);
    confirm(attrs, attr, submitted);
    if (same)
        return OURS;
    attrs->accounted = attr->change;
    attrs->steady_since = submitted;
    return FOREIGN;
}

bool attrs_observe_growth(struct attr_cache *attrs, uint64_t size, nanos submitted, nanos now)
{
    if (submitted <= attrs->truncated || submitted < attrs->confirmed)
        return false;
    attrs->server.size = size;
    attrs->changed = now;  /* The replies that are still to come may be the older ones. */
    attrs->expired = true; /* The other writer has moved the times too. */
    return true;
}

void attrs_begin_change(struct attr_cache *attrs)
{
    attrs->changing++;
}

/* Follows the early steps that now connect to what is accounted for. */
static void catch_up(struct attr_cache *attrs)
{
    struct change_steps *early = attrs->early;
    for (size_t i = 0; early && i < early->count;) {
        if (early->steps[i].before > attrs->accounted) {
            i++;
            continue;
        }
        attrs->accounted = max_u64(attrs->accounted, early->steps[i].after);
        early->steps[i] = early->steps[--early->count];
        i = 0;
    }
}

static bool keep_early(struct attr_cache *attrs, struct change_step step)
{
    if (!attrs->early)
        attrs->early = calloc(1, sizeof *attrs->early);
    if (!attrs->early || attrs->early->count == STEPS_MAX)
        return false;
    attrs->early->steps[attrs->early->count++] = step;
    return true;
}

static enum authorship account(struct attr_cache *attrs, const struct change_info *report)
{
    if (!report->has_after)
        return UNPROVEN;
    struct change_step step = {report->change_before, report->after.change};
    bool connects = report->has_before && step.before <= attrs->accounted;
    if (report->has_before && !connects && keep_early(attrs, step))
        return OURS;
    attrs->accounted = max_u64(attrs->accounted, step.after);
    catch_up(attrs);
    return connects ? OURS : UNPROVEN;
}

enum authorship attrs_end_change(struct attr_cache *attrs, const struct change_info *report,
                                 nanos submitted, nanos now)
{
    attrs->changing--;
    bool alone = !attrs_overtaken(attrs, submitted);
    attrs->changed = attrs->steady_since = now;
    enum authorship author = account(attrs, report);

    if (!report->has_after) {
        attrs->expired = true;
    } else if (alone) {
        confirm(attrs, &report->after, submitted);
    } else if (report->after.change >= attrs->server.change) {
        /* Among concurrent WRITEs with one ctime, only the size tells which came last. */
        uint64_t size = max_u64(attrs->server.size, report->after.size);
        /* A later one may have been answered without attributes. Or a SETATTR shares the ctime. */
        bool expired = attrs->expired || (report->after.change == attrs->server.change &&
                                          (report->after.mode != attrs->server.mode ||
                                           report->after.mtime != attrs->server.mtime));
        confirm(attrs, &report->after, submitted);
        attrs->server.size = size;
        attrs->expired = expired;
    }

    if (attrs->changing == 0) {
        if (attrs->early && attrs->early->count)
            author = FOREIGN; /* A step is missing between ours. */
        free(attrs->early);
        attrs->early = NULL;
        attrs->accounted = attrs->server.change;
    }
    return author;
}
