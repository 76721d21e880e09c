#include "config.h"

#include "rpc/libnfs/compat.h"

#include <limits.h>
#include <stdlib.h>

#include "rpc/record.h"

/* The library exports these without declaring them. */
#if !HAVE_DECL_RPC_SET_TIMEOUT
void rpc_set_timeout(struct rpc_context *rpc, int milliseconds);
#endif
struct rpc_pdu;
void rpc_free_pdu(struct rpc_context *rpc, struct rpc_pdu *pdu);
int rpc_process_pdu(struct rpc_context *rpc, char *record, int size);

/* Version 5.0.3 began to refer to the caller's data, and only its symbols show that. */
#if defined(HAVE_RPC_ALLOCATE_PDU2) && !defined(HAVE_RPC_ADD_IOVECTOR)
#define COPIES_WRITES true
#else
#define COPIES_WRITES false
#endif

enum { XID_BUCKETS = 1024, PIECES_MAX = 512, PADDED_PIECES_MAX = 3 };

/* What the replaced functions have seen during the present rpc_service. */
static struct {
    int outcome;       /* Of a reply without results, until its callback. */
    uint64_t read_end; /* Where the record of a READ's reply should end, until that is checked. */
    bool untrusted;
} seen;

const char *libnfs_version(void)
{
#ifdef LIBNFS_API_V2
    return HAVE_DECL_RPC_SET_TIMEOUT ? "7" : "6";
#else
    return COPIES_WRITES ? "4.0-5.0.2" : "5";
#endif
}

#ifdef LIBNFS_API_V2
uint32_t zdr_READ3res_zero_copy(ZDR *zdr, READ3res *results);

enum { READ_HEAD_BYTES = 1024 }; /* What the library fetches of a READ's reply before decoding. */

/* The library goes on to read as many bytes as the next word says, but reports only `count`. On a
 * socket that it did not make, it looks for that word after a failure too. */
static int check_read(ZDR *zdr, const READ3res *results, int outcome)
{
    ZDR ahead = *zdr;
    uint32_t length = 0;
    bool has_data = !outcome && results->status == NFS3_OK;
    if (has_data && zdr_u_int(&ahead, &length) && length == results->READ3res_u.resok.count) {
        seen.read_end = (uint64_t)ahead.pos + length + message_padding(length);
        return 0;
    }
    seen.read_end = sizeof length;
    memset(zdr->buf, 0, sizeof length);
    zdr->pos = 0;
    return has_data ? RPC_MALFORMED : outcome;
}

/* Only the statistics tell the record's size, which the library does not hold against the data's:
 * it would fill the buffer from the next records, or take the rest of this one for them. */
static void check_read_end(struct rpc_context *rpc, struct rpc_pdu_stats *stats, void *context)
{
    (void)rpc;
    (void)context;
    if (stats->direction != REPLY || !seen.read_end)
        return;
    if (stats->size < seen.read_end || stats->size > max_u64(seen.read_end, READ_HEAD_BYTES))
        seen.untrusted = true;
    seen.read_end = 0;
}
#endif

struct rpc_context *libnfs_context(void)
{
    struct rpc_context *rpc = rpc_init_context();
    if (!rpc)
        return NULL;
    rpc_set_timeout(rpc, 0);
#ifdef LIBNFS_API_V2
    rpc_set_stats_cb(rpc, check_read_end, NULL);
#endif
#ifdef HAVE_RPC_SET_HASH_SIZE
    /* On failure the context has no table, and cannot even be destroyed. */
    if (rpc_set_hash_size(rpc, XID_BUCKETS) != 0)
        return NULL;
#endif
    return rpc;
}

bool libnfs_service(struct rpc_context *rpc, int revents)
{
    seen.untrusted = false;
    return rpc_service(rpc, revents) >= 0 && !seen.untrusted;
}

bool libnfs_takes_records(void)
{
    return COPIES_WRITES;
}

