/*
 * A context serves one socket, as reconnecting one corrupts READs.
 *
 * Copies of a call are written past the library, between its records. Given two calls with one XID,
 * it would keep the unanswered one and its buffers for ever, and version 6 would take a reply for
 * the half-sent one and leave that record unfinished.
 *
 * So are large WRITEs up to version 5.0.2, which would copy their data into new memory.
 */
#include "rpc/libnfs/transport.h"

#include <stdlib.h>

#include "base/log.h"
#include "rpc/record.h"
#include "rpc/socket.h"

#define LARGE_WRITE (32 * KIB)
#define CORKED_CALLS_MIN 3

struct libnfs_transport {
    struct rpc_transport transport;
    struct watch watch;
    struct rpc_endpoint *endpoint;
    struct rpc_context *rpc;
    int fd;
    bool connected;
    struct cred cred; /* What the context sends, if `has_cred`. */
    bool has_cred;
    unsigned started;            /* Calls given to the library since it last wrote. */
    struct record_reader reader; /* If the library takes records. */
    struct record_writer own;    /* These go before whatever the library has queued. */
};

static struct libnfs_transport *transport_of(struct rpc_transport *transport)
{
    return CONTAINER_OF(transport, struct libnfs_transport, transport);
}

static void let_go(struct rpc_call *call)
{
    free(call->gathered);
    call->gathered = NULL;
}

static void conclude(struct libnfs_transport *tcp, struct rpc_call *call, int outcome)
{
    struct rpc_connection *connection = tcp->transport.connection;
    if (!record_withdraw(&tcp->own, call)) {
        rpc_connection_failed(connection, ENOMEM);
        return;
    }
    let_go(call);
    /* The call goes to the library again, where the reply to a copy could meet it half sent. */
    bool copy_may_follow = outcome == RPC_MALFORMED && call->resent && call->payload;
    rpc_connection_replied(connection, call, outcome);
    if (copy_may_follow)
        rpc_connection_failed(connection, ECONNRESET);
}

static void replied(struct rpc_context *rpc, int status, void *results, void *context)
{
    (void)rpc;
    struct rpc_call *call = context;
    struct libnfs_transport *tcp = transport_of(call->connection->transport);
    call->ticket = NULL;
    int outcome = libnfs_outcome(status);
    /* Without a reply the call stays, until the connection closes. */
    if (outcome == RPC_UNREADABLE || !rpc_connection_alive(call->connection))
        return;
    call->placed = tcp->reader.placed;
    if (!outcome)
        outcome = rpc_procedure_of(tcp->endpoint->program, call)->decode(call, results);
    conclude(tcp, call, outcome);
}

/* Otherwise it may be in the middle of a record. */
static bool library_is_idle(const struct libnfs_transport *tcp)
{
    return !(rpc_which_events(tcp->rpc) & POLLOUT);
}

static int send_call(struct rpc_transport *transport, struct rpc_call *call)
{
    struct libnfs_transport *tcp = transport_of(transport);
    call->past_library = libnfs_takes_records() && call->payload && call->length >= LARGE_WRITE &&
                         library_is_idle(tcp);
    if (call->past_library)
        return record_queue(&tcp->own, tcp->endpoint, call);

    const struct rpc_program *program = tcp->endpoint->program;
    const struct rpc_procedure *procedure = rpc_procedure_of(program, call);
    struct rpc_message_room arguments = {0};
    int error = procedure ? procedure->encode(call, &arguments) : EOPNOTSUPP;
    if (error)
        return error;

    const struct cred *cred = message_cred(tcp->endpoint, call);
    if (!tcp->has_cred || !cred_equal(cred, &tcp->cred)) {
        tcp->cred = *cred;
        tcp->has_cred = true;
        rpc_set_auth(tcp->rpc,
                     libnfs_authunix_create(tcp->endpoint->host->client_name, cred->uid, cred->gid,
                                            cred->group_count, tcp->cred.groups));
    }
    rpc_set_next_xid(tcp->rpc, call->xid);
    libnfs_hold_back(tcp->rpc, true);
    bool started = call->procedure == RPC_NULL
                       ? LIBNFS_START(call, null, tcp->rpc, (int)program->number,
                                      (int)program->version, replied)
                       : procedure->start(tcp->rpc, replied, &arguments, call);
    libnfs_hold_back(tcp->rpc, false);
    tcp->started += started;
    if (started)
        return 0;
    let_go(call);
    return ENOMEM;
}

static int send_copy(struct rpc_transport *transport, struct rpc_call *call)
{
    struct libnfs_transport *tcp = transport_of(transport);
    /* If not, the next timeout will try again. */
    return library_is_idle(tcp) ? record_queue(&tcp->own, tcp->endpoint, call) : 0;
}

/* Without a `failure` of the socket, it was a reply. */
static void give_up(struct libnfs_transport *tcp, int failure)
{
    struct rpc_connection *connection = tcp->transport.connection;
    const char *server = connection->client->policy.server;
    if (!failure && !tcp->endpoint->own_stream && server)
        log_notice("server %s sends replies that libnfs cannot read safely, such as fragmented "
                   "ones: using the built-in transport",
                   server);
    tcp->endpoint->own_stream |= !failure;
    rpc_connection_failed(connection, failure ? failure : RPC_UNREADABLE);
}

/* The library gives its reason only in words. */
static void service(struct libnfs_transport *tcp, int events)
{
    if (!libnfs_service(tcp->rpc, events))
        give_up(tcp, socket_failure(tcp->fd));
}

/* libnfs makes a system call for each call, and each of those would make a packet. */
static void let_library_write(struct libnfs_transport *tcp)
{
    bool corked = tcp->started >= CORKED_CALLS_MIN;
    tcp->started = 0;
    if (corked)
        socket_cork(tcp->fd, true);
    service(tcp, POLLOUT);
    if (corked)
        socket_cork(tcp->fd, false);
}

