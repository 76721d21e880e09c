/* The lock manager's protocol, version 4, without the calls that would need a listener. */
#include "nfs/decode.h"
#include "nfs/nlm/service.h"

static const struct nlm_call *nlm_call_of(const struct rpc_call *rpc)
{
    return CONTAINER_OF(rpc, const struct nlm_call, sent.rpc);
}

static nlm_cookie cookie_of(const struct rpc_call *rpc)
{
    return (nlm_cookie){{sizeof rpc->xid, (char *)&rpc->xid}};
}

static nlm4_lock wire_lock(const struct rpc_call *rpc)
{
    const struct nlm_call *nlm = nlm_call_of(rpc);
    const struct call *call = call_of(rpc);
    return (nlm4_lock){
        .caller_name = (char *)nlm->service->server->host.client_name,
        .fh = {{call->handle->length, (char *)call->handle->bytes}},
        .oh = (char *)nlm->owner_name,
        .svid = nlm->svid,
        .l_offset = call->lock.range.start,
        .l_len = call->lock.range.end > INT64_MAX ? 0 : range_length(call->lock.range),
    };
}

static int lock_arguments(const struct rpc_call *rpc, void *arguments)
{
    *(NLM4_LOCKargs *)arguments = (NLM4_LOCKargs){
        .cookie = cookie_of(rpc),
        .exclusive = call_of(rpc)->lock.exclusive,
        .lock = wire_lock(rpc),
        .reclaim = nlm_call_of(rpc)->reclaim,
        .state = nlm_call_of(rpc)->service->host_state,
    };
    return 0;
}

static int unlock_arguments(const struct rpc_call *rpc, void *arguments)
{
    *(NLM4_UNLOCKargs *)arguments = (NLM4_UNLOCKargs){cookie_of(rpc), wire_lock(rpc)};
    return 0;
}

static int test_arguments(const struct rpc_call *rpc, void *arguments)
{
    *(NLM4_TESTargs *)arguments =
        (NLM4_TESTargs){cookie_of(rpc), call_of(rpc)->lock.exclusive, wire_lock(rpc)};
    return 0;
}

static int lock_errno(nlmstat4 status)
{
    switch (status) {
    case NLM4_GRANTED:
        return 0;
    case NLM4_DENIED:
    case NLM4_BLOCKED:
        return EAGAIN;
    case NLM4_DENIED_GRACE_PERIOD:
        return EBUSY;
    case NLM4_STALE_FH:
        return ESTALE;
    default:
        return ENOLCK;
    }
}

static int lock_results(struct rpc_call *rpc, const void *results)
{
    (void)rpc;
    return lock_errno(((const NLM4_LOCKres *)results)->status);
}

static int unlock_results(struct rpc_call *rpc, const void *results)
{
    (void)rpc;
    return lock_errno(((const NLM4_UNLOCKres *)results)->status);
}

static int test_results(struct rpc_call *rpc, const void *results)
{
    const nlm4_testreply *reply = &((const NLM4_TESTres *)results)->reply;
    const nlm4_holder *holder = &reply->nlm4_testreply_u.lock.holder;
    if (reply->status != NLM4_DENIED)
        return lock_errno(reply->status);
    if (holder->l_offset > INT64_MAX)
        return RPC_MALFORMED;
    bool to_end = holder->l_len == 0 || holder->l_len > INT64_MAX - holder->l_offset;
    struct lock_request *lock = &call_of(rpc)->lock;
    lock->range =
        (struct range){holder->l_offset, to_end ? UINT64_MAX : holder->l_offset + holder->l_len};
    lock->exclusive = holder->exclusive;
    lock->owner = (holder->svid - nlm_call_of(rpc)->service->owner_offset) & INT32_MAX;
    return EAGAIN;
}

DEFINE_START(nlm4_lock, NLM4_LOCKargs, NLM4_LOCKres)
DEFINE_START(nlm4_unlock, NLM4_UNLOCKargs, NLM4_UNLOCKres)
DEFINE_START(nlm4_test, NLM4_TESTargs, NLM4_TESTres)

static const struct rpc_procedure procedures[] = {
    [PROC_LOCK] = {NLM4_LOCK, lock_arguments, lock_results, start_nlm4_lock, CODEC(NLM4_LOCKargs),
                   CODEC(NLM4_LOCKres)},
    [PROC_UNLOCK] = {NLM4_UNLOCK, unlock_arguments, unlock_results, start_nlm4_unlock,
                     CODEC(NLM4_UNLOCKargs), CODEC(NLM4_UNLOCKres)},
    [PROC_TESTLOCK] = {NLM4_TEST, test_arguments, test_results, start_nlm4_test,
                       CODEC(NLM4_TESTargs), CODEC(NLM4_TESTres)},
};

const struct rpc_program nlm4_program = {NLM_PROGRAM, NLM_V4, procedures, ARRAY_LENGTH(procedures),
                                         NULL};
