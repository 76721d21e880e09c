/* An RPC of NFS or NLM, whose procedure is an enum proc, and its statistics. */
#pragma once

#include "backend/call.h"
#include "rpc/client.h"
#include "settings/live.h"
#include "stats/counters.h"

struct nfs_call {
    struct rpc_call rpc;
    struct call *call;            /* The arguments and results. */
    uint64_t create_verifier;     /* A CREATE without one is GUARDED. */
    struct server_limits *limits; /* The results of FSINFO and PATHCONF. */
    bool unawaited;               /* The backend makes it for itself, so it is not timed. */
    bool timed;                   /* Here, and not by the model. */
};

static inline struct nfs_call *nfs_call_of(const struct rpc_call *rpc)
{
    return CONTAINER_OF(rpc, struct nfs_call, rpc);
}

static inline struct call *call_of(const struct rpc_call *rpc)
{
    return nfs_call_of(rpc)->call;
}

/* Whether it changes nothing on the server. */
bool proc_only_asks(enum proc proc);

/* What an application is told of an RPC's outcome. */
int nfs_errno(int outcome, int timeout_error);
/* The same for the end of a call of the backend, some of which can wait for a ticket. */
int nfs_call_errno(const struct call *call, int outcome, int timeout_error);

/*
 * For a fault that the server may have met in resolving a handle: RPC_LATER at first, then `error`.
 * While ext4 gives a removed file's inode to a new one, it refuses the old handle with ENOMEM, and
 * nfs-ganesha passes that on as a fault. A moment later it says that the handle is stale.
 */
int nfs_handle_fault(const struct rpc_call *rpc, int error);

void nfs_call_init(struct nfs_call *nfs, struct call *call, enum proc proc,
                   void (*done)(struct rpc_call *rpc, int outcome));
/* Tells the caller of a READ or WRITE when it went out, and how often it was lost. */
void nfs_call_report_transmissions(const struct rpc_call *rpc);
/* Lets the caller of a READ or WRITE see its losses, and take it back. */
void nfs_call_follow_losses(struct nfs_call *nfs);

/* Counts in `stats` what a client does, all of whose calls are a struct nfs_call. */
void nfs_count_calls(struct rpc_client *client, struct stats *stats);
/* The same for a side protocol, whose outages are not the server's. */
void nfs_count_side_calls(struct rpc_client *client, struct stats *stats);
