/* The backend for NFSv4.1 and 4.2. It makes its session by itself, at the start and after a loss.
 */
#pragma once

#include "backend/backend.h"
#include "nfs/evidence.h"
#include "nfs/v4/request.h"

enum recovery_need {
    NEED_SESSION = 1 << 0,
    NEED_RECLAIM = 1 << 1, /* The server has lost all opens and locks. */
    NEED_TESTS = 1 << 2,   /* It may have revoked some. */
};

/* Only recovery.c drives it. While it is active, no other call gets a slot. */
struct recovery4 {
    unsigned needs; /* enum recovery_need */
    bool active;
    bool calling;
    bool reclaiming;   /* RECLAIM_COMPLETE is yet to be sent. */
    bool session_left; /* The server may still have the session that we gave up. */
    int failure;       /* Of the latest round, as an RPC's outcome. */
    unsigned failures; /* In a row. */
    nanos pause;
    nanos not_before;
    nanos flags_ignored_until;
    TAILQ_HEAD(, open4) opens; /* Still to be seen to. */
    struct locker4 *locker;
    struct timer timer;
    struct request4 request;
    struct exchange_id exchange;
    struct create_session create;
    struct stateid_test test;
    struct limits4 limits;
};

struct client4 {
    struct backend backend; /* Its `destroy` is for whoever has allocated this to set. */
    struct rpc_client rpc;
    struct stats *stats;
    struct backend_events *events;
    struct cred cred;  /* For the calls that are no user's. */
    int timeout_error; /* What a soft timeout gives: EIO, or ETIMEDOUT for softerr. */
    uint32_t minor_version;
    bool may_lower_version; /* Until the first session. */

    char name[128];
    uint64_t verifier;
    uint64_t id;
    uint32_t create_sequence; /* For the next CREATE_SESSION. */
    uint64_t epoch;           /* Counts the times that the server knew nothing of us. */
    struct session session;
    nanos slot_wait_counted; /* Up to then. */
    struct recovery4 recovery;

    nanos lease;
    nanos renewed_at;
    struct timer lease_timer;
    struct request4 renewal;

    TAILQ_HEAD(, request4) requests; /* Those that are sent and not over. */
    struct call_queue unsent;        /* Finished without an RPC, and waiting for the loop. */
    struct timer unsent_timer;
    bool gave_up; /* An abort has cut work short. */

    LIST_HEAD(, open4) all_opens;
    struct open4 *opens;     /* By credentials and handle. */
    struct locker4 *lockers; /* By owner and handle. */
    uint64_t last_owner;
    uint64_t next_verifier;

    struct owners owners;
    bool wants_owner_names; /* The server has refused a number. */
    struct evidence evidence;
    struct referral referral; /* The latest. */
};

struct client4_options {
    const char *host_name; /* Ours. */
    struct cred cred;
    uint32_t minor_version; /* 0 for the highest that the server has. */
};

/* Begins to make a session. Calls may be submitted at once. */
void client4_init(struct client4 *client, const struct client4_options *options,
                  const struct rpc_retry_policy *policy, struct rpc_dialer *dialer,
                  struct timers *timers, struct stats *stats);
/* Drops its own unfinished work, and tells the server nothing. */
void client4_close(struct client4 *client);

/* As a LOOKUP of the server's root. The call needs no handle and no name. */
void client4_find_root(struct client4 *client, struct call *call);
/* Of the filesystem that `call->handle` is on. */
void client4_ask_limits(struct client4 *client, struct call *call, struct limits4 *limits);

static inline nanos client4_now(const struct client4 *client)
{
    return timers_now(client->rpc.timers);
}

/* Has the recovery look again, from the loop. */
static inline void recovery_ask(struct client4 *client, unsigned needs)
{
    client->recovery.needs |= needs;
    client->recovery.active = true;
    timer_defer(client->rpc.timers, &client->recovery.timer);
}
