/*
 * Clients, their leases, and a session for each. As in real servers, neither ends while one of its
 * calls is running, and a grace period ends early once all have finished reclaiming.
 */
#include "internal.h"

#define CONFIRMED UINT32_C(0x80000000)

enum { SLOTS = 16, CACHED_BYTES = 1024 };

struct served_slot {
    uint32_t number;
    bool running;
    bool caches;
    uint32_t call_length;
    bool came_alone;
    uint32_t reply_length;
    char reply[CACHED_BYTES];
};

static struct served_client {
    uint64_t id; /* 0 if it is unknown. */
    bool confirmed;
    bool reclaims_complete;
    bool on_record; /* In stable storage: nobody else has been given its state. */
    nanos renewed_at;
    uint32_t create_sequence; /* Of the latest CREATE_SESSION. */

    uint64_t session; /* 0 for none. */
    uint64_t last_session;
    uint32_t slot_count;
    uint32_t slots_wanted;
    struct served_slot slots[SLOTS];
} clients[CLIENTS];

static uint64_t last_id;
static uint32_t lease;
static bool forgot_replies;

void sessions_start(void)
{
    memset(clients, 0, sizeof clients);
    states_drop(CLIENTS);
    last_id = 0;
    lease = 15 + (uint32_t)draw(76);
    forgot_replies = false;
}

uint32_t lease_seconds(void)
{
    return lease;
}

uint64_t client_id_of(unsigned client)
{
    return clients[client].id;
}

bool server_forgot_replies(void)
{
    return forgot_replies;
}

static bool is_running(const struct served_client *client)
{
    for (size_t i = 0; i < SLOTS; i++)
        if (client->slots[i].running)
            return true;
    return false;
}

static void end_session(struct served_client *client)
{
    forgot_replies |= client->session != 0;
    client->session = 0;
}

static void end_lease(unsigned index)
{
    trace("the lease of client %u ends", index);
    end_session(&clients[index]);
    clients[index] = (struct served_client){0};
    states_drop(index);
    locks_forfeit(index);
    totals->lost_leases++;
}

static bool has_expired(const struct served_client *client)
{
    return client->confirmed && timers.fake_now > client->renewed_at + lease * SECOND;
}

static void end_expired_leases(void)
{
    for (unsigned i = 0; i < CLIENTS; i++)
        if (has_expired(&clients[i]) && !is_running(&clients[i]))
            end_lease(i);
}

static void end_grace_if_complete(void)
{
    for (size_t i = 0; i < CLIENTS; i++)
        if (clients[i].on_record && !clients[i].reclaims_complete)
            return;
    locks_end_grace();
}

void sessions_crash(bool was_in_grace)
{
    bool has_grace = !one_in(4);
    for (struct served_client *client = clients; client < clients + CLIENTS; client++) {
        end_session(client);
        /* RFC 8881, 8.4.3: one that let the last grace period pass has nothing to reclaim. */
        bool kept_state = client->on_record && (client->reclaims_complete || was_in_grace);
        *client = (struct served_client){.on_record = kept_state && has_grace};
    }
    states_drop(CLIENTS);
    end_grace_if_complete();
}

void sessions_strike(bool harms)
{
    unsigned index = (unsigned)draw(CLIENTS);
    struct served_client *client = &clients[index];
    if (!client->session)
        return;
    client->slots_wanted = 1 + (uint32_t)draw(client->slot_count);
    if (is_running(client) || one_in(2))
        return;
    if (!harms) {
        trace("client %u loses its session", index);
        end_session(client);
        totals->lost_sessions++;
    } else if (one_in(2)) {
        end_lease(index);
    } else {
        trace("the state of client %u is revoked", index);
        client->on_record = false; /* RFC 8881, 8.4.3: or it could reclaim what it has lost. */
        states_revoke(index);
        locks_forfeit(index);
        totals->revocations++;
    }
}

void sessions_check_idle(void)
{
    for (unsigned i = 0; i < CLIENTS; i++) {
        if (!clients[i].session || has_expired(&clients[i]))
            fail_seed("client %u has not kept its session and its lease", i);
        /* An OPEN whose reply went with its session leaves state that its client cannot name. */
        if (!forgot_replies && states_remain(i))
            fail_seed("client %u has left a stateid on the server", i);
    }
}

uint32_t grace_status(unsigned client, bool reclaims)
{
    bool complete = clients[client].reclaims_complete;
    if (reclaims)
        return server_in_grace() && clients[client].on_record && !complete ? 0 : ERR4_NO_GRACE;
    return server_in_grace() || !complete ? ERR4_GRACE : 0;
}

uint32_t serve_exchange_id(struct run *run)
{
    struct served_client *client = &clients[run->served->client];
    end_expired_leases();
    if (!client->id)
        client->id = ++last_id;
    put_u64(&run->out, client->id);
    put_u32(&run->out, client->create_sequence + 1);
    put_u32(&run->out, client->confirmed ? CONFIRMED : 0);
    put_u32(&run->out, 0);
    return 0;
}

static void put_session(struct xdr *out, uint64_t session)
{
    put_u64(out, session);
    put_u64(out, ~session);
}

