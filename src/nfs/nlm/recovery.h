/* Finding out whether the server still has our locks, and reclaiming them if it has restarted. */
#pragma once

#include "nfs/nlm/file.h"

/* Why a restart is suspected. */
enum nlm_sign { NLM_NFS_LINK_LOST = 1, NLM_LOCK_LINK_LOST = 2, NLM_ODD_ANSWER = 4 };

/* NFS's write verifier, which changes when the server restarts. */
struct nlm_verifier {
    bool asked;
    bool known; /* Not on NFSv2, nor for one who may not write. */
    uint64_t value;
};

struct nlm_recovery {
    /* The server was silent for a soft timeout, which began at `since`. The recovery goes on. */
    void (*timed_out)(struct nlm_recovery *recovery, nanos since);
    void (*ended)(struct nlm_recovery *recovery);
    struct nlm_service *service;
    struct nlm_file **files;
    struct backend_events *events;

    struct nlm_verifier verifier; /* From before each lock was granted or last checked. */
    bool in_grace;                /* Our locks have been reclaimed in the present grace period. */
    bool names_holders;           /* TEST has named one of our owners. */
    bool hides_shared;            /* TEST has overlooked a shared lock. */

    unsigned signs; /* enum nlm_sign. Not 0 from the first until the recovery ends. */
    bool announced; /* Between the events for its beginning and its end. */
    bool stalled;   /* It has timed out, so the layers above no longer hold I/O back. */
    bool adopting;  /* The locks are local ones, which the server has yet to hear of. */
    bool restarted;
    bool running;
    bool start_over;
    struct timer pause;
    struct nlm_verifier present;
    struct nlm_file *file;
    struct lock *lock;
    bool as_stranger;
    void (*next)(struct nlm_recovery *recovery, int error);
};

/* Pauses I/O under locks. No call may begin on any file until `ended`. */
void nlm_recovery_suspect(struct nlm_recovery *recovery, enum nlm_sign sign);
/* After that, once no file has a call in flight. It may end at once. */
void nlm_recovery_run(struct nlm_recovery *recovery);

/* What a COMMIT says. */
struct nlm_verifier nlm_verifier_of(const struct nlm_call *nlm);
/* Begins a call that asks whether `lock` is still there, and changes nothing. */
struct call *nlm_begin_check(struct nlm_file *file, const struct lock *lock);
/* Whether its answer calls for a recovery. */
bool nlm_check_failed(struct nlm_recovery *recovery, const struct nlm_file *file,
                      const struct lock *lock);
