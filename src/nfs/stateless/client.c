#include "nfs/stateless/client.h"

#include <stdlib.h>

#include "base/random.h"
#include "nfs/stateless/sequence.h"

int client_errno(const struct client *client, int outcome)
{
    switch (outcome) {
    case ETIMEDOUT:
        return client->channel.policy.recovery == NFS_SOFTERR ? ETIMEDOUT : EIO;
    case FAULT_MALFORMED:
    case FAULT_FRAGMENTED:
        return EIO;
    case FAULT_DENIED:
        return EACCES;
    default:
        return outcome;
    }
}

void job_finish(struct job *job, int error)
{
    struct call *call = job->call;
    job_step *last = job->last;
    job->last = NULL;
    if (last) {
        last(job, error);
        return;
    }
    /* While mounting, the fault itself makes the message. */
    call->error = job->client->channel.policy.impatient ? error : client_errno(job->client, error);
    free(job);
    call->done(call);
}

static void request_done(struct request *request, int error)
{
    struct job *job = CONTAINER_OF(request, struct job, request);
    replay_observe(job->client, request, error, job->client->channel.last_reply);
    job->then(job, error);
}

static void send_rpc(struct job *job, struct call *call, enum proc proc, job_step *then)
{
    job->request = (struct request){.proc = proc, .call = call, .done = request_done};
    job->then = then;
    channel_submit(&job->client->channel, &job->request);
}

void job_send_own(struct job *job, job_step *then)
{
    enum proc proc = job->proc;
    if (proc == PROC_READDIRPLUS && job->client->no_readdirplus)
        proc = PROC_READDIR;
    send_rpc(job, job->call, proc, then);
}

struct call *job_prepare(struct job *job, enum proc proc, const struct handle *handle,
                         const char *name)
{
    job->extra_proc = proc;
    job->extra = (struct call){.cred = job->call->cred, .handle = handle, .name = name};
    return &job->extra;
}

void job_send_extra(struct job *job, job_step *then)
{
    send_rpc(job, &job->extra, job->extra_proc, then);
}

static void answered(struct job *job, int error)
{
    if (error == EOPNOTSUPP && job->request.proc == PROC_READDIRPLUS) {
        job->client->no_readdirplus = true;
        job_send_own(job, answered);
    } else if (error == EOPNOTSUPP && job->request.create_verifier) {
        job_send_own(job, answered); /* As GUARDED, for a server with nowhere to keep one. */
    } else if (replay_suspected(job, error)) {
        replay_examine(job, error);
    } else {
        job->holds_verifier = job->request.create_verifier != 0;
        complete_results(job, error);
    }
}

void job_start(struct job *job)
{
    struct client *client = job->client;
    const struct call *call = job->call;
    bool exclusive = job->proc == PROC_CREATE && (call->open.exclusive || call->op == OP_MKNOD);
    if (client->version == 2 && job->proc == PROC_ACCESS) {
        missing2_access(job);
    } else if (client->version == 2 && exclusive) {
        missing2_exclusive_create(job);
    } else {
        job_send_own(job, answered);
        if (exclusive)
            job->request.create_verifier = client->next_verifier++;
    }
    job->not_before = replay_server_time(client, job->request.submitted);
}

static void finish_unsent(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, struct client, unsent_timer);
    struct call *call;
    while ((call = TAILQ_FIRST(&client->unsent))) {
        TAILQ_REMOVE(&client->unsent, call, link);
        call->done(call);
    }
}

void client_finish_unsent(struct client *client, struct call *call, int error)
{
    call->error = client->channel.aborted ? ESHUTDOWN : error;
    TAILQ_INSERT_TAIL(&client->unsent, call, link);
    timer_defer(client->channel.timers, &client->unsent_timer);
}

void client_submit(struct client *client, struct call *call)
{
    client_submit_as(client, call, call_proc(call));
}

void client_submit_as(struct client *client, struct call *call, enum proc proc)
{
    if (client->version == 2 && proc == PROC_COMMIT) {
        call->io.verifier = 0; /* Every WRITE was stable, and reported the same. */
        client_finish_unsent(client, call, 0);
        return;
    }
    struct job *job = malloc(sizeof *job);
    if (!job) {
        client_finish_unsent(client, call, ENOMEM);
        return;
    }
    job->client = client;
    job->call = call;
    job->proc = proc;
    job->last = NULL;
    job->holds_verifier = false;
    if (call->op == OP_OPEN || call->op == OP_CREATE)
        open_start(job);
    else
        job_start(job);
}

void client_init(struct client *client, unsigned version, const struct channel_policy *policy,
                 struct route *route, struct timers *timers, struct stats *stats)
{
    *client = (struct client){
        .version = version,
        /* Servers keep a verifier as two file times, and some drop the sign bits. Never 0. */
        .next_verifier = (random_u64() & UINT64_C(0x3fffffff3fffffff)) + 1,
        .no_readdirplus = version == 2,
        .unsent_timer.fire = finish_unsent,
    };
    TAILQ_INIT(&client->unsent);
    channel_init(&client->channel, policy, route, timers, stats);
}

void client_close(struct client *client)
{
    timer_cancel(client->channel.timers, &client->unsent_timer);
    channel_close(&client->channel);
}
