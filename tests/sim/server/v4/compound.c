/* Runs a COMPOUND's operations in turn, up to the first that fails. */
#include "internal.h"

static served_operation *const operations[] = {
    [OP4_ACCESS] = serve_access,
    [OP4_CLOSE] = serve_close,
    [OP4_COMMIT] = serve_commit,
    [OP4_CREATE] = serve_create,
    [OP4_GETATTR] = serve_getattr,
    [OP4_GETFH] = serve_getfh,
    [OP4_LINK] = serve_link,
    [OP4_LOCK] = serve_lock,
    [OP4_LOCKT] = serve_lockt,
    [OP4_LOCKU] = serve_locku,
    [OP4_LOOKUP] = serve_lookup,
    [OP4_OPEN] = serve_open,
    [OP4_PUTFH] = serve_putfh,
    [OP4_PUTROOTFH] = serve_putrootfh,
    [OP4_READ] = serve_read,
    [OP4_READDIR] = serve_readdir,
    [OP4_REMOVE] = serve_remove,
    [OP4_RENAME] = serve_rename,
    [OP4_SAVEFH] = serve_savefh,
    [OP4_SETATTR] = serve_setattr,
    [OP4_VERIFY] = serve_verify,
    [OP4_WRITE] = serve_write,
    [OP4_EXCHANGE_ID] = serve_exchange_id,
    [OP4_CREATE_SESSION] = serve_create_session,
    [OP4_DESTROY_SESSION] = serve_destroy_session,
    [OP4_FREE_STATEID] = serve_free_stateid,
    [OP4_SEQUENCE] = serve_sequence,
    [OP4_TEST_STATEID] = serve_test_stateid,
    [OP4_RECLAIM_COMPLETE] = serve_reclaim_complete,
};

enum { STATUS_AT = 0, COUNT_AT = 8 };

/* Gives the number of operations. */
static uint32_t begin(struct run *run, struct served_compound *served, ZDR zdrs[2])
{
    zdrmem_create(&zdrs[0], served->call, served->call_length, ZDR_DECODE);
    zdrmem_create(&zdrs[1], served->reply, served->reply_length, ZDR_ENCODE);
    *run = (struct run){.served = served, .in.zdr = &zdrs[0], .out.zdr = &zdrs[1]};
    get_opaque(&run->in);
    get_u32(&run->in); /* The minor version. */
    put_u32(&run->out, 0);
    put_string(&run->out, "");
    put_u32(&run->out, 0);
    return get_u32(&run->in);
}

static void patch(struct xdr *out, uint32_t at, uint32_t value)
{
    uint32_t end = zdr_getpos(out->zdr);
    zdr_setpos(out->zdr, at);
    put_u32(out, value);
    zdr_setpos(out->zdr, end);
}

static void end(struct run *run, uint32_t results, uint32_t status)
{
    patch(&run->out, STATUS_AT, status);
    patch(&run->out, COUNT_AT, results);
    if (run->in.bad || run->out.bad)
        fail_seed("client %u: a COMPOUND is cut short, or its reply is", run->served->client);
    run->served->reply_length = zdr_getpos(run->out.zdr);
}

static bool may_delay(uint32_t number)
{
    return number != OP4_SEQUENCE && number != OP4_PUTFH && number != OP4_GETFH &&
           number != OP4_SAVEFH;
}

void compound_run(struct served_compound *served, bool delays)
{
    struct run run;
    ZDR zdrs[2];
    uint32_t count = begin(&run, served, zdrs);
    uint32_t results = 0;
    uint32_t status = 0;
    for (; results < count && !status; results++) {
        uint32_t number = get_u32(&run.in);
        if (number >= ARRAY_LENGTH(operations) || !operations[number])
            fail_seed("client %u sends operation %" PRIu32, served->client, number);
        put_u32(&run.out, number);
        uint32_t status_at = zdr_getpos(run.out.zdr);
        put_u32(&run.out, 0);
        bool delayed =
            (delays && may_delay(number) && one_in(2)) ||
            (served->faulty && number == OP4_GETATTR && results > 2 && server_is_capricious());
        status = delayed ? ERR4_DELAY : operations[number](&run);
        patch(&run.out, status_at, status);
        if (status || may_delay(number))
            trace("client %u: operation %" PRIu32 " on %" PRIu64 " gives %" PRIu32, served->client,
                  number, run.current ? run.current->attr.fileid : 0, status);
    }
    end(&run, results, status);
    if (served->slot)
        sequence_end(served);
}

bool compound_arrive(struct served_compound *served, bool awaited)
{
    struct run run;
    ZDR zdrs[2];
    uint32_t count = begin(&run, served, zdrs);
    if (get_u32(&run.in) != OP4_SEQUENCE) {
        compound_run(served, false);
        return true;
    }
    uint32_t status = sequence_begin(&run, awaited, count == 1);
    if (status) {
        trace("client %u: SEQUENCE gives %" PRIu32, served->client, status);
        put_u32(&run.out, OP4_SEQUENCE);
        put_u32(&run.out, status);
        end(&run, 1, status);
    }
    return !served->slot;
}
