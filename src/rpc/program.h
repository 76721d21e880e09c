/* An RPC program as a table: how each call becomes libnfs's arguments, and its results ours. */
#pragma once

#include <limits.h>

#include "rpc/libnfs/compat.h"

/* Room for the arguments, or the results, of any procedure. The tables assert it. */
struct rpc_message_room {
    _Alignas(max_align_t) char bytes[512];
};

/* Checks results and stores them: 0, the server's error, RPC_LATER or RPC_MALFORMED. */
typedef int rpc_decoder(struct rpc_call *call, const void *results);

struct rpc_procedure {
    uint32_t number;
    /* Fills in zeroed arguments, which may point into the call. 0 or an errno value. The
     * payload is left out, for each transport to append in its cheapest way. */
    int (*encode)(const struct rpc_call *call, void *arguments);
    rpc_decoder *decode;
    /* For libnfs's engine, its raw call. */
    bool (*start)(struct rpc_context *rpc, rpc_cb callback, void *arguments, struct rpc_call *call);
    /* For the other transports, its codecs. */
    zdrproc_t arguments_codec;
    zdrproc_t results_codec;
};

/* For a program that libnfs has no codecs for, and so no engine. */
struct rpc_own_codec {
    uint32_t number; /* Of the procedure that stands for all but NULL. */
    /* Leaves a payload out, and says at which position it belongs. */
    bool (*encode)(ZDR *zdr, const struct rpc_call *call, uint32_t *payload_at);
    int (*decode)(ZDR *zdr, struct rpc_call *call); /* As an rpc_decoder. */
};

struct rpc_program {
    uint32_t number;
    uint32_t version;
    /* By `call->procedure`. A gap is a missing procedure. */
    const struct rpc_procedure *procedures;
    size_t procedure_count;
    const struct rpc_own_codec *own_codec; /* In place of those. Only on a stream. */
};

#define CODEC(type) ((zdrproc_t)(void (*)(void))zdr_##type)

/* Defines start_NAME for a raw call that takes a pointer to `arguments_type`. */
#define DEFINE_START(name, arguments_type, results_type)                                           \
    _Static_assert(sizeof(arguments_type) <= sizeof(struct rpc_message_room) &&                    \
                       sizeof(results_type) <= sizeof(struct rpc_message_room),                    \
                   "too little room for " #name);                                                  \
    static bool start_##name(struct rpc_context *rpc, rpc_cb callback, void *arguments,            \
                             struct rpc_call *call)                                                \
    {                                                                                              \
        return LIBNFS_START(call, name, rpc, callback, (arguments_type *)arguments);               \
    }

/* Null if the program has none for the call. */
const struct rpc_procedure *rpc_procedure_of(const struct rpc_program *program,
                                             const struct rpc_call *call);
rpc_decoder rpc_decode_nothing;
