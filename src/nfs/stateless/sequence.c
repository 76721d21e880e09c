/* Sends the RPCs of a sequence, and learns from their replies what resent.c judges by. */
#include "nfs/stateless/sequence.h"

#include <stdlib.h>

/* File times come from a clock that moves in ticks, or in whole seconds (two on FAT). */
#define CLOCK_TICK (20 * MILLISECOND)
#define COARSE_CLOCK_TICK (2 * SECOND)

enum { DRIFT_DIVISOR = 1000 };

static nanos extrapolate(struct clock_sample sample, nanos now)
{
    nanos elapsed = now - sample.local;
    return sample.server + elapsed - elapsed / DRIFT_DIVISOR;
}

nanos sequence_server_time(const struct nfs_client *client, nanos now)
{
    if (!client->clock.server)
        return 0;
    nanos tick = client->clock.server % SECOND ? CLOCK_TICK : COARSE_CLOCK_TICK;
    return extrapolate(client->clock, now) - tick;
}

static void observe(struct nfs_client *client, const struct rpc_call *rpc, int error, nanos now)
{
    const struct call *call = call_of(rpc);
    if (error)
        return;
    bool created = proc_creates(rpc->procedure) && call->other.has_after;
    if (created && rpc->procedure != PROC_CREATE && call->other.after.uid != call->cred->uid) {
        client->squash.asked = call->cred->uid;
        client->squash.got = call->other.after.uid;
    }
    const struct change_info *report = created ? &call->other : &call->object;
    if (!report->has_after)
        return;
    /* Any ctime has passed. That of our own change is recent, so it also corrects a step back. */
    bool fresh = created || rpc->procedure == PROC_WRITE || rpc->procedure == PROC_REMOVE;
    if (fresh || report->after.ctime > extrapolate(client->clock, now))
        client->clock = (struct clock_sample){report->after.ctime, now};
}

int nfs_client_errno(const struct nfs_client *client, int outcome)
{
    switch (outcome) {
    case ETIMEDOUT:
        return client->timeout_error;
    case RPC_DENIED:
        return EACCES;
    default:
        return outcome >= RPC_MALFORMED ? EIO : outcome;
    }
}

void sequence_finish(struct nfs_sequence *sequence, int error)
{
    struct call *call = sequence->call;
    sequence_step *last = sequence->last;
    sequence->last = NULL;
    if (last) {
        last(sequence, error);
        return;
    }
    /* While mounting, the fault itself makes the message. */
    call->error =
        sequence->client->rpc.policy.impatient ? error : nfs_client_errno(sequence->client, error);
    free(sequence);
    call->done(call);
}

static void rpc_done(struct rpc_call *rpc, int error)
{
    struct nfs_sequence *sequence = CONTAINER_OF(rpc, struct nfs_sequence, sent.rpc);
    observe(sequence->client, rpc, error, sequence->client->rpc.last_reply);
    if (rpc->length)
        call_of(rpc)->io.losses = rpc->losses;
    sequence->then(sequence, error);
}

static bool worth_sending(struct rpc_call *rpc)
{
    struct call *call = call_of(rpc);
    call->io.losses = rpc->losses;
    return call->io.worth_sending(call);
}

static void send_rpc(struct nfs_sequence *sequence, struct call *call, enum proc proc,
                     sequence_step *then)
{
    nfs_call_init(&sequence->sent, call, proc, rpc_done);
    sequence->sent.limits = &sequence->client->limits;
    if (sequence->sent.rpc.length && call->io.worth_sending)
        sequence->sent.rpc.worth_sending = worth_sending;
    sequence->then = then;
    rpc_client_submit(&sequence->client->rpc, &sequence->sent.rpc);
}

void sequence_send_own(struct nfs_sequence *sequence, sequence_step *then)
{
    enum proc proc = sequence->proc;
    if (proc == PROC_READDIRPLUS && sequence->client->no_readdirplus)
        proc = PROC_READDIR;
    send_rpc(sequence, sequence->call, proc, then);
}

struct call *sequence_prepare(struct nfs_sequence *sequence, enum proc proc,
                              const struct handle *handle, const char *name)
{
    sequence->extra_proc = proc;
    sequence->extra = (struct call){.cred = sequence->call->cred, .handle = handle, .name = name};
    return &sequence->extra;
}

void sequence_send_extra(struct nfs_sequence *sequence, sequence_step *then)
{
    send_rpc(sequence, &sequence->extra, sequence->extra_proc, then);
}
