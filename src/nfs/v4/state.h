/*
 * What the server has granted: opens and locks.
 *
 * Each record is an owner of its own to the server. So the CLOSE of one can never meet the OPEN of
 * its successor, and no call has to wait for another on account of a stateid.
 */
#pragma once

#include "lock/table.h"
#include "nfs/open_key.h"
#include "nfs/v4/wire/operations.h"

struct open4 {
    struct open_state state;
    struct client4 *client;
    uint64_t number;
    /* As enum share_access. I/O for which the server has granted none uses the anonymous stateid.
     */
    unsigned access;
    unsigned lost_access; /* The server has forgotten it. I/O waits for an attempt to regain it. */
    struct stateid stateid;
    struct stateid superseded; /* An earlier one that is still to be freed. */
    LIST_HEAD(, locker4) lockers;
    unsigned transfers; /* READs and WRITEs that have a slot. */
    bool reopening;
    bool suspect; /* Its stateid is to be tested. */
    bool queued;  /* For the recovery, which then holds it. */
    TAILQ_ENTRY(open4) recovery_link;
    LIST_ENTRY(open4) link;
    bool hashed;
    UT_hash_handle hh;
    struct open_key key;
};

/* One lock owner on one file. It lives while it has a lock or a job. */
struct locker4 {
    struct open4 *open; /* Held. The one that it first locked through. */
    LIST_ENTRY(locker4) link;
    uint64_t number;
    struct stateid stateid;      /* Anonymous until the server has given one. */
    struct lock_table granted;   /* Those marked `lost` are yet to be reclaimed. */
    TAILQ_HEAD(, lock_job) jobs; /* The first is under way. */
    bool suspect;
    bool in_recovery; /* A call of the recovery is about it. */
    UT_hash_handle hh;
    struct locker_key {
        uint32_t owner;
        struct handle handle;
    } key;
};

static inline struct open4 *open4_of(struct open_state *state)
{
    return state ? CONTAINER_OF(state, struct open4, state) : NULL;
}
