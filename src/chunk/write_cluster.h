/*
 * The dirty ranges of one file, exact to the byte, and when each goes out.
 *
 *   state    queue       leaves when
 *   partial  `partial`   it reaches wsize, is sealed, or the file is flushed
 *   full     `ready`     WRITEs of wsize have been cut off its front; a remainder is partial again
 *   sealed   `ready`     all of it is sent; nothing joins it any more
 */
#pragma once

#include "chunk/read_cut.h"

struct open_state;

struct cluster {
    struct span span;
    TAILQ_ENTRY(cluster) link;
    struct open_state *writer; /* Compared by address: one WRITE carries one user's bytes. */
    nanos born;                /* Of the oldest byte that no full WRITE will take. */
    enum short_reason sealed;  /* Why its last WRITE may be short; SHORT_NONE if unsealed. */
    bool ready;
};

TAILQ_HEAD(cluster_queue, cluster);

struct clusters {
    const struct tunables *tunables;
    struct spans by_offset;
    struct cluster_queue ready;
    struct cluster_queue partial; /* Least recently written first. */
    size_t partial_count;
};

void clusters_init(struct clusters *clusters, const struct tunables *tunables);

/* An application's write, gathered as wcluster says. False, and no change, if memory ran out. */
bool clusters_write(struct clusters *clusters, struct range range, struct open_state *writer,
                    nanos now);
/* Bytes that must be sent again. With a reason they go at once and on their own. */
bool clusters_redo(struct clusters *clusters, struct range range, struct open_state *writer,
                   nanos now, enum short_reason sealed);

/* Bytes that are not to be sent after all. */
bool clusters_forget(struct clusters *clusters, struct range range);

/* The next WRITE that overlaps nothing in `in_flight`: its cluster, or null if none is due. */
struct cluster *clusters_next(const struct clusters *clusters, bool flushing,
                              const struct spans *in_flight, struct cut *cut);
/* Takes the cut that clusters_next gave off its cluster. */
void clusters_take(struct clusters *clusters, struct cluster *cluster, struct cut cut);

/* Seals the partial clusters born at or before `born_by`. */
void clusters_seal(struct clusters *clusters, nanos born_by, enum short_reason reason);
/* When the oldest partial cluster was born, or INT64_MAX. */
nanos clusters_oldest(const struct clusters *clusters);
/* After wsize or wcluster has changed. */
void clusters_retune(struct clusters *clusters);
