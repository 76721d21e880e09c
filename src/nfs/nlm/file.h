/* What the server has granted on one file, and where it may have something else. */
#pragma once

#include "base/hash.h"
#include "lock/table.h"
#include "nfs/nlm/service.h"

struct nlm_file {
    UT_hash_handle hh;
    struct handle handle;
    struct lock_table granted; /* By the owners of backend.h. */
    /* A LOCK may have reached a restarted server, so that finding a lock there proves nothing. */
    bool relocked;
    bool lost_any; /* In the present recovery. */

    /* The ranges of calls that went unanswered. Each is brought back to what `granted` says. */
    struct lock_table unsure;
    struct lock *repairing; /* Among them, during a pass. */
    uint64_t repaired_to;
    unsigned passes_left;
    nanos next_pass;

    struct call_queue waiting;
    struct call *serving;
    struct lock_spares spares[2]; /* For `granted` and `unsure`. */
    bool calling;
    struct nlm_call call; /* One at a time, so that the server sees them in our order. */
};

/* Null if there is none. */
struct nlm_file *nlm_file_find(struct nlm_file *files, const struct handle *handle);
/* Null if memory ran out. */
struct nlm_file *nlm_file_obtain(struct nlm_file **files, const struct handle *handle);
bool nlm_file_unused(const struct nlm_file *file);
void nlm_file_destroy(struct nlm_file **files, struct nlm_file *file);

/* Sets the memory aside for one of each of the next two. False if it ran out. */
bool nlm_file_reserve(struct nlm_file *file);
/* Takes in a LOCK or UNLOCK. */
void nlm_file_record(struct nlm_file *file, const struct call *call);
/* The server may or may not have executed the call. */
void nlm_file_doubt(struct nlm_file *file, const struct call *call);

/* Fills in `file->call`, which then holds `lock`'s state until nlm_file_end_call. */
struct call *nlm_file_begin_call(struct nlm_file *file, enum backend_op op,
                                 const struct lock *lock);
void nlm_file_end_call(struct nlm_file *file);

/* Begins the next call that an unsure range needs, or returns null if none is due. */
struct call *nlm_file_begin_repair(struct nlm_file *file, nanos now);
/* The server has answered that call. */
void nlm_file_repaired(struct nlm_file *file, nanos now);

static inline struct lock nlm_lock_of(const struct call *call)
{
    return (struct lock){.owner = call->lock.owner,
                         .range = call->lock.range,
                         .exclusive = call->lock.exclusive,
                         .state = call->state};
}
