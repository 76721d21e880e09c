#include "chunk/write_cluster.h"

#include <stdlib.h>

/* Room for interleaved writers. Past it the writing is random, and waiting gains nothing. */
enum { PARTIAL_MAX = 64 };

static struct cluster *cluster_of(struct span *span)
{
    return span ? CONTAINER_OF(span, struct cluster, span) : NULL;
}

void clusters_init(struct clusters *clusters, const struct tunables *tunables)
{
    *clusters = (struct clusters){.tunables = tunables};
    TAILQ_INIT(&clusters->ready);
    TAILQ_INIT(&clusters->partial);
}

static bool is_due(const struct clusters *clusters, const struct cluster *cluster)
{
    return cluster->sealed || range_length(cluster->span.range) >= clusters->tunables->wsize;
}

static void enqueue(struct clusters *clusters, struct cluster *cluster)
{
    cluster->ready = is_due(clusters, cluster);
    struct cluster_queue *queue = cluster->ready ? &clusters->ready : &clusters->partial;
    TAILQ_INSERT_TAIL(queue, cluster, link);
    clusters->partial_count += !cluster->ready;
}

static void dequeue(struct clusters *clusters, struct cluster *cluster)
{
    struct cluster_queue *queue = cluster->ready ? &clusters->ready : &clusters->partial;
    TAILQ_REMOVE(queue, cluster, link);
    clusters->partial_count -= !cluster->ready;
}

static void insert(struct clusters *clusters, struct cluster *cluster)
{
    spans_insert(&clusters->by_offset, &cluster->span);
    enqueue(clusters, cluster);
}

static void discard(struct clusters *clusters, struct cluster *cluster)
{
    dequeue(clusters, cluster);
    spans_remove(&clusters->by_offset, &cluster->span);
    free(cluster);
}

/* Puts a cluster that has changed where it now belongs. */
static void refile(struct clusters *clusters, struct cluster *cluster)
{
    if (range_empty(cluster->span.range)) {
        discard(clusters, cluster);
    } else if (is_due(clusters, cluster) != cluster->ready) {
        dequeue(clusters, cluster);
        enqueue(clusters, cluster);
    }
}

static void seal(struct clusters *clusters, struct cluster *cluster, enum short_reason reason)
{
    cluster->sealed = reason;
    refile(clusters, cluster);
}

static bool can_join(const struct cluster *a, const struct cluster *b)
{
    return !a->sealed && !b->sealed && a->writer == b->writer;
}

/* Splits the cluster that surrounds `added`, if they cannot join, so that trimming frees room. */
static bool split_around(struct clusters *clusters, const struct cluster *added)
{
    struct range range = added->span.range;
    struct cluster *outer = cluster_of(spans_at(&clusters->by_offset, range.start));
    if (!outer || can_join(outer, added) || outer->span.range.start == range.start ||
        outer->span.range.end <= range.end)
        return true;
    struct cluster *tail = malloc(sizeof *tail);
    if (!tail)
        return false;
    *tail = *outer;
    outer->span.range.end = tail->span.range.start = range.end;
    insert(clusters, tail);
    refile(clusters, outer);
    return true;
}

/* Merges into `added` each neighbour that it can join, and trims the others out of its way. */
static void absorb_neighbours(struct clusters *clusters, struct cluster *added)
{
    struct range written = added->span.range;
    struct range touching = {written.start - (written.start > 0), written.end + 1};
    struct span *next = spans_first_in(&clusters->by_offset, touching);
    while (next) {
        struct cluster *other = cluster_of(next);
        struct range *range = &other->span.range;
        next = spans_next_in(next, touching);
        if (can_join(other, added)) {
            struct range *merged = &added->span.range;
            *merged = (struct range){min_u64(merged->start, range->start),
                                     max_u64(merged->end, range->end)};
            uint64_t tail_start = merged->end - range_length(*merged) % clusters->tunables->wsize;
            if (range->end > tail_start)
                added->born = min_i64(added->born, other->born);
            discard(clusters, other);
            continue;
        }
        if (range->start < written.start)
            range->end = min_u64(range->end, written.start);
        else
            range->start = min_u64(range->end, max_u64(range->start, written.end));
        refile(clusters, other);
    }
}

static struct cluster *add(struct clusters *clusters, struct range range, struct open_state *writer,
                           nanos now, enum short_reason sealed)
{
    struct cluster *added = malloc(sizeof *added);
    if (!added)
        return NULL;
    *added = (struct cluster){.span.range = range, .writer = writer, .born = now, .sealed = sealed};
    if (!split_around(clusters, added)) {
        free(added);
        return NULL;
    }
    absorb_neighbours(clusters, added);
    insert(clusters, added);
    while (clusters->partial_count > PARTIAL_MAX)
        seal(clusters, TAILQ_FIRST(&clusters->partial), SHORT_GAP);
    return added;
}

