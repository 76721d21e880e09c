#include "nfs/v4/extensions.h"

#include "nfs/v4/client.h"
#include "nfs/v4/complete.h"
#include "nfs/v4/wire/extensions.h"

struct extension {
    struct request4 request;
    struct seek4 seek;
    struct copy4 copy;
    uint64_t commit_verifier;
    struct xattr_results xattrs;
};

static struct extension *extension_of(struct request4 *request)
{
    return (struct extension *)request;
}

/* The edges of a hole are zeros in the server's cache, like any written bytes. */
static int build_allocation(struct request4 *request)
{
    struct call *call = request->call;
    add_step(request, &op4_putfh, call->handle);
    add_step(request, call->op == OP_ALLOCATE ? &op4_allocate : &op4_deallocate, &request->stateid);
    if (call->op == OP_DEALLOCATE)
        add_step(request, &op4_commit_aside, &extension_of(request)->commit_verifier);
    add_optional_step(request, &op4_describe, &call->object);
    return request_io_stateid(request, request->open, SHARE_WRITE, &request->stateid);
}

static int build_seek(struct request4 *request)
{
    struct seek4 *seek = &extension_of(request)->seek;
    build_getattr(request);
    add_step(request, &op4_seek, seek);
    return request_io_stateid(request, request->open, SHARE_READ, &seek->stateid);
}

static void sought(struct request4 *request, int outcome)
{
    request_finish(request, outcome || extension_of(request)->seek.found ? outcome : ENXIO);
}

static int build_copy(struct request4 *request)
{
    struct call *call = request->call;
    const struct region_request *region = &call->region;
    struct copy4 *copy = &extension_of(request)->copy;
    copy->length = min_u64(range_length(region->range), COPY_BYTES_MAX);
    add_step(request, &op4_putfh, region->source);
    add_step(request, &op4_savefh, NULL);
    add_step(request, &op4_putfh, call->handle);
    add_step(request, &op4_copy, copy);
    add_step(request, &op4_commit_aside, &extension_of(request)->commit_verifier);
    add_optional_step(request, &op4_describe, &call->object);

    request->touched = (struct range){region->source_offset, region->source_offset + copy->length};
    int outcome =
        request_io_stateid(request, open4_of(region->source_state), SHARE_READ, &copy->source);
    request->touched = region->range;
    return outcome ? outcome
                   : request_io_stateid(request, request->open, SHARE_WRITE, &copy->destination);
}

/* INVAL is for a copy within one file, or beyond the end of the source, which some servers refuse.
 */
static void copied(struct request4 *request, int outcome)
{
    const struct extension *extension = extension_of(request);
    uint32_t status = request->compound.status;
    bool declined =
        status == ERR4_INVAL || status == ERR4_OFFLOAD_DENIED || status == ERR4_OFFLOAD_NO_REQS;
    bool unsafe = !extension->copy.stable && extension->copy.verifier != extension->commit_verifier;
    if (outcome ? declined : unsafe)
        outcome = EXDEV;
    if (!outcome)
        request->client->stats->count.procs[PROC_COPY].bytes += request->call->region.result;
    request_finish(request, outcome);
}

static int build_xattr_query(struct request4 *request)
{
    struct xattr_results *results = &extension_of(request)->xattrs;
    results->page_bytes =
        (uint32_t)min_u64(request->call->io.length, session_read_max(&request->client->session));
    add_step(request, &op4_putfh, request->call->handle);
    add_step(request, request->call->op == OP_GETXATTR ? &op4_getxattr : &op4_listxattrs, results);
    return 0;
}

static void xattrs_read(struct request4 *request, int outcome)
{
    const struct xattr_results *results = &extension_of(request)->xattrs;
    if (!outcome && results->overflow)
        outcome = E2BIG;
    if (!outcome && request->call->op == OP_LISTXATTRS && !results->eof)
        request_send(request, request->call, PROC_LISTXATTRS, build_xattr_query, xattrs_read);
    else
        request_finish(request, outcome);
}

static int build_xattr_change(struct request4 *request)
{
    struct call *call = request->call;
    struct rpc_call *rpc = &request->compound.nfs.rpc;
    rpc->length = call->io.length;
    rpc->payload = rpc->length ? call->io.pieces : NULL;
    add_step(request, &op4_putfh, call->handle);
    add_step(request, call->op == OP_SETXATTR ? &op4_setxattr : &op4_removexattr, request->changes);
    add_optional_step(request, &op4_describe, &call->object);
    return rpc->length + XATTR_NAME_MAX > session_write_max(&request->client->session) ? E2BIG : 0;
}

static void xattr_changed(struct request4 *request, int outcome)
{
    if (!outcome)
        note_directory_change(&request->call->object, request->changes);
    bool removed_twice =
        request->call->op == OP_REMOVEXATTR && outcome == ENODATA && request->in_doubt;
    request_finish(request, removed_twice ? 0 : outcome);
}

void extension_submit(struct client4 *client, struct call *call)
{
    static const struct {
        request_builder *build;
        request_step *then;
        bool on_region;
    } kinds[OP_COUNT] = {
        [OP_ALLOCATE] = {build_allocation, request_finish, true},
        [OP_DEALLOCATE] = {build_allocation, request_finish, true},
        [OP_SEEK] = {build_seek, sought, true},
        [OP_COPY] = {build_copy, copied, true},
        [OP_GETXATTR] = {build_xattr_query, xattrs_read, false},
        [OP_LISTXATTRS] = {build_xattr_query, xattrs_read, false},
        [OP_SETXATTR] = {build_xattr_change, xattr_changed, false},
        [OP_REMOVEXATTR] = {build_xattr_change, xattr_changed, false},
    };
    struct request4 *request = request_create(client, call, sizeof(struct extension));
    if (!request)
        return;
    if (kinds[call->op].on_region)
        request->touched = call->region.range;
    request->modifies = op_properties[call->op].changes;
    request_send(request, call, call_proc(call), kinds[call->op].build, kinds[call->op].then);
}
