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
    /* For TCP, libnfs's raw call. */
    bool (*start)(struct rpc_context *rpc, rpc_cb callback, void *arguments, struct rpc_call *call);
    /* For UDP, its codecs. */
    zdrproc_t arguments_codec;
    zdrproc_t results_codec;
};

struct rpc_program {
    uint32_t number;
    uint32_t version;
    const struct rpc_procedure
        *procedures; /* By `call->procedure`. A gap is a missing procedure. */
    size_t procedure_count;
};

/* Null if the program has none for the call. */
static inline const struct rpc_procedure *rpc_procedure_of(const struct rpc_program *program,
                                                           const struct rpc_call *call)
{
    bool known = call->procedure < program->procedure_count;
    return known && program->procedures[call->procedure].start
               ? &program->procedures[call->procedure]
               : NULL;
}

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

/* The row for procedure 0, which has neither arguments nor results. */
#define NULL_PROCEDURE(start)                                                                      \
    {                                                                                              \
        0, rpc_encode_nothing, rpc_decode_nothing, start, CODEC(void), CODEC(void)                 \
    }
#define DEFINE_START_NULL(name)                                                                    \
    static bool start_##name(struct rpc_context *rpc, rpc_cb callback, void *arguments,            \
                             struct rpc_call *call)                                                \
    {                                                                                              \
        (void)arguments;                                                                           \
        return LIBNFS_START(call, name, rpc, callback);                                            \
    }

/* Decodes and checks the whole reply at `zdr`, which is then spent. */
int rpc_decode_reply(const struct rpc_program *program, struct rpc_call *call, ZDR *zdr);
int rpc_encode_nothing(const struct rpc_call *call, void *arguments);
int rpc_decode_nothing(struct rpc_call *call, const void *results);
