/* Sends the RPCs of a sequence, and learns from their replies what resent.c judges by. */
#include "nfs/stateless/sequence.h"

#include <stdlib.h>

int nfs_client_errno(const struct nfs_client *client, int outcome)
{
    return nfs_errno(outcome, client->timeout_error);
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
    const struct nfs_client *client = sequence->client;
    call->error =
        client->rpc.policy.impatient ? error : nfs_call_errno(call, error, client->timeout_error);
    free(sequence);
    call->done(call);
}

static void rpc_done(struct rpc_call *rpc, int error)
{
    struct nfs_sequence *sequence = CONTAINER_OF(rpc, struct nfs_sequence, sent.rpc);
    evidence_observe(&sequence->client->evidence, rpc, error, sequence->client->rpc.last_reply);
    nfs_call_report_transmissions(rpc);
    sequence->then(sequence, error);
}

static void send_rpc(struct nfs_sequence *sequence, struct call *call, enum proc proc,
                     sequence_step *then)
{
    nfs_call_init(&sequence->sent, call, proc, rpc_done);
    sequence->sent.limits = &sequence->client->limits;
    nfs_call_follow_losses(&sequence->sent);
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
