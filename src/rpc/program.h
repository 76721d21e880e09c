/* An RPC program as a table: how each request becomes libnfs's arguments, and its results ours. */
#pragma once

#include <limits.h>

#include "rpc/libnfs/compat.h"

/* Room for the arguments, or the results, of any procedure. The tables assert it. */
struct message_room {
    _Alignas(max_align_t) char bytes[512];
};

/* Checks results and stores them: 0, the server's error, FAULT_LATER or FAULT_MALFORMED. */
typedef int unmarshaller(struct request *request, const void *results);

struct procedure {
    uint32_t number;
    /* Fills in zeroed arguments, which may point into the request. 0 or an errno value. A WRITE's
     * data is left out, for each transport to append in its cheapest way. */
    int (*marshal)(const struct request *request, void *arguments);
    unmarshaller *unmarshal;
    /* For TCP, libnfs's raw call. */
    bool (*start)(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                  struct request *request);
    /* For UDP, its codecs. */
    zdrproc_t arguments_codec;
    zdrproc_t results_codec;
};

struct program {
    uint32_t number;
    uint32_t version;
    const struct procedure *procedures; /* By `request->proc`. A gap is a missing procedure. */
    size_t procedure_count;
};

extern const struct program nfs3_program;
extern const struct program nfs2_program;

/* Null if the program has none for the request. */
static inline const struct procedure *program_procedure(const struct program *program,
                                                        const struct request *request)
{
    bool known = request->proc < program->procedure_count;
    return known && program->procedures[request->proc].start ? &program->procedures[request->proc]
                                                             : NULL;
}

#define CODEC(type) ((zdrproc_t)(void (*)(void))zdr_##type)

/* Defines start_NAME for a raw call that takes a pointer to `arguments_type`. */
#define DEFINE_START(name, arguments_type, results_type)                                           \
    _Static_assert(sizeof(arguments_type) <= sizeof(struct message_room) &&                        \
                       sizeof(results_type) <= sizeof(struct message_room),                        \
                   "too little room for " #name);                                                  \
    static bool start_##name(struct rpc_context *rpc, rpc_cb callback, void *arguments,            \
                             struct request *request)                                              \
    {                                                                                              \
        return LIBNFS_START(request, name, rpc, callback, (arguments_type *)arguments);            \
    }

/* The row for procedure 0, which has neither arguments nor results. */
#define NULL_PROCEDURE(start)                                                                      \
    {                                                                                              \
        0, marshal_nothing, unmarshal_nothing, start, CODEC(void), CODEC(void)                     \
    }
#define DEFINE_START_NULL(name)                                                                    \
    static bool start_##name(struct rpc_context *rpc, rpc_cb callback, void *arguments,            \
                             struct request *request)                                              \
    {                                                                                              \
        (void)arguments;                                                                           \
        return LIBNFS_START(request, name, rpc, callback);                                         \
    }

/* results.c: what the programs share. */

/* Decodes and unmarshals the whole reply at `zdr`, which is then spent. */
int program_decode(const struct program *program, struct request *request, ZDR *zdr);
int marshal_nothing(const struct request *request, void *arguments);
int unmarshal_nothing(struct request *request, const void *results);
/* For the statuses of NFS, in either version, and of MOUNT. */
int status_errno(uint32_t status);
bool take_handle(struct handle *handle, const char *bytes, uint32_t length);
/* Seconds and a fraction of `unit` each, clamped to what 32 bits can say. */
nfstime3 wire_time(nanos time, nanos unit);
nanos time_from_wire(nfstime3 time, nanos unit);
int take_link_text(struct call *call, const char *text);

/* Reads the member at `*node` into `entry`, name by reference, and steps on. False if it lies. */
typedef bool entry_reader(const void **node, struct dir_entry *entry);
/* Checks a page of a directory and, if it is sound, stores it. */
int take_listing(struct listing *listing, const void *first, entry_reader *read, bool eof);
/* The size of page to ask for: few fragments in a datagram, few round trips on a stream. */
uint32_t listing_bytes(const struct request *request);
