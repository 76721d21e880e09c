/* A call on its way through the queues of its client, and what its answer leads to. */
#include "rpc/internal.h"

#define POSTPONE_MIN (100 * MILLISECOND)
#define POSTPONE_MAX (5 * SECOND)
/* A call that seems lost may only be slow inside the server, and could then undo later ones. */
#define WITHDRAWAL_WAIT (10 * SECOND)

/* As in Linux's client, the third bad reply to a call is final. */
enum { BAD_REPLIES_MAX = 3 };

void call_move(struct rpc_call *call, struct rpc_call_queue *queue, bool front)
{
    if (call->queue)
        TAILQ_REMOVE(call->queue, call, link);
    call->queue = queue;
    if (queue && front)
        TAILQ_INSERT_HEAD(queue, call, link);
    else if (queue)
        TAILQ_INSERT_TAIL(queue, call, link);
}

void client_wake(struct rpc_client *client)
{
    timer_defer(client->timers, &client->dispatch);
}

struct rpc_call *client_any_unsent(const struct rpc_client *client)
{
    if (!TAILQ_EMPTY(&client->urgent))
        return TAILQ_FIRST(&client->urgent);
    return TAILQ_EMPTY(&client->bulk) ? TAILQ_FIRST(&client->postponed)
                                      : TAILQ_FIRST(&client->bulk);
}

void call_enqueue(struct rpc_call *call, bool front)
{
    struct rpc_client *client = call->client;
    /* Datagrams share one window, which a stream of urgent reads would never leave to writes. */
    bool bulk = call->payload || (call->receive.buffer && client->dialer->datagrams);
    call_move(call, bulk && !call->suspect ? &client->bulk : &client->urgent, front);
    client_wake(client);
}

void call_resend(struct rpc_call *call)
{
    call->resent = call->transmissions > 0;
    call_enqueue(call, true);
}

void call_release(struct rpc_call *call)
{
    struct rpc_client *client = call->client;
    if (call->queue != &client->postponed)
        outage_unwatch(call);
    call_move(call, NULL, false);
    timer_cancel(client->timers, &call->timer);
    client->suspects -= call->suspect;
}

void call_finish(struct rpc_call *call, int error)
{
    call_release(call);
    CALL_HOOK(call, finished, call, error);
    call->done(call, error);
}

static void resume(struct timer *timer)
{
    struct rpc_call *call = CONTAINER_OF(timer, struct rpc_call, timer);
    /* The server's duplicate cache would answer the old XID in the same way again. */
    call->xid = call->client->next_xid++;
    call->timeouts = 0;
    call->home = NULL;
    call->waiting_since = timers_now(call->client->timers);
    outage_watch(call);
    call_enqueue(call, false);
}

static void set_aside(struct rpc_call *call, void (*then)(struct timer *timer), nanos delay)
{
    struct rpc_client *client = call->client;
    client->suspects -= call->suspect;
    call->suspect = false;
    outage_unwatch(call);
    call_move(call, &client->postponed, false);
    call->timer.fire = then;
    timer_arm(client->timers, &call->timer, timers_now(client->timers) + delay);
}

static void postpone(struct rpc_call *call)
{
    set_aside(call, resume,
              min_i64(POSTPONE_MIN << min_u64(call->postponements++, 6), POSTPONE_MAX));
}

static void give_up(struct timer *timer)
{
    call_finish(CONTAINER_OF(timer, struct rpc_call, timer), EMSGSIZE);
}

void call_withdraw(struct rpc_call *call)
{
    call->withdrawn = true;
    set_aside(call, give_up, call->changes && call->transmissions ? WITHDRAWAL_WAIT : 0);
    client_wake(call->client);
}

struct rpc_call *call_take_back(struct rpc_client *client, uint32_t xid)
{
    struct rpc_call *call;
    TAILQ_FOREACH(call, &client->postponed, link) {
        if (call->withdrawn && call->xid == xid) {
            call->withdrawn = false;
            call_move(call, NULL, false);
            outage_watch(call);
            return call;
        }
    }
    return NULL;
}

void call_answered(struct rpc_call *call, int outcome)
{
    struct rpc_client *client = call->client;
    bool bad = outcome == RPC_MALFORMED;
    if (bad && ++call->bad_replies < BAD_REPLIES_MAX) {
        call_resend(call);
    } else if (outcome == RPC_CONTEXT_REFUSED) {
        call_enqueue(call, true); /* An earlier copy may have run, so the XID stays. */
    } else if (outcome == RPC_AGAIN) {
        call->xid = client->next_xid++;
        call->timeouts = 0;
        call_enqueue(call, true);
    } else if (outcome == RPC_LATER && !client->policy.impatient) {
        postpone(call);
    } else {
        if (bad || outcome == RPC_DENIED)
            outage_complain(client, outcome);
        call_finish(call, outcome);
    }
}
