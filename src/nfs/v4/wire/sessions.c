/* The operations on client ids and sessions. */
#include "nfs/v4/wire/operations.h"

#define SUPPORTS_REFERRALS UINT32_C(0x1)
#define USE_WITHOUT_PNFS UINT32_C(0x10000)
#define CONFIRMED UINT32_C(0x80000000)
enum { PROTECTION_NONE = 0, CALLBACK_PROGRAM = 0x40000000 };

DEFINE_PUT(put_exchange_id)
{
    const struct exchange_id *exchange = data;
    put_u64(xdr, exchange->verifier);
    put_string(xdr, exchange->name);
    put_u32(xdr, SUPPORTS_REFERRALS | USE_WITHOUT_PNFS);
    put_u32(xdr, PROTECTION_NONE);
    put_u32(xdr, 0); /* No word on our implementation. */
}

/* The server's names for itself follow, which only matter with several addresses. */
DEFINE_GET(get_exchange_id)
{
    struct exchange_id *exchange = data;
    exchange->client_id = get_u64(xdr);
    exchange->sequence = get_u32(xdr);
    exchange->confirmed = get_u32(xdr) & CONFIRMED;
    xdr_require(xdr, get_u32(xdr) == PROTECTION_NONE);
}

DEFINE_PUT(put_destroy_clientid)
{
    put_u64(xdr, *(const uint64_t *)data);
}

static void put_channel(struct xdr *xdr, const struct channel_limits *limits)
{
    put_u32(xdr, 0); /* No padding of headers. */
    put_u32(xdr, limits->request_bytes);
    put_u32(xdr, limits->reply_bytes);
    put_u32(xdr, limits->cached_reply_bytes);
    put_u32(xdr, limits->operations);
    put_u32(xdr, limits->slots);
    put_u32(xdr, 0); /* No RDMA. */
}

DEFINE_PUT(put_create_session)
{
    /* No connection is ever bound to it, but servers check its limits. */
    static const struct channel_limits back_channel = {4096, 4096, 0, 2, 1};
    const struct create_session *create = data;
    put_u64(xdr, create->client_id);
    put_u32(xdr, create->sequence);
    put_u32(xdr, 0); /* Flags. */
    put_channel(xdr, &create->asked);
    put_channel(xdr, &back_channel);
    put_u32(xdr, CALLBACK_PROGRAM);
    put_u32(xdr, 1);
    put_u32(xdr, AUTH_NONE);
}

DEFINE_GET(get_create_session)
{
    struct create_session *create = data;
    get_fixed(xdr, &create->id, sizeof create->id);
    skip_words(xdr, 3); /* The sequence number, flags and padding. */
    create->granted.request_bytes = get_u32(xdr);
    create->granted.reply_bytes = get_u32(xdr);
    create->granted.cached_reply_bytes = get_u32(xdr);
    create->granted.operations = get_u32(xdr);
    create->granted.slots = get_u32(xdr);
    xdr_require(xdr, create->granted.slots > 0);
}

DEFINE_PUT(put_destroy_session)
{
    put_fixed(xdr, data, sizeof(struct session_id));
}

DEFINE_PUT(put_sequence)
{
    const struct sequence4 *sequence = data;
    put_fixed(xdr, &sequence->session, sizeof sequence->session);
    put_u32(xdr, sequence->number);
    put_u32(xdr, sequence->slot);
    put_u32(xdr, sequence->highest_used);
    put_u32(xdr, sequence->cache);
}

DEFINE_GET(get_sequence)
{
    struct sequence4 *sequence = data;
    struct session_id session;
    get_fixed(xdr, &session, sizeof session);
    xdr_require(xdr, memcmp(&session, &sequence->session, sizeof session) == 0);
    xdr_require(xdr, get_u32(xdr) == sequence->number);
    xdr_require(xdr, get_u32(xdr) == sequence->slot);
    sequence->highest_allowed = get_u32(xdr);
    sequence->highest_wanted = get_u32(xdr);
    sequence->flags = get_u32(xdr);
}

const struct operation4 op4_exchange_id = {OP4_EXCHANGE_ID, put_exchange_id, get_exchange_id, NULL};
const struct operation4 op4_destroy_clientid = {.number = OP4_DESTROY_CLIENTID,
                                                .put = put_destroy_clientid};
const struct operation4 op4_create_session = {OP4_CREATE_SESSION, put_create_session,
                                              get_create_session, NULL};
const struct operation4 op4_destroy_session = {.number = OP4_DESTROY_SESSION,
                                               .put = put_destroy_session};
const struct operation4 op4_sequence = {OP4_SEQUENCE, put_sequence, get_sequence, NULL};
