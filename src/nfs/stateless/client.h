/* Turns each call of backend.h, locks apart, into the RPCs that the protocol version needs. */
#pragma once

#include "rpc/client.h"

/* A reading of the server's clock, from a ctime that it reported. */
struct clock_sample {
    nanos server;
    nanos local;
};

struct client {
    struct channel channel;
    unsigned version;
    uint64_t next_verifier;
    bool no_readdirplus;
    struct clock_sample clock;
    struct {
        uint32_t asked;
        uint32_t got;
    } squash; /* The last uid whose creation the server gave to another owner. */
    struct stateless_open *opens; /* By handle and credentials. */
    struct call_queue unsent;     /* Finished without an RPC, and waiting for the loop. */
    struct timer unsent_timer;
};

void client_init(struct client *client, unsigned version, const struct channel_policy *policy,
                 struct route *route, struct timers *timers, struct stats *stats);
void client_submit(struct client *client, struct call *call);
/* For the procedures that are no operation of the backend. */
void client_submit_as(struct client *client, struct call *call, enum proc proc);
void client_close(struct client *client);
/* Finishes a call from the loop, without the server. */
void client_finish_unsent(struct client *client, struct call *call, int error);
/* What an application is told of a request's outcome. */
int client_errno(const struct client *client, int outcome);
