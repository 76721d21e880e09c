/* Records in and out of sockets. */
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <sys/uio.h>
#include <unistd.h>

#include "relay.h"

enum { STAGING = 65536, BATCH = 256, SHORTEST_RECORD = MARK + 4, LONGEST_FRAGMENT = 1 << 27 };

/*
 * A call that the server runs after its replay, and after later calls, does damage that no client
 * can prevent. So after a cut, new connections wait this long for the old calls to be answered.
 */
#define LINGER (5 * SECOND)

static void side_init(struct side *side, int fd, bool datagrams)
{
    side->fd = fd;
    TAILQ_INIT(&side->outgoing);
    if (datagrams)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){16 * MIB}, sizeof(int));
    else
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

struct connection *connection_open(int client, const struct sockaddr_in *peer, bool datagrams,
                                   uint16_t server_port)
{
    static uint32_t last_id;
    struct connection *connection = checked(calloc(1, sizeof *connection));
    connection->id = ++last_id;
    connection->datagrams = datagrams;
    connection->opaque = relay.opaque;
    connection->peer = *peer;
    int server = socket(AF_INET, datagrams ? SOCK_DGRAM : SOCK_STREAM, 0);
    if (server < 0)
        err(EXIT_FAILURE, "socket");
    side_init(&connection->client, client, datagrams);
    side_init(&connection->server, server, datagrams);
    LIST_INSERT_HEAD(&relay.connections, connection, link);

    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(server_port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (connect(server, (struct sockaddr *)&address, sizeof address) != 0)
        connection_cut(connection);
    return connection;
}

static void discard_outgoing(struct side *side)
{
    struct record *record;
    struct record *next;
    TAILQ_FOREACH_SAFE(record, &side->outgoing, link, next)
        free(record);
    TAILQ_INIT(&side->outgoing);
    side->outgoing_bytes = 0;
}

void connection_cut(struct connection *connection)
{
    if (connection->linger_until)
        return;
    connection->linger_until = monotonic_now() + LINGER;
    if (connection->datagrams)
        connection->at_server = 0;
    else
        close(connection->client.fd);
    connection->client.fd = -1;
    discard_outgoing(&connection->client);
    discard_outgoing(&connection->server);
    while (connection->calls)
        call_forget(connection, connection->calls->xid);
}

void connection_free(struct connection *connection)
{
    LIST_REMOVE(connection, link);
    close(connection->server.fd);
    free(connection->client.incoming);
    free(connection->server.incoming);
    free(connection);
}

static void side_failed(struct connection *connection, struct side *side)
{
    if (side == &connection->server)
        connection->at_server = 0;
    connection_cut(connection);
}

struct record *datagram_receive(int fd, struct sockaddr_in *from)
{
    struct record *record = record_reserve(NULL, STAGING);
    ssize_t length = recvfrom(fd, record->bytes + MARK, STAGING, MSG_DONTWAIT,
                              (struct sockaddr *)from, &(socklen_t){sizeof *from});
    if (MARK + length < SHORTEST_RECORD) {
        free(record);
        return NULL;
    }
    record->length += length;
    return record;
}

static void body_arrived(struct connection *connection, struct side *side, size_t length)
{
    struct record *record = side->incoming;
    record->length += length;
    side->fragment_left -= length;
    if (side->fragment_left)
        return;
    side->mark_length = 0;
    if (!(get_word(side->mark) & LAST_FRAGMENT))
        return;
    side->incoming = NULL;
    if (record->length < SHORTEST_RECORD)
        errx(EXIT_FAILURE, "a record is too short to be RPC");
    (side == &connection->client ? route_call : route_reply)(connection, record);
}

static void mark_arrived(struct side *side)
{
    side->fragment_left = get_word(side->mark) & ~LAST_FRAGMENT;
    if (side->fragment_left > LONGEST_FRAGMENT)
        errx(EXIT_FAILURE, "a fragment is too long to be RPC");
    side->incoming = record_reserve(side->incoming, side->fragment_left);
}

static void split(struct connection *connection, struct side *side, const uint8_t *bytes,
                  size_t length)
{
    for (size_t at = 0; at < length;) {
        if (side->mark_length < MARK) {
            side->mark[side->mark_length++] = bytes[at++];
            if (side->mark_length < MARK)
                continue;
            mark_arrived(side);
        }
        size_t piece = min_u64(side->fragment_left, length - at);
        memcpy(side->incoming->bytes + side->incoming->length, bytes + at, piece);
        at += piece;
        body_arrived(connection, side, piece);
    }
}

/* What someone on the wire could do: look, and change a bit. */
static void tap(bool replies, uint8_t *bytes, size_t length)
{
    uint64_t *countdown = &relay.flip_in[replies];
    if (relay.capture && length)
        fwrite(bytes, 1, length, relay.capture);
    if (*countdown && *countdown <= length)
        bytes[*countdown - 1] ^= 1;
    *countdown -= min_u64(*countdown, length);
}

/* The rest of a record that has begun is read into place, which saves large ones a copy. */
static void stream_receive(struct connection *connection, struct side *side)
{
    static uint8_t staging[STAGING];
    size_t wanted = side->fragment_left;
    struct iovec parts[] = {
        {wanted ? side->incoming->bytes + side->incoming->length : NULL, wanted},
        {staging, sizeof staging},
    };
    ssize_t got =
        recvmsg(side->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_DONTWAIT);
    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            side_failed(connection, side);
        return;
    }
    size_t in_place = min_u64(got, wanted);
    tap(side == &connection->server, parts[0].iov_base, in_place);
    tap(side == &connection->server, staging, got - in_place);
    if (in_place)
        body_arrived(connection, side, in_place);
    if (connection->opaque)
        route_bytes(connection, side, staging, got - in_place);
    else
        split(connection, side, staging, got - in_place);
}

