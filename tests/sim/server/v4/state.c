/* Stateids, of opens and of lock owners. The locks themselves are in ../locks.c. */
#include "internal.h"

enum { STATES = 1024, SHARE_MASK = 3 };
enum { CLAIM_BY_RECLAIM = 1, CREATE_EXCLUSIVE = 3, READ_LOCK = 1, WRITE_LOCK = 2 };

static struct served_state {
    uint64_t serial; /* 0 if it is free. */
    unsigned client;
    uint64_t owner;
    uint64_t fileid;
    unsigned access;           /* Of an open. */
    struct served_state *open; /* Of a lock owner. */
    bool revoked;
} states[STATES];

static struct served_state *states_end = states;
static uint64_t last_serial;

static bool belongs_to(const struct served_state *state, unsigned client)
{
    return state->serial && state->client == client;
}

void states_drop(unsigned client)
{
    if (client == CLIENTS)
        states_end = states;
    for (struct served_state *state = states; state < states_end; state++) {
        if (state->client == client)
            state->serial = 0;
    }
}

void states_revoke(unsigned client)
{
    for (struct served_state *state = states; state < states_end; state++) {
        state->revoked |= state->client == client;
    }
}

bool states_revoked(unsigned client)
{
    for (struct served_state *state = states; state < states_end; state++) {
        if (belongs_to(state, client) && state->revoked)
            return true;
    }
    return false;
}

/* No CLOSE can name a file that is gone. */
bool states_remain(unsigned client)
{
    for (struct served_state *state = states; state < states_end; state++) {
        if (belongs_to(state, client) && object_by_number(state->fileid))
            return true;
    }
    return false;
}

static struct served_state *obtain(const struct run *run, uint64_t owner, struct served_state *open)
{
    struct served_state wanted = {.serial = ++last_serial,
                                  .client = run->served->client,
                                  .owner = owner,
                                  .fileid = run->current->attr.fileid,
                                  .open = open};
    struct served_state *place = states_end;
    for (struct served_state *state = states; state < states_end; state++) {
        if (!state->serial)
            place = state;
        else if (state->client == wanted.client && state->owner == owner &&
                 state->fileid == wanted.fileid && state->open == open && !state->revoked)
            return state;
    }
    if (place == states + STATES)
        fail_seed("the server has too many stateids");
    states_end += place == states_end;
    *place = wanted;
    return place;
}

static void write_stateid(struct xdr *out, const struct served_state *state)
{
    put_u32(out, 1);
    put_u32(out, (uint32_t)(state - states));
    put_u64(out, state->serial);
}

/* The anonymous stateid gives 0 and null. */
static uint32_t read_stateid(struct run *run, struct served_state **found)
{
    get_u32(&run->in);
    struct served_state *state = &states[get_u32(&run->in) % STATES];
    uint64_t serial = get_u64(&run->in);
    *found = NULL;
    if (!serial)
        return 0;
    if (state >= states_end || state->serial != serial || state->client != run->served->client)
        return ERR4_BAD_STATEID;
    if (run->current && state->fileid != run->current->attr.fileid)
        fail_seed("client %u uses the stateid of another file", state->client);
    *found = state;
    return state->revoked ? ERR4_ADMIN_REVOKED : 0;
}

static uint32_t read_real_stateid(struct run *run, struct served_state **found)
{
    uint32_t status = read_stateid(run, found);
    if (!status && !*found)
        fail_seed("client %u uses the anonymous stateid for state", run->served->client);
    return status;
}

static uint32_t access_status(const struct served_state *state, unsigned access)
{
    return ((state->open ? state->open : state)->access & access) == access ? 0 : ERR4_OPENMODE;
}

uint32_t check_io(struct run *run, unsigned access)
{
    struct served_state *state;
    uint32_t status = read_stateid(run, &state);
    if (status)
        return status;
    return state ? access_status(state, access) : server_in_grace() ? ERR4_GRACE : 0;
}

static uint64_t read_owner(struct run *run)
{
    if (get_u64(&run->in) != client_id_of(run->served->client))
        fail_seed("client %u names an owner of its former self", run->served->client);
    get_u32(&run->in);
    return get_u64(&run->in);
}

