#include "nfs/call.h"

_Static_assert((int)PROC_NULL == RPC_NULL, "NULL has one number");

enum { HANDLE_FAULT_RETRIES = 2 };

bool proc_only_asks(enum proc proc)
{
    switch (proc) {
    case PROC_NULL:
    case PROC_FSSTAT:
    case PROC_FSINFO:
    case PROC_PATHCONF:
    case PROC_TESTLOCK:
    case PROC_SEQUENCE:
    case PROC_SEEK:
    case PROC_GETXATTR:
    case PROC_LISTXATTRS:
        return true;
    default:
        return proc != PROC_WRITE && proc_timer_class(proc) != RETRANSMIT_UNTIMED;
    }
}

int nfs_errno(int outcome, int timeout_error)
{
    switch (outcome) {
    case ETIMEDOUT:
        return timeout_error;
    case RPC_DENIED:
    case RPC_NO_TICKET:
        return EACCES;
    default:
        return outcome >= RPC_MALFORMED ? EIO : outcome;
    }
}

int nfs_call_errno(const struct call *call, int outcome, int timeout_error)
{
    bool can_wait = call->op == OP_WRITE || call->op == OP_COMMIT;
    return outcome == RPC_NO_TICKET && can_wait ? EKEYEXPIRED : nfs_errno(outcome, timeout_error);
}

int nfs_handle_fault(const struct rpc_call *rpc, int error)
{
    bool retry = rpc->postponements < HANDLE_FAULT_RETRIES && !rpc->client->policy.impatient;
    return retry ? RPC_LATER : error;
}

void nfs_call_init(struct nfs_call *nfs, struct call *call, enum proc proc,
                   void (*done)(struct rpc_call *rpc, int outcome))
{
    *nfs = (struct nfs_call){
        .rpc =
            {
                .procedure = proc,
                .cred = call->cred,
                .payload = proc == PROC_WRITE ? call->io.pieces : NULL,
                .receive = proc == PROC_READ ? call->io.into : (struct buffer_place){0},
                .length = proc == PROC_READ || proc == PROC_WRITE ? call->io.length : 0,
                .changes = !proc_only_asks(proc),
                .releases = proc == PROC_CLOSE || proc == PROC_UNLOCK,
                .timer_class = proc_timer_class(proc),
                .done = done,
            },
        .call = call,
    };
}

void nfs_call_report_transmissions(const struct rpc_call *rpc)
{
    if (!rpc->length)
        return;
    struct io *io = &call_of(rpc)->io;
    io->losses = rpc->losses;
    io->sent_at = rpc->first_sent_at;
}

static bool worth_sending(struct rpc_call *rpc)
{
    struct call *call = call_of(rpc);
    nfs_call_report_transmissions(rpc);
    return call->io.worth_sending(call);
}

void nfs_call_follow_losses(struct nfs_call *nfs)
{
    if (nfs->rpc.length && nfs->call->io.worth_sending)
        nfs->rpc.worth_sending = worth_sending;
}

static struct stats *stats_of(const struct rpc_client *client)
{
    return client->hook_context;
}

/* A bare SEQUENCE only keeps the session in order, and outlasts every timeout. */
static bool is_work(const struct rpc_call *rpc)
{
    return rpc->procedure != PROC_SEQUENCE;
}

static void submitted(const struct rpc_call *rpc)
{
    struct stats *stats = stats_of(rpc->client);
    stats->now.rpcs_in_flight += is_work(rpc);
    nfs_call_of(rpc)->timed = !stats->now.model_on && !nfs_call_of(rpc)->unawaited;
    if (nfs_call_of(rpc)->timed)
        timing_call_began(&stats->timing, rpc->submitted);
}

static void sent(const struct rpc_call *rpc)
{
    struct stats *stats = stats_of(rpc->client);
    if (!rpc->transmissions) {
        stats_rpc_sent(stats, rpc->procedure, rpc->length, rpc->sent_at - rpc->submitted);
        return;
    }
    stats->count.procs[rpc->procedure].retrans++;
    if (!rpc->postponements)
        timing_call_resent(&stats->timing, timers_now(rpc->client->timers));
}

static void timed_out(const struct rpc_call *rpc)
{
    stats_of(rpc->client)->count.procs[rpc->procedure].timeouts++;
}

/* A CREATE that finds the name taken has failed, unless it goes on to open the file. */
static bool is_negative_answer(const struct rpc_call *rpc, int outcome)
{
    const struct call *call = call_of(rpc);
    return outcome && outcome == proc_negative_answer(rpc->procedure) &&
           (rpc->procedure != PROC_CREATE || (call->op == OP_CREATE && !call->open.exclusive));
}

static void end_timing(const struct rpc_call *rpc, int outcome, nanos now)
{
    struct timed_call timed = call_timed(call_of(rpc), rpc->procedure, !outcome);
    timed.submitted = rpc->submitted;
    timed.sent = rpc->transmissions ? rpc->sent_at : now;
    timed.clean = rpc->transmissions == 1 && (!outcome || is_negative_answer(rpc, outcome));
    timed.put_off = rpc->postponements > 0;
    timing_call_ended(&stats_of(rpc->client)->timing, &timed, now);
}

static void finished(const struct rpc_call *rpc, int outcome)
{
    struct stats *stats = stats_of(rpc->client);
    struct proc_stats *counts = &stats->count.procs[rpc->procedure];
    nanos now = timers_now(rpc->client->timers);
    stats->now.rpcs_in_flight -= is_work(rpc);
    if (is_negative_answer(rpc, outcome))
        counts->negative++;
    else if (outcome)
        counts->errors += !rpc->withdrawn && outcome != RPC_WITHDRAWN;
    else if (rpc->length)
        counts->bytes += call_of(rpc)->io.count;
    if (rpc->transmissions && !call_of(rpc)->modelled)
        stats_rpc_latency(stats, rpc->procedure, now - rpc->submitted);
    if (nfs_call_of(rpc)->timed)
        end_timing(rpc, outcome, now);
}

static void side_event(const struct rpc_client *client, enum rpc_event event)
{
    struct stats *stats = stats_of(client);
    stats->count.connects += event == RPC_EVENT_CONNECTED;
    stats->count.bad_replies += event == RPC_EVENT_BAD_REPLY;
    stats->count.stray_replies += event == RPC_EVENT_STRAY_REPLY;
    if (event == RPC_EVENT_PROBED)
        stats_rpc_sent(stats, PROC_NULL, 0, 0);
}

static void any_event(const struct rpc_client *client, enum rpc_event event)
{
    struct stats *stats = stats_of(client);
    side_event(client, event);
    stats->count.outages += event == RPC_EVENT_OUTAGE_BEGAN;
    stats->now.server_down = client->down;
    if (event == RPC_EVENT_CONNECTED || event == RPC_EVENT_OUTAGE_BEGAN)
        timing_interrupted(&stats->timing);
}

static void spent_protecting(const struct rpc_client *client, nanos spent)
{
    stats_of(client)->count.protection += spent;
}

void nfs_count_calls(struct rpc_client *client, struct stats *stats)
{
    static const struct rpc_hooks hooks = {submitted, sent,      timed_out,
                                           finished,  any_event, spent_protecting};
    client->hooks = &hooks;
    client->hook_context = stats;
}

void nfs_count_side_calls(struct rpc_client *client, struct stats *stats)
{
    static const struct rpc_hooks hooks = {submitted, sent,       timed_out,
                                           finished,  side_event, spent_protecting};
    client->hooks = &hooks;
    client->hook_context = stats;
}
