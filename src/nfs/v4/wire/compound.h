/*
 * A COMPOUND: a list of steps, each an operation with the place of its arguments and results.
 * Nothing here needs a connection, so a message can be made or read in any buffer.
 */
#pragma once

#include "nfs/call.h"
#include "nfs/v4/owners.h"
#include "nfs/v4/wire/protocol.h"
#include "nfs/v4/wire/xdr.h"
#include "rpc/program.h"

/* As many as Linux's client asks of a session, so every server allows them. */
enum { COMPOUND_STEPS_MAX = 8 };

struct compound;

/* `data` is the step's. A null function means that the operation has no such fields. */
struct operation4 {
    uint32_t number;
    void (*put)(struct xdr *xdr, const struct compound *compound, const void *data);
    /* Checks and stores the results of a success. One that allocates must be the last step. */
    void (*get)(struct xdr *xdr, struct compound *compound, void *data);
    void (*get_denial)(struct xdr *xdr, struct compound *compound, void *data); /* ERR4_DENIED */
};

/* The heads of those functions, few of which need all three parameters. */
#define MAYBE_UNUSED __attribute__((unused))
#define DEFINE_PUT(name)                                                                           \
    static void name(struct xdr *xdr, MAYBE_UNUSED const struct compound *compound,                \
                     MAYBE_UNUSED const void *data)
#define DEFINE_GET(name)                                                                           \
    static void name(struct xdr *xdr, MAYBE_UNUSED struct compound *compound,                      \
                     MAYBE_UNUSED void *data)

struct compound {
    struct nfs_call nfs;
    uint32_t minor_version;
    struct owners *owners; /* Null maps all names to nobody. */
    struct compound_step {
        const struct operation4 *operation;
        void *data;
    } steps[COMPOUND_STEPS_MAX];
    unsigned count;
    unsigned required; /* A failure of a later step only leaves its results out. */
    /* Turns a sound reply into the RPC's outcome. Null for compound_errno. */
    int (*judge)(struct compound *compound);

    /* Of the latest reply. */
    unsigned succeeded; /* Steps. */
    uint32_t status;    /* Of the step that failed, if it is a required one. */
    bool out_of_memory;
    struct owner_wait unmapped; /* The owners in its results that still need a number. */
};

/* The same procedure for every `enum proc`. Each call is a struct compound. */
extern const struct rpc_program nfs4_program;

static inline struct compound *compound_of(const struct rpc_call *rpc)
{
    return CONTAINER_OF(rpc, struct compound, nfs.rpc);
}

void compound_add(struct compound *compound, const struct operation4 *operation, const void *data);
/* For what follows a change, which must not be repeated or reported as failed for its sake. */
void compound_add_optional(struct compound *compound, const struct operation4 *operation,
                           const void *data);

/* For the `put` of the one step that carries the RPC's payload. */
void put_payload(struct xdr *xdr, const struct compound *compound);

/* Leaves any payload out, and says where it belongs. False if there is too little room. */
bool compound_encode(ZDR *zdr, const struct compound *compound, uint32_t *payload_at);
/* From after the RPC's header. False if the reply is malformed. */
bool compound_decode(ZDR *zdr, struct compound *compound);

/* What the latest reply means if nothing is done about it: 0, an errno value or an rpc_status. */
int compound_errno(const struct compound *compound);