/* A write joins only if all of it fits; those smaller than wbuffer gather only up to that. */
static bool write_whole(struct clusters *clusters, struct range range, struct open_state *writer,
                        nanos now)
{
    const struct tunables *tunables = clusters->tunables;
    bool small = range_length(range) < tunables->wbuffer;
    uint64_t limit = small ? min_u64(tunables->wbuffer, tunables->wsize) : tunables->wsize;

    struct cluster *before = cluster_of(spans_before(&clusters->by_offset, range.start));
    if (before && !before->sealed && before->span.range.end == range.start) {
        uint64_t gathered = range_length(before->span.range) % tunables->wsize;
        if (gathered && gathered + range_length(range) > limit)
            seal(clusters, before, SHORT_MODE);
    }
    struct cluster *added = add(clusters, range, writer, now, SHORT_NONE);
    if (added && range_length(added->span.range) % tunables->wsize == limit)
        seal(clusters, added, SHORT_MODE);
    return added != NULL;
}

bool clusters_write(struct clusters *clusters, struct range range, struct open_state *writer,
                    nanos now)
{
    enum wcluster mode = clusters->tunables->wcluster;
    if (mode == WCLUSTER_WHOLE)
        return write_whole(clusters, range, writer, now);
    return add(clusters, range, writer, now, mode == WCLUSTER_OFF ? SHORT_MODE : SHORT_NONE);
}

bool clusters_redo(struct clusters *clusters, struct range range, struct open_state *writer,
                   nanos now, enum short_reason sealed)
{
    return add(clusters, range, writer, now, sealed);
}

bool clusters_forget(struct clusters *clusters, struct range range)
{
    struct cluster *cover = add(clusters, range, NULL, 0, SHORT_GAP);
    if (cover)
        discard(clusters, cover);
    return cover != NULL;
}

static struct cut front_of(const struct clusters *clusters, struct cluster *cluster)
{
    struct range range = cluster->span.range;
    if (range_length(range) >= clusters->tunables->wsize)
        return (struct cut){{range.start, range.start + clusters->tunables->wsize}, SHORT_NONE};
    if (cluster->sealed)
        return (struct cut){range, cluster->sealed};
    return (struct cut){range, spans_next_in(&cluster->span, WHOLE_FILE) ? SHORT_GAP : SHORT_FLUSH};
}

static struct cluster *first_free(const struct clusters *clusters,
                                  const struct cluster_queue *queue, const struct spans *in_flight,
                                  struct cut *cut)
{
    struct cluster *cluster;
    TAILQ_FOREACH(cluster, queue, link) {
        *cut = front_of(clusters, cluster);
        /* A server may apply two overlapping WRITEs in either order. */
        if (!spans_first_in(in_flight, cut->range))
            return cluster;
    }
    return NULL;
}

struct cluster *clusters_next(const struct clusters *clusters, bool flushing,
                              const struct spans *in_flight, struct cut *cut)
{
    struct cluster *cluster = first_free(clusters, &clusters->ready, in_flight, cut);
    if (!cluster && flushing)
        cluster = first_free(clusters, &clusters->partial, in_flight, cut);
    return cluster;
}

void clusters_take(struct clusters *clusters, struct cluster *cluster, struct cut cut)
{
    cluster->span.range.start = cut.range.end;
    refile(clusters, cluster);
}

void clusters_seal(struct clusters *clusters, nanos born_by, enum short_reason reason)
{
    struct cluster *cluster;
    struct cluster *next;
    TAILQ_FOREACH_SAFE(cluster, &clusters->partial, link, next)
        if (cluster->born <= born_by)
            seal(clusters, cluster, reason);
}

nanos clusters_oldest(const struct clusters *clusters)
{
    nanos oldest = INT64_MAX;
    const struct cluster *cluster;
    TAILQ_FOREACH(cluster, &clusters->partial, link)
        oldest = min_i64(oldest, cluster->born);
    return oldest;
}

void clusters_retune(struct clusters *clusters)
{
    for (struct span *span = spans_first_in(&clusters->by_offset, WHOLE_FILE); span;
         span = spans_next_in(span, WHOLE_FILE)) {
        struct cluster *cluster = cluster_of(span);
        if (clusters->tunables->wcluster == WCLUSTER_OFF && !cluster->sealed)
            cluster->sealed = SHORT_MODE;
        refile(clusters, cluster);
    }
}
