/* The server's lock service: looking for it, and calls to it on a connection of their own. */
#pragma once

#include "nfs/server.h"
#include "nfs/stateless/client.h"

/* NLM_FOUND is for good: a service that then goes away is in an outage. */
enum nlm_presence { NLM_UNKNOWN, NLM_ABSENT, NLM_FOUND };

struct nlm_service {
    /* From the loop: calls need wait no longer. An error leaves the presence unknown. */
    void (*searched)(struct nlm_service *service, int error);
    void (*interrupted)(struct nlm_service *service); /* Its connection was lost. */

    struct nfs_client *nfs;
    const struct nfs_server *server;
    struct timers *timers;
    struct rpc_endpoint endpoint;
    struct rpc_client rpc;
    char title[300]; /* For the log. */
    /* Servers tell owners apart by host and number, and this host has other mounts. */
    uint32_t owner_offset;
    int32_t host_state; /* This machine's NSM state. */

    enum nlm_presence presence;
    bool searching;
    int outcome; /* Of the search's last NULL call. */
    nanos search_began;
    nanos give_up_at; /* 0 until NFS has answered during the search. */
    nanos next_search;
    struct timer step;
    struct timer wait_limit;
    struct nfs_call ping;
    struct call ping_call;
};

struct nlm_call {
    struct call call; /* A lock call or a COMMIT. Its sender sets this and `reclaim`. */
    bool reclaim;

    struct nlm_service *service;
    void (*done)(struct call *call);
    struct nfs_call sent;
    uint32_t svid;
    char owner_name[16];
};

extern const struct rpc_program nlm4_program;

/* Leaves the two callbacks to the caller. */
void nlm_service_init(struct nlm_service *service, struct nfs_client *nfs,
                      const struct nfs_server *server);
/* Searches for a service not yet found, if that is due. True if calls should wait for `searched`.
 */
bool nlm_service_search(struct nlm_service *service);
/* Once it is found. A soft timeout is always ETIMEDOUT here. */
void nlm_service_send(struct nlm_service *service, struct nlm_call *nlm);
void nlm_service_close(struct nlm_service *service);
