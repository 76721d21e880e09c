/* The lock calls of backend.h, by the Network Lock Manager protocol. */
#pragma once

#include "nfs/nlm/recovery.h"

struct nlm_client {
    struct nlm_service service;
    struct nlm_recovery recovery;
    struct nlm_file *files; /* Those with locks, calls or unsure ranges, by handle. */
    unsigned in_flight;     /* Calls but the recovery's. */
    struct call_queue held_io;
    struct timer wake;
    struct timer heartbeat;
    nanos next_check;
};

void nlm_client_init(struct nlm_client *client, struct nfs_client *nfs,
                     const struct nfs_server *server);
/* Takes a lock call, or I/O that must wait for a recovery. False for any other call. */
bool nlm_client_take(struct nlm_client *client, struct call *call);
/* A connection to the server's NFS service was lost. */
void nlm_client_nfs_interrupted(struct nlm_client *client);
bool nlm_client_quiet(const struct nlm_client *client);
/* Before the NFS client is closed. */
void nlm_client_close(struct nlm_client *client);
