/* The record of what the server has granted, and keeping it true across a restart. */
#pragma once

#include "lock/table.h"
#include "nfs/nlm/service.h"

struct nlm_recovery {
    struct locker *locker;
    struct timers *timers;
    struct backend_events *events;
    struct lock_watcher watcher;
    LIST_HEAD(, nlm_file) files;
    struct call_queue held_back;
    unsigned in_flight;
    bool no_service;
    bool recovering;
    bool doubted_again;

    struct nlm_file *file; /* These two are being reclaimed. */
    struct lock *lock;
    struct call call;
    bool unopposed; /* The server knows of no other owner in the lock's range. */
};

void nlm_recovery_init(struct nlm_recovery *recovery, struct locker *locker, struct timers *timers);
void nlm_recovery_submit(struct nlm_recovery *recovery, struct call *call);
