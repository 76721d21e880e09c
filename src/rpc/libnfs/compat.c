#include "config.h"

#include "rpc/libnfs/compat.h"

#include <limits.h>
#include <stdlib.h>

/* The library exports these without declaring them. */
void rpc_set_timeout(struct rpc_context *rpc, int milliseconds);
struct rpc_pdu;
void rpc_free_pdu(struct rpc_context *rpc, struct rpc_pdu *pdu);

/* Version 5.0.3 began to refer to the caller's data, and only its symbols show that. */
#if defined(HAVE_RPC_ALLOCATE_PDU2) && !defined(HAVE_RPC_ADD_IOVECTOR)
#define COPIES_WRITES true
#else
#define COPIES_WRITES false
#endif

enum { XID_BUCKETS = 1024, PIECES_MAX = 512, PADDED_PIECES_MAX = 3 };

static struct libnfs_ping *ping_in_service;

const char *libnfs_version(void)
{
#ifdef LIBNFS_API_V2
    return "6";
#else
    return COPIES_WRITES ? "4.0-5.0.2" : "5";
#endif
}

struct rpc_context *libnfs_context(void)
{
    struct rpc_context *rpc = rpc_init_context();
    if (!rpc)
        return NULL;
    rpc_set_timeout(rpc, 0);
#ifdef HAVE_RPC_SET_HASH_SIZE
    /* On failure the context has no table, and cannot even be destroyed. */
    if (rpc_set_hash_size(rpc, XID_BUCKETS) != 0)
        return NULL;
#endif
    return rpc;
}

int libnfs_service(struct rpc_context *rpc, int revents, struct libnfs_ping *ping)
{
    ping_in_service = ping;
    int result = rpc_service(rpc, revents);
    ping_in_service = NULL;
    return result;
}

/* Version 6 loses track of the call whose reply it was reading. */
static void free_lost_call(struct rpc_context *rpc, void *ticket)
{
#ifdef HAVE_RPC_FREE_PDU
    if (ticket)
        rpc_free_pdu(rpc, ticket);
#else
    (void)rpc;
    (void)ticket;
#endif
}

void libnfs_destroy(struct rpc_context *rpc, struct rpc_call_queue *calls,
                    const struct libnfs_ping *ping)
{
    /* Only a reported failure frees the state of a connection that is still being made. */
    rpc_service(rpc, -1);
    rpc_disconnect(rpc, "closed");
    struct libnfs_ping lost = *ping;
    if (lost.ticket)
        lost.callback(rpc, RPC_STATUS_CANCEL, NULL, lost.context);
    free_lost_call(rpc, lost.ticket);
    struct rpc_call *call;
    TAILQ_FOREACH(call, calls, link) {
        free_lost_call(rpc, call->ticket);
        call->ticket = NULL;
    }
    rpc_destroy_context(rpc);
}

static void hold_back(struct rpc_context *rpc, bool held)
{
#ifdef HAVE_RPC_DISABLE_SOCKET
    rpc_disable_socket(rpc, held);
#else
    (void)rpc; /* It writes only when serviced. */
    (void)held;
#endif
}

void libnfs_begin_batch(struct rpc_context *rpc)
{
    hold_back(rpc, true);
}

void libnfs_end_batch(struct rpc_context *rpc)
{
    hold_back(rpc, false);
}

char *libnfs_write_data(struct rpc_call *call)
{
    static char until_copied[MIB];
    if (call->payload->count == 1)
        return call->payload->vectors[0].iov_base;
    char *data = until_copied;
    if (!COPIES_WRITES || call->length > sizeof until_copied)
        data = call->gathered = malloc(call->length);
    if (data)
        pieces_copy(call->payload, data);
    return data;
}

bool libnfs_start_write3(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                         struct rpc_call *call)
{
    WRITE3args *write = arguments;
#ifdef LIBNFS_API_V2
    /* It counts one vector too few for the padding, which only its built-in eight make up for. */
    size_t most_pieces = call->length % 4 ? PADDED_PIECES_MAX : PIECES_MAX;
    if (call->payload->count <= most_pieces)
        return LIBNFS_START(call, nfs3_writev, rpc, callback, write, call->payload->vectors,
                            (int)call->payload->count);
#endif
    write->data.data_len = call->length;
    write->data.data_val = libnfs_write_data(call);
    return write->data.data_val && LIBNFS_START(call, nfs3_write, rpc, callback, write);
}

bool libnfs_start_read3(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                        struct rpc_call *call)
{
#ifdef LIBNFS_API_V2
    return LIBNFS_START(call, nfs3_read, rpc, callback, call->receive, call->length, arguments);
#else
    return LIBNFS_START(call, nfs3_read, rpc, callback, arguments);
#endif
}

bool libnfs_take_read3(const READ3resok *result, char *buffer)
{
#ifdef LIBNFS_API_V2
    if (!result->data.data_val)
        return true; /* Over TCP it is there already, and its length was checked below. */
#endif
    if (result->data.data_len != result->count)
        return false;
    memcpy(buffer, result->data.data_val, result->count);
    return true;
}

/* What follows replaces functions of the library, in the way that guard.c explains. */

#ifdef LIBNFS_API_V2
uint32_t zdr_READ3resok_zero_copy(ZDR *zdr, READ3resok *result);

/* The library goes on to read as many bytes as the next word says, but reports only `count`. */
uint32_t zdr_READ3resok_zero_copy(ZDR *zdr, READ3resok *result)
{
    if (!zdr_post_op_attr(zdr, &result->file_attributes) || !zdr_count3(zdr, &result->count) ||
        !zdr_bool(zdr, &result->eof))
        return false;
    ZDR ahead = *zdr;
    uint32_t length;
    /* It has fetched the whole record if that is shorter than its first gulp. */
    enum { FIRST_GULP = 1024 };
    return zdr_u_int(&ahead, &length) && length == result->count &&
           (zdr->size >= FIRST_GULP || length <= (uint32_t)(ahead.size - ahead.pos));
}
#endif

#ifdef HAVE_RPC_ALLOCATE_PDU2
#ifdef LIBNFS_API_V2
#define PDU_HINT_TYPES size_t, int
#define PDU_HINTS(bytes) (bytes), 0
#else
#define PDU_HINT_TYPES size_t
#define PDU_HINTS(bytes) (bytes)
#endif
struct rpc_pdu *rpc_allocate_pdu2(struct rpc_context *, int, int, int, rpc_cb, void *, zdrproc_t,
                                  int, PDU_HINT_TYPES);
struct rpc_pdu *rpc_allocate_pdu(struct rpc_context *rpc, int program, int version, int procedure,
                                 rpc_cb callback, void *context, zdrproc_t decode, int size);

/* The library gives a call 4096 bytes, which the text of a symbolic link alone can fill. */
struct rpc_pdu *rpc_allocate_pdu(struct rpc_context *rpc, int program, int version, int procedure,
                                 rpc_cb callback, void *context, zdrproc_t decode, int size)
{
    bool links = program == NFS_PROGRAM && version == NFS_V3 && procedure == NFS3_SYMLINK;
    struct rpc_pdu *pdu = rpc_allocate_pdu2(rpc, program, version, procedure, callback, context,
                                            decode, size, PDU_HINTS(links ? PATH_MAX : 0));
    /* No other call is made from inside rpc_service: ours wait for the loop. */
    if (ping_in_service)
        *ping_in_service = (struct libnfs_ping){pdu, callback, context};
    return pdu;
}
#endif
