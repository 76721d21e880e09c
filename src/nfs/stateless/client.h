/* Turns each call of backend.h, locks apart, into the RPCs that the protocol version needs. */
#pragma once

#include "nfs/evidence.h"
#include "nfs/nfs.h"

struct nfs_client {
    struct rpc_client rpc;
    struct stats *stats;
    unsigned version;
    int timeout_error;           /* What a soft timeout gives: EIO, or ETIMEDOUT for softerr. */
    struct server_limits limits; /* As FSINFO and PATHCONF have stated them. */
    uint64_t next_verifier;
    bool no_readdirplus;
    struct evidence evidence;
    struct stateless_open *opens; /* By handle and credentials. */
    struct call_queue unsent;     /* Finished without an RPC, and waiting for the loop. */
    struct timer unsent_timer;
};

void nfs_client_init(struct nfs_client *client, unsigned version,
                     const struct rpc_retry_policy *policy, struct rpc_dialer *dialer,
                     struct timers *timers, struct stats *stats);
void nfs_client_submit(struct nfs_client *client, struct call *call);
/* For the procedures that are no operation of the backend. */
void nfs_client_submit_as(struct nfs_client *client, struct call *call, enum proc proc);
void nfs_client_close(struct nfs_client *client);
/* Finishes a call from the loop, without the server. */
void nfs_client_finish_unsent(struct nfs_client *client, struct call *call, int error);
/* What an application is told of an RPC's outcome. */
int nfs_client_errno(const struct nfs_client *client, int outcome);