uint32_t serve_open(struct run *run)
{
    get_u32(&run->in);
    unsigned access = get_u32(&run->in) & SHARE_MASK;
    get_u32(&run->in);
    uint64_t owner = read_owner(run);
    bool creates = get_bool(&run->in);
    uint64_t verifier = creates && get_u32(&run->in) == CREATE_EXCLUSIVE ? get_u64(&run->in) : 0;
    if (creates)
        read_new_attr(&run->in);
    bool reclaims = get_u32(&run->in) == CLAIM_BY_RECLAIM;
    skip_words(&run->in, reclaims);

    const struct object *dir = run->current;
    uint64_t before = dir->attr.change;
    uint32_t status = grace_status(run->served->client, reclaims);
    if (!status && creates)
        status = create_current(run, PROC_CREATE, verifier);
    if (status)
        return status;
    struct served_state *open = obtain(run, owner, NULL);
    open->access |= access;
    write_stateid(&run->out, open);
    write_change(&run->out, before, dir);
    put_u32(&run->out, 0);
    put_bitmap(&run->out, 0);
    put_u32(&run->out, 0); /* No delegation. */
    return 0;
}

static bool holds_locks(const struct served_state *state)
{
    const struct object *file = object_by_number(state->fileid);
    return file && !state->revoked &&
           lock_table_holds(&file->locks, lock_owner(state->client, (uint32_t)state->owner),
                            WHOLE_FILE);
}

uint32_t serve_close(struct run *run)
{
    struct served_state *open;
    get_u32(&run->in);
    uint32_t status = read_real_stateid(run, &open);
    if (status)
        return status;
    for (struct served_state *state = states; state < states_end; state++) {
        if (!state->serial || state->open != open || state->revoked)
            continue;
        if (holds_locks(state))
            return ERR4_LOCKS_HELD;
        state->serial = 0;
    }
    write_stateid(&run->out, open);
    open->serial = 0;
    return 0;
}

static struct range read_range(struct xdr *in)
{
    uint64_t start = get_u64(in);
    uint64_t length = get_u64(in);
    return (struct range){start, length == UINT64_MAX ? UINT64_MAX : start + length};
}

static uint32_t execute_lock(struct run *run, struct server_call *sent, uint64_t owner)
{
    struct lock_request *lock = &sent->call.lock;
    lock->owner = (uint32_t)owner;
    if (sent->reclaim)
        locks_pass_on(run->current, sent->client, lock);
    int error = locks_execute(sent, run->current);
    if (error != EAGAIN)
        return error ? ERR4_GRACE : 0;
    put_u64(&run->out, lock->range.start);
    put_u64(&run->out, lock->range.end == UINT64_MAX ? UINT64_MAX : range_length(lock->range));
    put_u32(&run->out, lock->exclusive ? WRITE_LOCK : READ_LOCK);
    put_u64(&run->out, 0);
    put_string(&run->out, "");
    return ERR4_DENIED;
}

uint32_t serve_lock(struct run *run)
{
    struct server_call sent = call_in(run, PROC_LOCK);
    struct served_state *state;
    sent.call.lock.exclusive = get_u32(&run->in) == WRITE_LOCK;
    sent.reclaim = get_bool(&run->in);
    sent.call.lock.range = read_range(&run->in);
    bool first = get_bool(&run->in);
    skip_words(&run->in, first);
    uint32_t status = read_real_stateid(run, &state);
    if (status || (status = grace_status(sent.client, sent.reclaim)) ||
        (status = access_status(state, sent.call.lock.exclusive ? SHARE_WRITE : SHARE_READ)))
        return status;
    get_u32(&run->in);
    uint64_t owner = first ? read_owner(run) : state->owner;
    if (!(status = execute_lock(run, &sent, owner)))
        write_stateid(&run->out, first ? obtain(run, owner, state) : state);
    return status;
}

uint32_t serve_lockt(struct run *run)
{
    struct server_call sent = call_in(run, PROC_TESTLOCK);
    sent.call.lock.exclusive = get_u32(&run->in) == WRITE_LOCK;
    sent.call.lock.range = read_range(&run->in);
    return execute_lock(run, &sent, read_owner(run));
}

uint32_t serve_locku(struct run *run)
{
    struct server_call sent = call_in(run, PROC_UNLOCK);
    struct served_state *state;
    skip_words(&run->in, 2);
    uint32_t status = read_real_stateid(run, &state);
    sent.call.lock.range = read_range(&run->in);
    if (!status && !(status = execute_lock(run, &sent, state->owner)))
        write_stateid(&run->out, state);
    return status;
}

uint32_t serve_test_stateid(struct run *run)
{
    struct served_state *state;
    put_u32(&run->out, get_u32(&run->in));
    put_u32(&run->out, read_real_stateid(run, &state));
    return 0;
}

uint32_t serve_free_stateid(struct run *run)
{
    struct served_state *state;
    uint32_t status = read_real_stateid(run, &state);
    if (!state)
        return status;
    if (!state->revoked && (!state->open || holds_locks(state)))
        return ERR4_LOCKS_HELD;
    state->serial = 0;
    return 0;
}