void side_receive(struct connection *connection, struct side *side)
{
    if (!connection->datagrams) {
        stream_receive(connection, side);
        return;
    }
    struct record *reply;
    while ((reply = datagram_receive(side->fd, &(struct sockaddr_in){0})))
        route_reply(connection, reply);
}

void side_enqueue(struct side *side, struct record *record)
{
    struct record *before = TAILQ_LAST(&side->outgoing, record_queue);
    while (before && before->due > record->due && !before->sent)
        before = TAILQ_PREV(before, record_queue, link);
    if (before)
        TAILQ_INSERT_AFTER(&side->outgoing, before, record, link);
    else
        TAILQ_INSERT_HEAD(&side->outgoing, record, link);
    side->outgoing_bytes += record->length;
}

static void record_left(struct connection *connection, struct side *side, struct record *record)
{
    TAILQ_REMOVE(&side->outgoing, record, link);
    side->outgoing_bytes -= record->length;
    if (record->then_cut)
        connection_cut(connection);
    else if (side == &connection->client)
        call_forget(connection, record->xid);
    else if (!connection->opaque)
        connection->at_server++;
    free(record);
}

static void datagram_send(struct connection *connection, struct side *side, struct record *record)
{
    bool to_client = side == &connection->client;
    if (!record->then_cut)
        sendto(side->fd, record->bytes + MARK, record->length - MARK, 0,
               to_client ? (struct sockaddr *)&connection->peer : NULL,
               to_client ? sizeof connection->peer : 0);
    record_left(connection, side, record);
}

static void stream_send(struct connection *connection, struct side *side, nanos now)
{
    struct iovec parts[BATCH];
    size_t count = 0;
    struct record *record;
    TAILQ_FOREACH(record, &side->outgoing, link) {
        if (record->due > now || count == BATCH)
            break;
        parts[count++] =
            (struct iovec){record->bytes + record->sent, record->length - record->sent};
        if (record->then_cut)
            break;
    }
    ssize_t sent = sendmsg(side->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count},
                           MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) {
        side_failed(connection, side);
        return;
    }
    size_t left = max_i64(sent, 0);
    for (size_t i = 0; i < count && !side->full; i++) {
        record = TAILQ_FIRST(&side->outgoing);
        size_t piece = min_u64(left, parts[i].iov_len);
        left -= piece;
        record->sent += piece;
        side->full = record->sent < record->length;
        if (!side->full)
            record_left(connection, side, record);
    }
}

void side_send(struct connection *connection, struct side *side, nanos now)
{
    struct record *first;
    while (!side->full && (first = TAILQ_FIRST(&side->outgoing)) && first->due <= now) {
        if (connection->datagrams)
            datagram_send(connection, side, first);
        else
            stream_send(connection, side, now);
    }
}
