/* The lock calls, on a connection of their own to a service that is looked for at first use. */
#pragma once

#include "nfs/server.h"
#include "nfs/stateless/client.h"

struct lock_watcher {
    void (*in_doubt)(struct lock_watcher *watcher);
};

enum locker_state { LOCKER_UNKNOWN, LOCKER_SEARCHING, LOCKER_FOUND };

struct locker {
    struct nfs_client *client;
    struct rpc_endpoint endpoint;
    struct rpc_client rpc;
    char title[300]; /* For the log. */
    /* Servers tell owners apart by host and number, and this host has other mounts. */
    uint32_t owner_offset;

    enum locker_state state;
    struct call_queue waiting; /* For the search. */
    struct timer search;
    int search_outcome;
    bool server_was_up; /* NFS has answered since the search began. */
    struct call nfs_ping;

    struct lock_watcher *watcher;
    struct timer heartbeat;
    struct nfs_call ping;
    struct call ping_call;
    bool pinging;
};

/* What procedures.c needs beside the call. */
struct nlm_call {
    struct nfs_call sent;
    struct locker *locker;
    uint32_t owner;
    const char *host;
    char owner_name[16];
};

extern const struct rpc_program nlm4_program;

void locker_init(struct locker *locker, struct nfs_client *client, const struct nfs_server *server);
void locker_submit(struct locker *locker, struct call *call);
void locker_watch(struct locker *locker, struct lock_watcher *watcher);
/* A connection to the server was lost. */
void locker_doubt(struct locker *locker);
void locker_close(struct locker *locker);
