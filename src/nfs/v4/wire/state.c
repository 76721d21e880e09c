/* The operations on opens and locks. A session makes the owners' sequence numbers unused. */
#include "nfs/v4/wire/operations.h"

enum { WANT_NO_DELEGATION = 0x400, DENY_NONE = 0 };
enum { CREATE_GUARDED = 1, CREATE_EXCLUSIVE_4_1 = 3 };
enum { CLAIM_BY_NAME = 0, CLAIM_BY_RECLAIM = 1, CLAIM_BY_HANDLE = 4 };
enum { DELEGATION_NONE, DELEGATION_READ, DELEGATION_WRITE, DELEGATION_NONE_WITH_REASON };
enum { REASON_CONTENTION = 1, REASON_RESOURCE = 2 };
enum { LOCK_SHARED = 1, LOCK_EXCLUSIVE, LOCK_SHARED_WAITING, LOCK_EXCLUSIVE_WAITING };

static void put_owner(struct xdr *xdr, const struct state_owner *owner)
{
    put_u64(xdr, owner->client_id);
    put_u32(xdr, sizeof owner->number);
    put_u64(xdr, owner->number);
}

static void put_creation(struct xdr *xdr, const struct open_arguments *open,
                         const struct call *call)
{
    put_u32(xdr, open->how == OPEN_EXCLUSIVE ? CREATE_EXCLUSIVE_4_1 : CREATE_GUARDED);
    if (open->how == OPEN_EXCLUSIVE)
        put_u64(xdr, open->verifier);
    put_new_attr(xdr, &(struct new_attr){.fields = SET_MODE, .mode = call->set.mode},
                 (struct owner_names){0});
    put_u32(xdr, CLAIM_BY_NAME);
    put_string(xdr, call->name);
}

DEFINE_PUT(put_open)
{
    const struct open_arguments *open = data;
    bool creates = open->how == OPEN_GUARDED || open->how == OPEN_EXCLUSIVE;
    put_u32(xdr, 0);
    put_u32(xdr, open->access | WANT_NO_DELEGATION);
    put_u32(xdr, DENY_NONE);
    put_owner(xdr, &open->owner);
    put_u32(xdr, creates);
    if (creates) {
        put_creation(xdr, open, compound->nfs.call);
    } else if (open->how == OPEN_RECLAIM) {
        put_u32(xdr, CLAIM_BY_RECLAIM);
        put_u32(xdr, DELEGATION_NONE);
    } else {
        put_u32(xdr, CLAIM_BY_HANDLE);
    }
}

/* One that is given against our wish goes unused, and the server revokes it. */
static void skip_delegation(struct xdr *xdr)
{
    uint32_t type = get_u32(xdr);
    xdr_require(xdr, type <= DELEGATION_NONE_WITH_REASON);
    if (type == DELEGATION_NONE_WITH_REASON) {
        uint32_t reason = get_u32(xdr);
        skip_words(xdr, reason == REASON_CONTENTION || reason == REASON_RESOURCE);
    } else if (type != DELEGATION_NONE) {
        skip_words(xdr, 4 + 1);                            /* The stateid, and the recall flag. */
        skip_words(xdr, type == DELEGATION_WRITE ? 3 : 0); /* The space limit. */
        skip_words(xdr, 3);                                /* An ACE, up to its name. */
        get_opaque(xdr);
    }
}

DEFINE_GET(get_open)
{
    struct open_arguments *open = data;
    get_stateid(xdr, &open->stateid);
    xdr_require(xdr, !stateid_anonymous(&open->stateid));
    get_directory_change(xdr, &open->change);
    get_u32(xdr); /* Flags. */
    skip_bitmap(xdr);
    skip_delegation(xdr);
    open->opened = !xdr->bad;
}

DEFINE_PUT(put_close)
{
    put_u32(xdr, 0);
    put_stateid(xdr, data);
}

