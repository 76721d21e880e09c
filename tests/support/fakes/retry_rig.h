/* The real client and retry layer on a fake clock, over links that the test answers by hand. */
#pragma once

#include <stdlib.h>

#include "nfs/stateless/client.h"

enum { TRANSMISSIONS_MAX = 4096 };

struct transmission {
    struct rpc_call *rpc;
    struct rpc_connection *connection;
    uint32_t xid;
    enum proc proc;
    nanos at;
};

static struct timers timers;
static struct stats stats;
static struct nfs_client client;
static struct rpc_dialer dialer;
static struct transmission wire[TRANSMISSIONS_MAX];
static size_t wire_count;
static unsigned dials, doubtful_dials;
static int dial_fault; /* What dialling ends in. */

static const struct cred user = {.uid = 1000, .gid = 1000};
static const struct handle some_handle = {4, "some"};

static int record(struct rpc_transport *link, struct rpc_call *rpc)
{
    assert_true(wire_count < TRANSMISSIONS_MAX);
    wire[wire_count++] =
        (struct transmission){rpc, link->connection, rpc->xid, rpc->procedure, timers.fake_now};
    return 0;
}

static void flush_nothing(struct rpc_transport *link)
{
    (void)link;
}

static void free_link(struct rpc_transport *link)
{
    free(link);
}

static struct rpc_transport *dial(struct rpc_dialer *base, struct rpc_connection *connection,
                                  bool doubtful)
{
    (void)base;
    dials++;
    doubtful_dials += doubtful;
    if (dial_fault) {
        rpc_connection_failed(connection, dial_fault);
        return NULL;
    }
    struct rpc_transport *link = malloc(sizeof *link);
    *link = (struct rpc_transport){
        .connection = connection, .send = record, .flush = flush_nothing, .close = free_link};
    rpc_connection_opened(connection);
    return link;
}

static inline void start_version(unsigned version, bool datagrams, struct rpc_retry_policy policy)
{
    timers = (struct timers){.fake = true, .fake_now = 1000 * SECOND};
    stats_init(&stats, timers.fake_now);
    wire_count = dials = doubtful_dials = 0;
    dial_fault = 0;
    dialer = (struct rpc_dialer){.dial = dial, .datagrams = datagrams};
    policy.server = "fake";
    policy.timeo = policy.timeo ? policy.timeo : SECOND;
    policy.retrans = 2;
    policy.connections = policy.connections ? policy.connections : 1;
    nfs_client_init(&client, version, &policy, &dialer, &timers, &stats);
}

static inline void start_tcp(enum nfs_recovery recovery)
{
    start_version(3, false, (struct rpc_retry_policy){.soft = recovery != NFS_HARD});
    if (recovery == NFS_SOFTERR)
        client.timeout_error = ETIMEDOUT;
}

static inline void pass(nanos duration)
{
    timers_advance(&timers, timers.fake_now + duration);
}

static inline int stop(void **state)
{
    (void)state;
    rpc_client_abort(&client.rpc);
    pass(0);
    nfs_client_close(&client);
    return stats.now.rpcs_in_flight != 0 || timers_next_due(&timers) != NEVER;
}

static void mark_finished(struct call *call)
{
    call->done = NULL;
}

/* Calls are static in the tests, as `stop` finishes those that are left. */
static inline void submit(struct call *call, enum proc proc)
{
    static struct pieces no_pieces;
    if (proc == PROC_WRITE)
        call->io.pieces = &no_pieces;
    call->cred = &user;
    call->handle = &some_handle;
    call->done = mark_finished;
    nfs_client_submit_as(&client, call, proc);
    pass(0);
}

static inline bool finished(const struct call *call)
{
    return !call->done;
}

static inline struct transmission *last(void)
{
    return &wire[wire_count - 1];
}

static inline void answer(const struct transmission *sent, int outcome)
{
    rpc_connection_replied(sent->connection, sent->rpc, outcome);
    pass(0);
}

static inline void cut(int fault)
{
    rpc_connection_failed(last()->connection, fault);
    pass(0);
}

#define TEST(name) cmocka_unit_test_teardown(name, stop)
