/* The listening sockets and the loop. */
#include <err.h>
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "relay.h"

enum { COMMANDS, STREAMS, DATAGRAMS, FIXED_POLLS, MOST_POLLS = 1024 };

/* Reading pauses while this much waits to go the same way. */
#define QUEUE_LIMIT (128 * MIB)

struct relay relay = {.faults = STAILQ_HEAD_INITIALIZER(relay.faults)};

static int fixed_fds[FIXED_POLLS] = {[COMMANDS] = STDIN_FILENO};
static uint16_t server_port;

static uint16_t parse_port(const char *text)
{
    uint64_t port;
    if (!parse_count(text, &port) || port > UINT16_MAX)
        errx(2, "bad port '%s'", text);
    return port;
}

/* On 127.0.0.1 alone. */
static int listen_on(uint16_t port, int type)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, type, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        (type == SOCK_STREAM && listen(fd, SOMAXCONN) != 0))
        err(EXIT_FAILURE, "port %u", port);
    return fd;
}

static void serve_command(void)
{
    char *line = NULL;
    if (getline(&line, &(size_t){0}, stdin) < 0) {
        fixed_fds[COMMANDS] = -1;
    } else {
        line[strcspn(line, "\n")] = '\0';
        puts(run_command(line) ? "ok" : "bad command");
    }
    free(line);
}

static void accept_stream(void)
{
    struct sockaddr_in peer;
    int fd = accept(fixed_fds[STREAMS], (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
    if (fd >= 0)
        connection_open(fd, &peer, false, server_port);
}

static struct connection *datagram_connection(const struct sockaddr_in *peer)
{
    struct connection *connection;
    LIST_FOREACH(connection, &relay.connections, link)
        if (connection->datagrams && !connection->linger_until &&
            connection->peer.sin_port == peer->sin_port)
            return connection;
    return connection_open(fixed_fds[DATAGRAMS], peer, true, server_port);
}

static void receive_datagrams(void)
{
    struct sockaddr_in peer = {0};
    struct record *call;
    while ((call = datagram_receive(fixed_fds[DATAGRAMS], &peer)))
        route_call(datagram_connection(&peer), call);
}

/* What the next ppoll waits for. */
struct wait {
    struct pollfd polls[MOST_POLLS];
    struct connection *connections[MOST_POLLS];
    struct side *sides[MOST_POLLS];
    size_t count;
    nanos until;
};

static void watch_side(struct wait *wait, struct connection *connection, struct side *side,
                       const struct side *other)
{
    const struct record *first = TAILQ_FIRST(&side->outgoing);
    if (first && !side->full)
        wait->until = min_i64(wait->until, first->due);
    if (connection->datagrams && side == &connection->client)
        return;
    if (wait->count == MOST_POLLS)
        errx(EXIT_FAILURE, "too many connections");
    short events = (other->outgoing_bytes < QUEUE_LIMIT ? POLLIN : 0) | (side->full ? POLLOUT : 0);
    wait->polls[wait->count] = (struct pollfd){.fd = side->fd, .events = events};
    wait->connections[wait->count] = connection;
    wait->sides[wait->count++] = side;
}

static void send_and_watch(struct wait *wait, struct connection *connection, nanos now)
{
    bool stalled = relay.frozen || connection->silenced;
    if (stalled && !connection->linger_until)
        return;
    side_send(connection, &connection->server, now);
    side_send(connection, &connection->client, now);
    if (connection->linger_until) {
        if (!connection->at_server || connection->linger_until <= now) {
            connection_free(connection);
            return;
        }
        wait->until = min_i64(wait->until, connection->linger_until);
        wait->polls[STREAMS].fd = -1;
    }
    watch_side(wait, connection, &connection->client, &connection->server);
    watch_side(wait, connection, &connection->server, &connection->client);
}

static void prepare(struct wait *wait)
{
    wait->until = NEVER;
    for (wait->count = 0; wait->count < FIXED_POLLS; wait->count++)
        wait->polls[wait->count] = (struct pollfd){.fd = fixed_fds[wait->count], .events = POLLIN};
    nanos now = monotonic_now();
    struct connection *connection;
    struct connection *next;
    LIST_FOREACH_SAFE(connection, &relay.connections, link, next)
        send_and_watch(wait, connection, now);
}

static void serve(const struct wait *wait)
{
    for (size_t i = FIXED_POLLS; i < wait->count; i++) {
        struct side *side = wait->sides[i];
        if (wait->polls[i].revents & POLLOUT)
            side->full = false;
        if (wait->polls[i].revents & ~POLLOUT && side->fd >= 0)
            side_receive(wait->connections[i], side);
    }
    if (wait->polls[STREAMS].revents)
        accept_stream();
    if (wait->polls[DATAGRAMS].revents)
        receive_datagrams();
    if (wait->polls[COMMANDS].revents)
        serve_command();
}

static _Noreturn void run(void)
{
    static struct wait wait;
    for (;;) {
        prepare(&wait);
        nanos left = max_i64(wait.until - monotonic_now(), 0);
        struct timespec timeout = {.tv_sec = left / SECOND, .tv_nsec = left % SECOND};
        if (ppoll(wait.polls, wait.count, wait.until == NEVER ? NULL : &timeout, NULL) > 0)
            serve(&wait);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: relay PORT SERVER_PORT [COMMAND]...");
    for (int i = 3; i < argc; i++)
        if (!run_command(argv[i]))
            errx(2, "bad command '%s'", argv[i]);
    server_port = parse_port(argv[2]);
    fixed_fds[STREAMS] = listen_on(parse_port(argv[1]), SOCK_STREAM);
    fixed_fds[DATAGRAMS] = listen_on(parse_port(argv[1]), SOCK_DGRAM);

    /* Records reuse memory instead of faulting in new pages, and delays are not rounded up. */
    mallopt(M_MMAP_THRESHOLD, 16 * MIB);
    mallopt(M_TRIM_THRESHOLD, GIB);
    prctl(PR_SET_TIMERSLACK, 1);

    /* A buffer would hide commands from poll. */
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    run();
}
