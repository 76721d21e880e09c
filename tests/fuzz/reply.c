/* Any reply to any procedure gives an error, or results that keep the promises of backend/call.h.
 */
#include "results.h"

#include "nfs/decode.h"
#include "nfs/nlm/service.h"
#include "nfs/stateless/mount_protocol.h"
#include "rpc/message.h"
#include "rpc/portmap.c" /* NOLINT(bugprone-suspicious-include): its programs are private. */

enum { ASKED = 64 };

static int decode(const struct rpc_program *program, struct rpc_call *rpc, const uint8_t *data,
                  size_t size)
{
    if (!rpc_procedure_of(program, rpc))
        return EOPNOTSUPP;
    void *reply = memcpy(malloc(size), data, size);
    int outcome = message_decode(program, rpc, reply, size);
    free(reply);
    return outcome;
}

static void check_results(const struct call *call, enum proc proc)
{
    assert(!call->object.has_after || call->object.after.size <= INT64_MAX);
    if (proc == PROC_READ || proc == PROC_WRITE)
        assert(call->io.count <= ASKED && (call->io.count || call->io.eof));
    if (proc == PROC_LOOKUP)
        assert(call->found.length && call->found.length <= HANDLE_MAX);
    if (proc == PROC_READDIR || proc == PROC_READDIRPLUS)
        fuzz_check_listing(&call->listing);
    if (proc == PROC_READLINK)
        fuzz_check_link_text(call->text);
}

static void try_nfs(const struct rpc_program *program, enum proc proc, const uint8_t *data,
                    size_t size)
{
    static struct nlm_service service;
    static struct rpc_client client;
    struct server_limits limits;
    struct call call = {0};
    struct buffer buffer = {.bytes = malloc(ASKED)};
    if (proc == PROC_READ || proc == PROC_WRITE)
        call.io = (struct io){.length = ASKED, .into.buffer = &buffer};
    if (proc == PROC_TESTLOCK)
        call.lock.range.end = 1;
    struct nlm_call nlm = {.service = &service};
    nfs_call_init(&nlm.sent, &call, proc, NULL);
    nlm.sent.rpc.client = &client;
    nlm.sent.limits = &limits;
    int outcome = decode(program, &nlm.sent.rpc, data, size);
    if (outcome == 0)
        check_results(&call, proc);
    if (outcome == EAGAIN && proc == PROC_TESTLOCK)
        assert(call.lock.range.start < call.lock.range.end);
    free(buffer.bytes);
}

/* The first byte is the procedure. Every program that has it gets the rest as the reply. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2 || data[0] >= PROC_COUNT)
        return 0;
    unsigned procedure = *data++;
    size--;
    try_nfs(&nfs3_program, procedure, data, size);
    try_nfs(&nfs2_program, procedure, data, size);
    try_nfs(&nlm4_program, procedure, data, size);
    for (unsigned version = 2; version <= 3; version++) {
        struct mountd_call mount = {.rpc.procedure = procedure};
        if (decode(mountd_program(version), &mount.rpc, data, size) == 0 && procedure == MOUNTD_MNT)
            assert(mount.root.length && mount.root.length <= HANDLE_MAX);
        struct port_query query = {.call.procedure = procedure};
        decode(version == 2 ? &portmap2_program : &portmap3_program, &query.call, data, size);
    }
    return 0;
}
