/* The lock calls, on a channel of their own to a service that is looked for at first use. */
#pragma once

#include "nfs/stateless/client.h"
#include "rpc/endpoint.h"

enum locker_state { LOCKER_UNKNOWN, LOCKER_SEARCHING, LOCKER_FOUND };

struct locker {
    struct client *client;
    struct server_route route;
    struct channel channel;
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
    struct request ping;
    struct call ping_call;
    bool pinging;
};

/* What nlm.c needs beside the call. */
struct lock_job {
    struct request request;
    struct locker *locker;
    uint32_t owner;
    const char *host;
    char owner_name[16];
};

extern const struct program nlm4_program;

void locker_init(struct locker *locker, struct client *client, const struct server *server);
void locker_submit(struct locker *locker, struct call *call);
void locker_watch(struct locker *locker, struct lock_watcher *watcher);
/* A connection to the server was lost. */
void locker_doubt(struct locker *locker);
void locker_close(struct locker *locker);
