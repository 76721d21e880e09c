/* The real client and retry layer on a fake clock, over links that the test answers by hand. */
#pragma once

#include <stdlib.h>

#include "nfs/stateless/client.h"

enum { TRANSMISSIONS_MAX = 4096 };

struct transmission {
    struct request *request;
    struct lane *lane;
    uint32_t xid;
    enum proc proc;
    nanos at;
};

static struct timers timers;
static struct stats stats;
static struct client client;
static struct route route;
static struct transmission wire[TRANSMISSIONS_MAX];
static size_t wire_count;
static unsigned dials, doubtful_dials;
static int dial_fault; /* What dialling ends in. */

static const struct cred user = {.uid = 1000, .gid = 1000};
static const struct handle some_handle = {4, "some"};

static int record(struct link *link, struct request *request)
{
    assert_true(wire_count < TRANSMISSIONS_MAX);
    wire[wire_count++] =
        (struct transmission){request, link->lane, request->xid, request->proc, timers.fake_now};
    return 0;
}

static void flush_nothing(struct link *link)
{
    (void)link;
}

static void free_link(struct link *link)
{
    free(link);
}

static struct link *dial(struct route *base, struct lane *lane, bool doubtful)
{
    (void)base;
    dials++;
    doubtful_dials += doubtful;
    if (dial_fault) {
        lane_failed(lane, dial_fault);
        return NULL;
    }
    struct link *link = malloc(sizeof *link);
    *link = (struct link){.lane = lane, .send = record, .flush = flush_nothing, .close = free_link};
    lane_opened(lane);
    return link;
}

static inline void start_version(unsigned version, bool datagrams, struct channel_policy policy)
{
    timers = (struct timers){.fake = true, .fake_now = 1000 * SECOND};
    stats_init(&stats, timers.fake_now);
    wire_count = dials = doubtful_dials = 0;
    dial_fault = 0;
    route = (struct route){.dial = dial, .datagrams = datagrams};
    policy.server = "fake";
    policy.timeo = policy.timeo ? policy.timeo : SECOND;
    policy.retrans = 2;
    policy.lanes = policy.lanes ? policy.lanes : 1;
    client_init(&client, version, &policy, &route, &timers, &stats);
}

static inline void start_tcp(enum nfs_recovery recovery)
{
    start_version(3, false, (struct channel_policy){.recovery = recovery});
}

static inline void pass(nanos duration)
{
    timers_advance(&timers, timers.fake_now + duration);
}

static inline int stop(void **state)
{
    (void)state;
    channel_abort(&client.channel);
    pass(0);
    client_close(&client);
    return stats.now.rpcs_in_flight != 0 || timers_next_due(&timers) != NEVER;
}

static void mark_finished(struct call *call)
{
    call->done = NULL;
}

/* Calls are static in the tests, as `stop` finishes those that are left. */
static inline void submit(struct call *call, enum proc proc)
{
    call->cred = &user;
    call->handle = &some_handle;
    call->done = mark_finished;
    client_submit_as(&client, call, proc);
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
    lane_replied(sent->lane, sent->request, outcome);
    pass(0);
}

static inline void cut(int fault)
{
    lane_failed(last()->lane, fault);
    pass(0);
}

#define TEST(name) cmocka_unit_test_teardown(name, stop)
