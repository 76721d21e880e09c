/*
 * A relay between NFS clients and a server on loopback, which models a link, injects faults and
 * logs each call. doc/testing.md lists its commands.
 *
 *     socket.c reads a record -> route.c logs, alters and schedules it -> socket.c writes it
 */
#pragma once

#include "config.h"

#include <netinet/in.h>
#include <stdio.h>
#include <uthash.h>

#include "base/timer.h"

/* TCP's record mark. Datagrams leave room for one too, and never send it. */
enum { MARK = 4 };
#define LAST_FRAGMENT UINT32_C(0x80000000)

struct record {
    TAILQ_ENTRY(record) link;
    nanos due;
    uint32_t xid; /* As the client knows it. */
    bool then_cut;
    size_t sent;
    size_t length; /* With the mark. */
    uint8_t bytes[];
};

enum action {
    PASS,
    DROP_CALL,
    DROP_REPLY,
    CUT_CALL,
    CUT_REPLY,
    HOLD_CALL,
    HOLD_REPLY,
    SHORTEN,
    ANSWER,
    REPLACE,
    PATCH,
    INFLATE,
    FAIL,
};

struct fault {
    STAILQ_ENTRY(fault) link;
    char procedure[32];
    uint64_t skip;
    uint64_t times;
    enum action action;
    uint64_t number;
    size_t length;
    uint8_t bytes[];
};

/* A call whose reply has not reached the client. */
struct call {
    UT_hash_handle hh;
    uint32_t xid;
    uint32_t version;
    const char *procedure;
    uint64_t *in_flight; /* The count of calls to this procedure. */
    uint32_t uid;
    uint32_t gid;
    uint32_t group_count;
    uint32_t groups[16];
    uint64_t offset;
    uint32_t count;
    uint32_t stable;
    size_t count_at; /* Where the count stands in a READ or WRITE, or 0. */
    size_t data_at;  /* Where the length of a WRITE's data stands, or 0. */
    /* NFSv4 */
    uint32_t slot;
    uint32_t operation; /* The one that gives the COMPOUND its name. */
    uint32_t steps_before;
    size_t operation_at;
    size_t steps_at; /* Where their number stands. */
    /* RPCSEC_GSS */
    uint32_t service;
    uint32_t sequence;
    uint32_t context_hash;
    const struct context *context;
    const struct fault *fault;
};

/* One of a connection's two sockets. */
struct side {
    int fd;
    uint8_t mark[MARK];
    size_t mark_length;
    size_t fragment_left;
    struct record *incoming;
    TAILQ_HEAD(record_queue, record) outgoing; /* By due time. */
    size_t outgoing_bytes;
    bool full;
};

struct connection {
    LIST_ENTRY(connection) link;
    uint32_t id;
    bool datagrams;
    struct sockaddr_in peer;
    struct side client;
    struct side server;
    struct call *calls;
    uint64_t at_server; /* Calls delivered and not yet answered. */
    bool silenced;
    bool opaque;        /* Its bytes pass as they come, and are not taken for records. */
    nanos linger_until; /* Set once the client's side is cut. */
};

struct relay {
    nanos delay;
    uint64_t rate;
    uint64_t slow_above;
    nanos slow_by;
    nanos toll;
    nanos sync_time;
    uint64_t size_limit;
    uint64_t fragment;
    bool new_xids;
    bool frozen;
    bool opaque;
    bool starttls;
    FILE *log;
    FILE *capture;
    /* Counts down the bytes of calls, and of replies. The one that makes it 0 is damaged. */
    uint64_t flip_in[2];
    STAILQ_HEAD(, fault) faults; /* Spent ones stay, as calls point to them. */
    LIST_HEAD(, connection) connections;
    nanos calls_busy_until;
    nanos replies_busy_until;
};

extern struct relay relay;

/* command.c */
bool run_command(char *command);

/* rpc.c. Record functions that return a record free the one they were given. */
void *checked(void *allocation);
uint32_t get_word(const uint8_t *bytes);
void put_word(uint8_t *bytes, uint32_t word);
struct record *record_reserve(struct record *record, size_t more);
struct record *record_fragment(struct record *record, size_t size);
struct record *reply_make(uint32_t xid, const uint8_t *body, size_t length);
uint32_t reply_status(const struct record *reply);
void call_parse(const struct record *record, struct call *call);
void call_shorten(struct record *record, const struct call *call, uint32_t count);

/* Reads zeros past the end. */
struct cursor {
    const struct record *record;
    size_t at;
};
uint32_t next_word(struct cursor *cursor);
void skip_opaque(struct cursor *cursor);
/* From the RPC's header on to the results. */
struct cursor reply_results(const struct record *reply);

/* compound.c */
void compound_parse(struct cursor *cursor, struct call *call);
/* These two make the naming operation fail, while the server sees to the session's slot. */
void compound_cut(struct record *record, const struct call *call);
struct record *compound_add_failure(struct record *reply, const struct call *call, uint32_t status);

/* kerberos.c. These give a copy without the protection, or null if there is none to take off. */
#if HAVE_GSSAPI
bool kerberos_use_keytab(const char *path);
struct record *kerberos_open_call(const struct record *record, struct call *call);
struct record *kerberos_open_reply(const struct record *reply, const struct call *call);
#else
#define kerberos_use_keytab(path) false
#define kerberos_open_call(record, call) NULL
#define kerberos_open_reply(reply, call) NULL
#endif

/* route.c */
void route_call(struct connection *connection, struct record *record);
void route_reply(struct connection *connection, struct record *record);
void route_bytes(struct connection *connection, struct side *from, const uint8_t *bytes,
                 size_t length);
void call_forget(struct connection *connection, uint32_t xid);

/* socket.c */
struct connection *connection_open(int client, const struct sockaddr_in *peer, bool datagrams,
                                   uint16_t server_port);
void connection_cut(struct connection *connection);
void connection_free(struct connection *connection);
struct record *datagram_receive(int fd, struct sockaddr_in *from);
void side_receive(struct connection *connection, struct side *side);
void side_enqueue(struct side *side, struct record *record);
void side_send(struct connection *connection, struct side *side, nanos now);
