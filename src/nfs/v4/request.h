/*
 * A piece of work for the server, as one COMPOUND after another. Each is built when it gets a slot,
 * and built anew if the server asks for it later or has lost the session or a stateid.
 */
#pragma once

#include "nfs/v4/session.h"
#include "nfs/v4/state.h"

struct request4;
/* Adds the steps that follow SEQUENCE. Returns 0, EAGAIN to wait for rpc_client_wake, or else the
 * outcome of a call that is not to be sent: an errno value or RPC_WITHDRAWN. */
typedef int request_builder(struct request4 *request);
typedef void request_step(struct request4 *request, int outcome);

struct request4 {
    struct compound compound;
    struct client4 *client;
    struct call *call;  /* The caller's, or null for the backend's own work. */
    struct call extra;  /* For a COMPOUND that is not the caller's call. */
    struct open4 *open; /* Held, or null. */

    /* For whoever makes the request to set. */
    bool persistent;         /* A soft timeout does not end it, */
    request_step *timed_out; /* but is reported here, if anywhere. */
    bool sessionless;
    bool busy_in_grace;    /* The grace period gives EBUSY instead of a wait. */
    bool chore;            /* An unmount waits a while for it. */
    struct range touched;  /* If a lock on these bytes of the caller's file is lost, it fails. */
    bool modifies;         /* Those bytes. */
    request_step *finally; /* Takes the outcome of request_complete in place of the caller. */

    /* What the COMPOUNDs so far have shown. */
    bool in_doubt;    /* One may have run without our hearing of it, and was then sent anew. */
    nanos not_before; /* No change made by it bears an earlier time on the server. */
    uint64_t epoch;   /* The client's, when the latest was built. */
    int error;        /* Stands while further COMPOUNDs look into it. */
    unsigned attempts;

    /* For the steps. */
    /* Optional, from the builder: takes in what succeeded before a DELAY, as all is run anew. */
    void (*delayed)(struct request4 *request);
    struct stateid stateid;
    struct directory_change changes[2];
    struct attr_places places;
    struct open_arguments opening;
    struct lock_arguments locking;
    struct setattr4 setattr;
    uint32_t listing_bytes;

    /* request.c's own. */
    request_builder *build;
    request_step *then;
    TAILQ_ENTRY(request4) link;
    bool sent;
    int outcome;
    bool lock_lost;
    bool has_slot;
    bool relies_on_state;
    unsigned stateid_errors;
    unsigned misorders;
    nanos refused_at; /* When it first found no slot, or NEVER. */
    struct sequence4 sequence;
};

static inline struct request4 *request_of(const struct rpc_call *rpc)
{
    return CONTAINER_OF(compound_of(rpc), struct request4, compound);
}

/* The call whose arguments and results the present COMPOUND has. */
static inline struct call *request_subject(const struct request4 *request)
{
    return request->compound.nfs.call;
}

/* `size` is that of a struct that starts with the request. Null if memory ran out, and then `call`,
 * if there is one, fails. The request holds the call's state. */
void *request_create(struct client4 *client, struct call *call, size_t size);
void request_free(struct request4 *request);
/* Tells the caller, and frees the request. */
void request_finish(struct request4 *request, int outcome);
/* Finishes a call from the loop, without the server. */
void finish_unsent(struct client4 *client, struct call *call, int error);

/* Sends a COMPOUND about `subject`, which the statistics count as `proc`. */
void request_send(struct request4 *request, struct call *subject, enum proc proc,
                  request_builder *build, request_step *then);
/* Clears `extra` for a COMPOUND on `handle`, in the name of the caller, the open or the mount. */
struct call *request_prepare(struct request4 *request, enum backend_op op,
                             const struct handle *handle);
/* Goes on once the questions in `compound.unmapped` are answered. */
void request_await_owners(struct request4 *request, request_step *then, int outcome);
/* Ends a request that the RPC client has forgotten. */
void request_cancel(struct request4 *request);

/* For builders. */

static inline void add_step(struct request4 *request, const struct operation4 *operation,
                            const void *data)
{
    compound_add(&request->compound, operation, data);
}

static inline void add_optional_step(struct request4 *request, const struct operation4 *operation,
                                     const void *data)
{
    compound_add_optional(&request->compound, operation, data);
}

/* The stateid for `access` to the bytes in `touched`. 0, or EAGAIN while the open is being
 * regained.
 */
int request_io_stateid(struct request4 *request, struct open4 *open, unsigned access,
                       struct stateid *stateid);
/* The COMPOUND uses a stateid of `request->open` or its lockers, which an error puts in doubt. */
void request_rely_on_state(struct request4 *request);

/* The RPC client's `admit`. */
int request_admit(struct rpc_call *rpc);