static uint64_t get_session(struct xdr *in)
{
    uint64_t session = get_u64(in);
    return get_u64(in) == ~session ? session : UINT64_MAX;
}

/* The call would be sent anew, and its first copy could then undo later ones. */
static void check_drained(const struct run *run)
{
    if (is_running(&clients[run->served->client]))
        fail_seed("client %u leaves a session in which a call is running", run->served->client);
}

uint32_t serve_create_session(struct run *run)
{
    struct served_client *client = &clients[run->served->client];
    if (get_u64(&run->in) != client->id)
        return ERR4_STALE_CLIENTID;
    uint32_t sequence = get_u32(&run->in);
    if (sequence == client->create_sequence + 1) {
        check_drained(run);
        memset(client->slots, 0, sizeof client->slots);
        client->create_sequence = sequence;
        client->session = client->last_session = ++last_id;
        client->slot_count = client->slots_wanted = 1 + (uint32_t)draw_scaled(SLOTS - 1);
        client->confirmed = true;
        client->renewed_at = timers.fake_now;
    } else if (sequence != client->create_sequence) {
        return ERR4_SEQ_MISORDERED;
    }
    const uint32_t rest[] = {sequence,          0, 0, MIB, MIB, CACHED_BYTES, COMPOUND_STEPS_MAX,
                             client->slot_count};
    put_session(&run->out, client->last_session);
    for (size_t i = 0; i < ARRAY_LENGTH(rest); i++)
        put_u32(&run->out, rest[i]);
    return 0;
}

uint32_t serve_destroy_session(struct run *run)
{
    struct served_client *client = &clients[run->served->client];
    if (get_session(&run->in) != client->session)
        return ERR4_BADSESSION;
    check_drained(run);
    end_session(client);
    return 0;
}

uint32_t serve_reclaim_complete(struct run *run)
{
    struct served_client *client = &clients[run->served->client];
    get_bool(&run->in);
    if (client->reclaims_complete)
        return ERR4_COMPLETE_ALREADY;
    client->reclaims_complete = client->on_record = true;
    end_grace_if_complete();
    return 0;
}

/* A SEQUENCE that comes alone may use up the number of a call that the client has withdrawn. */
static uint32_t answer_copy(struct served_compound *served, const struct served_slot *slot,
                            bool alone)
{
    bool differs = served->call_length != slot->call_length;
    if (differs && !alone && !slot->came_alone)
        fail_seed("client %u sends another call under a slot's last number", served->client);
    totals->late_duplicates += slot->running;
    if (slot->running)
        return one_in(4) ? ERR4_SEQ_MISORDERED : ERR4_DELAY; /* RFC 8881 allows both. */
    if (differs && one_in(2))
        return ERR4_SEQ_FALSE_RETRY;
    if (!slot->caches)
        return ERR4_RETRY_UNCACHED_REP;
    memcpy(served->reply, slot->reply, slot->reply_length);
    served->reply_length = slot->reply_length;
    totals->slot_replays++;
    return 0;
}

uint32_t sequence_begin(struct run *run, bool awaited, bool alone)
{
    struct served_compound *served = run->served;
    struct served_client *client = &clients[served->client];
    end_expired_leases();
    if (get_session(&run->in) != client->session)
        return ERR4_BADSESSION;
    uint32_t number = get_u32(&run->in);
    uint32_t index = get_u32(&run->in);
    uint32_t highest = get_u32(&run->in);
    if (index > highest || highest >= client->slot_count)
        fail_seed("client %u uses a slot that it has not", served->client);
    struct served_slot *slot = &client->slots[index];
    client->renewed_at = timers.fake_now;
    if (number == slot->number)
        return answer_copy(served, slot, alone);
    if (number != slot->number + 1 || slot->running) {
        if (awaited)
            fail_seed("client %u has lost count of a slot's numbers", served->client);
        totals->late_duplicates++;
        return ERR4_SEQ_MISORDERED;
    }
    slot->number = number;
    slot->running = true;
    slot->caches = get_bool(&run->in);
    slot->call_length = served->call_length;
    slot->came_alone = alone;
    served->slot = slot;
    return 0;
}

uint32_t serve_sequence(struct run *run)
{
    const struct served_client *client = &clients[run->served->client];
    put_session(&run->out, get_session(&run->in));
    put_u32(&run->out, get_u32(&run->in));
    put_u32(&run->out, get_u32(&run->in));
    skip_words(&run->in, 2);
    put_u32(&run->out, client->slot_count - 1);
    put_u32(&run->out, client->slots_wanted - 1);
    put_u32(&run->out, states_revoked(run->served->client) ? SEQUENCE_ADMIN_REVOKED : 0);
    return 0;
}

void sequence_end(const struct served_compound *served)
{
    struct served_slot *slot = served->slot;
    slot->running = false;
    if (!slot->caches)
        return;
    if (served->reply_length > CACHED_BYTES)
        fail_seed("client %u wants too long a reply cached", served->client);
    slot->reply_length = served->reply_length;
    memcpy(slot->reply, served->reply, served->reply_length);
}
