/* A sequence's own procedure: what is sent for it, and what follows from the answer. */
#include "nfs/stateless/sequence.h"

static void answered(struct nfs_sequence *sequence, int error)
{
    if (error == EOPNOTSUPP && sequence->sent.rpc.procedure == PROC_READDIRPLUS) {
        sequence->client->no_readdirplus = true;
        sequence_send_own(sequence, answered);
    } else if (error == EOPNOTSUPP && sequence->sent.create_verifier) {
        /* As GUARDED, for a server with nowhere to keep one. */
        sequence_send_own(sequence, answered);
    } else if (resent_suspected(sequence, error)) {
        resent_examine(sequence, error);
    } else {
        sequence->holds_verifier = sequence->sent.create_verifier != 0;
        fill_in_results(sequence, error);
    }
}

void dispatch_start(struct nfs_sequence *sequence)
{
    struct nfs_client *client = sequence->client;
    const struct call *call = sequence->call;
    bool exclusive =
        sequence->proc == PROC_CREATE && (call->open.exclusive || call->op == OP_MKNOD);
    if (client->version == 2 && sequence->proc == PROC_ACCESS) {
        nfs2_access(sequence);
    } else if (client->version == 2 && exclusive) {
        nfs2_exclusive_create(sequence);
    } else {
        sequence_send_own(sequence, answered);
        if (exclusive)
            sequence->sent.create_verifier = client->next_verifier++;
    }
    sequence->not_before = evidence_server_time(&client->evidence, sequence->sent.rpc.submitted);
}