static void flush(struct rpc_transport *transport)
{
    struct libnfs_transport *tcp = transport_of(transport);
    struct byte_stream socket = socket_stream(tcp->fd);
    int failure = record_write(&tcp->own, &socket);
    bool unsent = !TAILQ_EMPTY(&tcp->own);
    if (failure)
        rpc_connection_failed(transport->connection, failure);
    else if (!unsent && !library_is_idle(tcp))
        let_library_write(tcp);
    rpc_connection_set_congested(transport->connection, unsent || !library_is_idle(tcp));
}

static const struct rpc_call *call_for(struct record_reader *reader, uint32_t xid)
{
    return rpc_connection_sent(
        CONTAINER_OF(reader, struct libnfs_transport, reader)->transport.connection, xid);
}

static bool take_record(struct libnfs_transport *tcp)
{
    const struct record_reader *reader = &tcp->reader;
    uint32_t xid;
    if (reader->length < sizeof xid)
        return false;
    memcpy(&xid, reader->bytes, sizeof xid);
    struct rpc_call *call = rpc_connection_sent(tcp->transport.connection, ntohl(xid));
    if (!call || !call->past_library)
        return libnfs_take_record(tcp->rpc, reader->bytes, reader->length);
    conclude(tcp, call,
             message_decode(tcp->endpoint->program, call, reader->bytes, reader->length));
    return true;
}

/* Says whether there may be more. Fragments are refused, as the other versions must do. */
static bool read_record(struct libnfs_transport *tcp)
{
    struct record_reader *reader = &tcp->reader;
    struct byte_stream socket = socket_stream(tcp->fd);
    int outcome = record_read(reader, &socket);
    if (reader->fragmented || outcome == RPC_MALFORMED || (!outcome && !take_record(tcp)))
        give_up(tcp, 0);
    else if (outcome && outcome != EAGAIN)
        give_up(tcp, outcome);
    return !outcome;
}

/* On a socket that it did not make, version 5 reads only once each time. */
static bool let_library_read(struct libnfs_transport *tcp)
{
    errno = 0;
    service(tcp, POLLIN);
    return errno != EAGAIN;
}

static void read_replies(struct libnfs_transport *tcp, bool to_the_end)
{
    nanos until = monotonic_now() + LOOP_TURN;
    const struct rpc_connection *connection = tcp->transport.connection;
    for (bool more = true; more && rpc_connection_alive(connection);) {
        more = libnfs_takes_records() ? read_record(tcp) : let_library_read(tcp);
        if (!more)
            tcp->watch.input_from = monotonic_now() + rpc_connection_batch_time(connection);
        more = more && connection->sent_count > 0 &&
               (to_the_end || record_turn_goes_on(&tcp->reader, until));
    }
}

static struct pollfd prepare(struct watch *watch)
{
    const struct libnfs_transport *tcp = CONTAINER_OF(watch, struct libnfs_transport, watch);
    bool writes = !tcp->connected || tcp->transport.congested;
    return (struct pollfd){.fd = tcp->fd, .events = writes ? POLLIN | POLLOUT : POLLIN};
}

static void ready(struct watch *watch, short revents)
{
    struct libnfs_transport *tcp = CONTAINER_OF(watch, struct libnfs_transport, watch);
    struct rpc_connection *connection = tcp->transport.connection;
    int failure = !tcp->connected || revents & (POLLERR | POLLHUP) ? socket_failure(tcp->fd) : 0;
    /* Replies that came before the end still count, and spare their calls a second execution. */
    if (tcp->connected && revents != POLLOUT)
        read_replies(tcp, failure != 0);
    if (failure) {
        rpc_connection_failed(connection, failure);
    } else if (!tcp->connected) {
        tcp->connected = true;
        service(tcp, POLLOUT);
        rpc_connection_opened(connection);
    } else if (revents & POLLOUT && rpc_connection_alive(connection)) {
        flush(&tcp->transport);
    }
}

static void close_transport(struct rpc_transport *transport)
{
    struct libnfs_transport *tcp = transport_of(transport);
    loop_remove(tcp->endpoint->host->loop, &tcp->watch);
    libnfs_destroy(tcp->rpc, &transport->connection->sent);
    struct rpc_call *call;
    TAILQ_FOREACH(call, &transport->connection->sent, link)
        let_go(call);
    record_reader_free(&tcp->reader);
    record_writer_free(&tcp->own);
    free(tcp);
}

struct rpc_transport *libnfs_dial(struct rpc_endpoint *endpoint, struct rpc_connection *connection)
{
    struct libnfs_transport *tcp = malloc(sizeof *tcp);
    struct rpc_context *rpc = tcp ? libnfs_context() : NULL;
    int fd = rpc ? socket_open(endpoint, connection) : -1;
    if (fd < 0) {
        if (rpc)
            rpc_destroy_context(rpc);
        else
            rpc_connection_failed(connection, ENOMEM);
        free(tcp);
        return NULL;
    }
    rpc_set_fd(rpc, fd);
    *tcp = (struct libnfs_transport){
        .transport = {.connection = connection,
                      .probed = true,
                      .send = send_call,
                      .send_copy = send_copy,
                      .flush = flush,
                      .close = close_transport},
        .watch = {.prepare = prepare, .ready = ready},
        .endpoint = endpoint,
        .rpc = rpc,
        .fd = fd,
        .reader.call_for = call_for,
    };
    TAILQ_INIT(&tcp->own);
    loop_add(endpoint->host->loop, &tcp->watch);
    return &tcp->transport;
}