DEFINE_GET(skip_stateid)
{
    get_stateid(xdr, &(struct stateid){{0}});
}

const struct operation4 op4_open = {OP4_OPEN, put_open, get_open, NULL};
const struct operation4 op4_close = {OP4_CLOSE, put_close, skip_stateid, NULL};

static void put_lock_type(struct xdr *xdr, const struct compound *compound)
{
    put_u32(xdr, compound->nfs.call->lock.exclusive ? LOCK_EXCLUSIVE : LOCK_SHARED);
}

static void put_lock_range(struct xdr *xdr, const struct compound *compound)
{
    struct range range = compound->nfs.call->lock.range;
    put_u64(xdr, range.start);
    put_u64(xdr, range.end == UINT64_MAX ? UINT64_MAX : range_length(range));
}

DEFINE_PUT(put_lock)
{
    const struct lock_arguments *lock = data;
    put_lock_type(xdr, compound);
    put_u32(xdr, lock->reclaim);
    put_lock_range(xdr, compound);
    put_u32(xdr, lock->first);
    if (lock->first)
        put_u32(xdr, 0);
    put_stateid(xdr, &lock->stateid);
    put_u32(xdr, 0);
    if (lock->first)
        put_owner(xdr, &lock->owner);
}

DEFINE_GET(get_lock)
{
    struct lock_arguments *lock = data;
    get_stateid(xdr, &lock->granted);
    xdr_require(xdr, !stateid_anonymous(&lock->granted));
}

DEFINE_PUT(put_lockt)
{
    put_lock_type(xdr, compound);
    put_lock_range(xdr, compound);
    put_owner(xdr, &((const struct lock_arguments *)data)->owner);
}

DEFINE_GET(get_holder)
{
    uint64_t start = get_u64(xdr);
    uint64_t length = get_u64(xdr);
    uint32_t type = get_u32(xdr);
    xdr_require(xdr, start <= INT64_MAX && type >= LOCK_SHARED && type <= LOCK_EXCLUSIVE_WAITING);
    if (xdr->bad)
        return;
    struct lock_request *holder = &compound->nfs.call->lock;
    bool to_end = length == 0 || length > INT64_MAX - start;
    holder->range = (struct range){start, to_end ? UINT64_MAX : start + length};
    holder->exclusive = type == LOCK_EXCLUSIVE || type == LOCK_EXCLUSIVE_WAITING;
}

DEFINE_PUT(put_locku)
{
    put_lock_type(xdr, compound);
    put_u32(xdr, 0);
    put_stateid(xdr, &((const struct lock_arguments *)data)->stateid);
    put_lock_range(xdr, compound);
}

const struct operation4 op4_lock = {OP4_LOCK, put_lock, get_lock, NULL};
const struct operation4 op4_lockt = {OP4_LOCKT, put_lockt, NULL, get_holder};
const struct operation4 op4_locku = {OP4_LOCKU, put_locku, skip_stateid, NULL};

DEFINE_PUT(put_test_stateid)
{
    put_u32(xdr, 1);
    put_stateid(xdr, &((const struct stateid_test *)data)->stateid);
}

DEFINE_GET(get_test_stateid)
{
    xdr_require(xdr, get_u32(xdr) == 1);
    ((struct stateid_test *)data)->status = get_u32(xdr);
}

DEFINE_PUT(put_free_stateid)
{
    put_stateid(xdr, data);
}

DEFINE_PUT(put_reclaim_complete)
{
    put_u32(xdr, false); /* For all filesystems. */
}

const struct operation4 op4_test_stateid = {OP4_TEST_STATEID, put_test_stateid, get_test_stateid,
                                            NULL};
const struct operation4 op4_free_stateid = {.number = OP4_FREE_STATEID, .put = put_free_stateid};
const struct operation4 op4_reclaim_complete = {.number = OP4_RECLAIM_COMPLETE,
                                                .put = put_reclaim_complete};
