#include "v4_client.h"

#include "nfs/v4/client.h"
#include "server/network.h"

struct backend *v4_client_start(unsigned index, struct stats *stats)
{
    static struct client4 clients[CLIENTS];
    struct rpc_retry_policy policy = draw_policy(false);
    client4_init(&clients[index], &(struct client4_options){.host_name = "a", .minor_version = 1},
                 &policy, network_dialer(index, false), &timers, stats);
    return &clients[index].backend;
}

void v4_client_close(struct backend *backend)
{
    struct client4 *client = CONTAINER_OF(backend, struct client4, backend);
    /* It has calls of its own under way at any time. */
    const struct request4 *request;
    TAILQ_FOREACH(request, &client->requests, link)
        if (request->call)
            fail_seed("a call is left over");
    backend->listen(backend, NULL);
    client4_close(client);
    if (!LIST_EMPTY(&client->all_opens))
        fail_seed("an open state is left over");
}