bool libnfs_take_record(struct rpc_context *rpc, char *record, size_t length)
{
#if COPIES_WRITES
    uint32_t mark = htonl(LAST_FRAGMENT | (uint32_t)length);
    seen.untrusted = false;
    return rpc_process_pdu(rpc, memcpy(record - sizeof mark, &mark, sizeof mark),
                           (int)(sizeof mark + length)) == 0;
#else
    (void)rpc, (void)record, (void)length;
    return false;
#endif
}

int libnfs_outcome(int status)
{
    int outcome = seen.outcome;
    seen.outcome = 0;
    return seen.untrusted || (status != RPC_STATUS_SUCCESS && !outcome) ? RPC_UNREADABLE : outcome;
}

void libnfs_destroy(struct rpc_context *rpc, struct rpc_call_queue *calls)
{
    rpc_disconnect(rpc, "closed");
    struct rpc_call *call;
    TAILQ_FOREACH(call, calls, link) {
#ifdef HAVE_RPC_FREE_PDU
        /* Version 6 loses track of the call whose reply it was reading. */
        if (call->ticket)
            rpc_free_pdu(rpc, call->ticket);
#endif
        call->ticket = NULL;
    }
    rpc_destroy_context(rpc);
}

void libnfs_hold_back(struct rpc_context *rpc, bool held)
{
#ifdef HAVE_RPC_DISABLE_SOCKET
    rpc_disable_socket(rpc, held);
#else
    (void)rpc; /* It writes only when serviced. */
    (void)held;
#endif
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
    return LIBNFS_START(call, nfs3_read, rpc, callback, buffer_room(call->receive), call->length,
                        arguments);
#else
    return LIBNFS_START(call, nfs3_read, rpc, callback, arguments);
#endif
}

bool libnfs_take_read3(const READ3resok *result, const struct rpc_call *call)
{
#ifdef LIBNFS_API_V2
    if (!result->data.data_val)
        return true; /* Over TCP it is there already, and check_read has seen its length. */
#endif
    if (result->data.data_len != result->count)
        return false;
    rpc_call_take_data(call, result->data.data_val, result->count);
    return true;
}

/* What follows replaces functions of the library, in the way that checked_xdr.c explains. */

int rpc_add_fragment(struct rpc_context *rpc, const char *bytes, uint32_t size);

/* Versions 4 and 5 collect fragments without bound, and 7 leaves a READ's buffer unfilled. Version
 * 6 fails before it gets here. */
int rpc_add_fragment(struct rpc_context *rpc, const char *bytes, uint32_t size)
{
    (void)rpc;
    (void)bytes;
    (void)size;
    seen.untrusted = true;
    return -1;
}

/* Never fails, as version 6 would then follow a null pointer after a READ. The library would pass
 * on the outcome only in words. */
bool_t libnfs_zdr_replymsg(struct rpc_context *rpc, ZDR *zdrs, struct rpc_msg *msg)
{
    (void)rpc;
    struct accepted_reply *reply = &msg->body.rbody.reply.areply;
    void *results = reply->reply_data.results.where;
    int outcome = message_reply_header(zdrs);
    if (!outcome && !reply->reply_data.results.proc(zdrs, results))
        outcome = RPC_MALFORMED;
#ifdef LIBNFS_API_V2
    if (reply->reply_data.results.proc == (zdrproc_t)(void (*)(void))zdr_READ3res_zero_copy)
        outcome = check_read(zdrs, results, outcome);
#endif
    seen.outcome = outcome;
    msg->direction = REPLY;
    msg->body.rbody.stat = MSG_ACCEPTED;
    reply->stat = outcome ? SYSTEM_ERR : SUCCESS;
    return true;
}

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
    return rpc_allocate_pdu2(rpc, program, version, procedure, callback, context, decode, size,
                             PDU_HINTS(links ? PATH_MAX : 0));
}
#endif
