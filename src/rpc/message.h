/* Calls and replies as messages (RFC 5531), in libnfs's codecs. */
#pragma once

#include "rpc/endpoint.h"
#include "rpc/program.h"

enum { VERIFIER_MAX = 400 };

/* A call without its payload. The longest holds a name and a path. */
struct message_head {
    uint32_t length;
    uint32_t arguments_at;
    uint32_t payload_at; /* The end, unless the program has its own codec. */
    uint32_t words[2 * PATH_MAX / sizeof(uint32_t)];
};

static inline uint32_t message_padding(uint32_t length)
{
    return -length % 4;
}

static inline const struct cred *message_cred(const struct rpc_endpoint *endpoint,
                                              const struct rpc_call *call)
{
    return call->cred ? call->cred : &endpoint->host->cred;
}

/* Any payload is to be put in, with its padding. 0, or why the call can never be sent. */
int message_encode(const struct rpc_endpoint *endpoint, const struct rpc_call *call,
                   struct message_head *head);
/* These two include the payload. The second returns the end of the copy. */
size_t message_arguments_length(const struct rpc_call *call, const struct message_head *head);
char *message_copy_arguments(const struct rpc_call *call, const struct message_head *head,
                             char *to);

struct reply_head {
    uint32_t auth_error; /* Of a denial, if it is about the credentials. */
    uint32_t flavor;
    struct iovec verifier;
};

/* Reads from the XID up to the results. 0 if results follow, or else why none do. */
int message_read_reply_head(ZDR *zdr, struct reply_head *head);
/* The same, for one who checks no verifier. */
int message_reply_header(ZDR *zdr);
/* Decodes and checks a whole reply, and gives the call its results. Returns the outcome. */
int message_decode(const struct rpc_program *program, struct rpc_call *call, void *reply,
                   size_t size);
/* The same for the results alone. */
int message_decode_results(const struct rpc_program *program, struct rpc_call *call,
                           struct iovec results);
