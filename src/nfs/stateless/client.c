#include "nfs/stateless/client.h"

#include <stdlib.h>

#include "nfs/stateless/sequence.h"

static void finish_unsent(struct timer *timer)
{
    struct nfs_client *client = CONTAINER_OF(timer, struct nfs_client, unsent_timer);
    struct call *call;
    while ((call = TAILQ_FIRST(&client->unsent))) {
        TAILQ_REMOVE(&client->unsent, call, link);
        call->done(call);
    }
}

void nfs_client_finish_unsent(struct nfs_client *client, struct call *call, int error)
{
    call->error = client->rpc.aborted ? ESHUTDOWN : error;
    TAILQ_INSERT_TAIL(&client->unsent, call, link);
    timer_defer(client->rpc.timers, &client->unsent_timer);
}

void nfs_client_submit(struct nfs_client *client, struct call *call)
{
    nfs_client_submit_as(client, call, call_proc(call));
}

void nfs_client_submit_as(struct nfs_client *client, struct call *call, enum proc proc)
{
    if (client->version == 2 && proc == PROC_COMMIT) {
        call->io.verifier = 0; /* Every WRITE was stable, and reported the same. */
        nfs_client_finish_unsent(client, call, 0);
        return;
    }
    if (call->op == OP_OPEN && call->open.trusted) {
        nfs_client_finish_unsent(
            client, call, client->rpc.aborted ? 0 : open_give_state(client, call, call->handle));
        return;
    }
    struct nfs_sequence *sequence = malloc(sizeof *sequence);
    if (!sequence) {
        nfs_client_finish_unsent(client, call, ENOMEM);
        return;
    }
    sequence->client = client;
    sequence->call = call;
    sequence->proc = proc;
    sequence->last = NULL;
    sequence->attempts = 0;
    sequence->holds_verifier = false;
    if (call->op == OP_OPEN || call->op == OP_CREATE)
        open_start(sequence);
    else
        dispatch_start(sequence);
}

void nfs_client_init(struct nfs_client *client, unsigned version,
                     const struct rpc_retry_policy *policy, struct rpc_dialer *dialer,
                     struct timers *timers, struct stats *stats)
{
    *client = (struct nfs_client){
        .stats = stats,
        .version = version,
        .timeout_error = EIO,
        .next_verifier = first_create_verifier(),
        .no_readdirplus = version == 2,
        .unsent_timer.fire = finish_unsent,
    };
    TAILQ_INIT(&client->unsent);
    rpc_client_init(&client->rpc, policy, dialer, timers);
    nfs_count_calls(&client->rpc, stats);
}

void nfs_client_close(struct nfs_client *client)
{
    timer_cancel(client->rpc.timers, &client->unsent_timer);
    rpc_client_close(&client->rpc);
}
