#include "rpc/call_sync.h"

#include "rpc/program.h"

#define PROBE_TIMEO (250 * MILLISECOND)

struct errand {
    struct channel channel;
    bool done;
    int outcome;
};

static void request_done(struct request *request, int outcome)
{
    struct errand *errand = CONTAINER_OF(request->channel, struct errand, channel);
    errand->done = true;
    errand->outcome = outcome;
}

int errand_run(struct server_route *route, const struct channel_policy *policy,
               struct request *request)
{
    struct loop *loop = route->server->loop;
    struct errand errand = {.done = false};
    channel_init(&errand.channel, policy, &route->route, &loop->timers, NULL);
    request->done = request_done;
    channel_submit(&errand.channel, request);
    while (!errand.done)
        loop_run_once(loop);
    channel_close(&errand.channel);
    return errand.outcome;
}

bool errand_offers(const struct server *server, uint32_t version, enum nfs_transport transport,
                   uint16_t port)
{
    /* NULL is the same in every version. Over TCP, libnfs sends it while connecting. */
    struct program program = {NFS_PROGRAM, version, NULL, 0};
    if (transport == NFS_UDP)
        program = (struct program){NFS_PROGRAM, version, nfs3_program.procedures, 1};
    struct server_route route;
    server_route_init(&route, server, &program, transport, port);
    struct channel_policy policy = server_one_attempt(server, transport);
    policy.timeo = transport == NFS_UDP ? PROBE_TIMEO : 8 * PROBE_TIMEO;
    int outcome = errand_run(&route, &policy, &(struct request){.proc = PROC_NULL});
    return outcome == (transport == NFS_UDP ? 0 : EOPNOTSUPP);
}

static void call_done(struct call *call)
{
    call->done = NULL;
}

int errand_call(struct client *client, struct loop *loop, struct call *call, enum proc proc)
{
    call->done = call_done;
    client_submit_as(client, call, proc);
    while (call->done)
        loop_run_once(loop);
    return call->error;
}
