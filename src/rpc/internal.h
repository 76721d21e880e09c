/* Within the retry layer. Each file calls only those below it: client, connection, call, outage. */
#pragma once

#include "rpc/auth.h"
#include "rpc/client.h"

#define HOOK(client, name, ...) ((client)->hooks ? (client)->hooks->name(__VA_ARGS__) : (void)0)
#define CALL_HOOK(call, name, ...)                                                                 \
    ((call)->control ? (void)0 : HOOK((call)->client, name, __VA_ARGS__))

/* connection.c */

void connection_init(struct rpc_connection *connection, struct rpc_client *client);
void connection_dial(struct rpc_connection *connection);
void connection_send(struct rpc_connection *connection, struct rpc_call *call);
void connection_flush(struct rpc_connection *connection);
/* Closes the transports, and hands their calls back to the client. */
void connections_close(struct rpc_client *client);
/* The same, and finishes every call with `error`. */
void connections_fail(struct rpc_client *client, int error);
/* The call's timeouts have used up `retrans`. Finishes it if the policy is soft. */
void connections_major_timeout(struct rpc_call *call);

/* call.c */

void client_wake(struct rpc_client *client);
/* Null if all are on connections. */
struct rpc_call *client_any_unsent(const struct rpc_client *client);
void call_move(struct rpc_call *call, struct rpc_call_queue *queue, bool front);
void call_enqueue(struct rpc_call *call, bool front);
/* A call that has left its connection without an answer goes to the front of the line. */
void call_resend(struct rpc_call *call);
/* Acts on the outcome of a call that has left its connection. */
void call_answered(struct rpc_call *call, int outcome);
/* Ends a call that has left its connection, once no copy of it is likely to do harm. */
void call_withdraw(struct rpc_call *call);
/* The withdrawn call of that XID, which is then on no queue, or null. */
struct rpc_call *call_take_back(struct rpc_client *client, uint32_t xid);
void call_finish(struct rpc_call *call, int error);
/* Forgets it without finishing it. */
void call_release(struct rpc_call *call);

/* outage.c */

/* How long a call waits on a silent server. */
nanos outage_patience(const struct rpc_client *client);
/* When its major timeout is due. */
nanos outage_deadline(const struct rpc_call *call);
/* Starts and ends a call's wait for a major timeout. */
void outage_watch(struct rpc_call *call);
void outage_unwatch(struct rpc_call *call);
void outage_restart(struct rpc_call *call);
void outage_begin(struct rpc_client *client, int fault);
void outage_end(struct rpc_client *client);
/* Logs why a call fails, at most once a minute. */
void outage_complain(struct rpc_client *client, int fault);
/* Logs why a connection was not trusted, even during an outage. The same cause once a minute. */
void outage_report_breach(struct rpc_client *client, int fault);
