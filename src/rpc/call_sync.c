#include "rpc/call_sync.h"

struct single_call {
    struct rpc_client client;
    bool done;
    int outcome;
};

static void note_outcome(struct rpc_call *call, int outcome)
{
    struct single_call *single = CONTAINER_OF(call->client, struct single_call, client);
    single->done = true;
    single->outcome = outcome;
}

int rpc_call_sync(struct rpc_endpoint *endpoint, const struct rpc_retry_policy *policy,
                  struct rpc_call *call)
{
    struct loop *loop = endpoint->host->loop;
    struct single_call single = {.done = false};
    rpc_client_init(&single.client, policy, &endpoint->dialer, &loop->timers);
    call->done = note_outcome;
    rpc_client_submit(&single.client, call);
    while (!single.done)
        loop_run_once(loop);
    rpc_client_close(&single.client);
    return single.outcome;
}
