/*
 * Once no call holds a slot, one call at a time:
 *
 *   NEED_SESSION  EXCHANGE_ID and CREATE_SESSION. A server that did not know us adds NEED_RECLAIM
 *   NEED_RECLAIM  each open and lock is reclaimed, those with locks first; then RECLAIM_COMPLETE
 *   NEED_TESTS    TEST_STATEID for each, and FREE_STATEID for those that are revoked
 *
 * A lock that is not reclaimed is lost, and is never taken anew: another client may have held it in
 * between. An open is made anew afterwards, while other calls go on.
 */
#include "nfs/v4/recovery.h"

#include "base/log.h"
#include "nfs/v4/lock.h"
#include "nfs/v4/open.h"

#define PAUSE_MIN (10 * MILLISECOND)
#define PAUSE_MAX (2 * SECOND)

static struct request4 *begin_call(struct client4 *client, bool sessionless, struct open4 *open)
{
    struct request4 *request = &client->recovery.request;
    *request = (struct request4){
        .client = client, .open = open, .persistent = true, .sessionless = sessionless};
    client->recovery.calling = true;
    return request;
}

static void send_own(struct client4 *client, bool sessionless, request_builder *build,
                     request_step *then)
{
    struct request4 *request = begin_call(client, sessionless, NULL);
    request_send(request, request_prepare(request, OP_GETATTR, NULL), PROC_SESSION, build, then);
}

/* False if the answer says nothing of the matter, which then comes up again. */
static bool end_call(struct client4 *client, int outcome)
{
    struct recovery4 *recovery = &client->recovery;
    recovery->calling = false;
    recovery_ask(client, 0);
    if (outcome && client->rpc.policy.impatient)
        recovery->failure = outcome;
    return outcome != ESHUTDOWN &&
           (recovery->request.sessionless || !(recovery->needs & NEED_SESSION));
}

static void slow_down(struct client4 *client)
{
    struct recovery4 *recovery = &client->recovery;
    recovery->not_before = client4_now(client) + recovery->pause;
    recovery->pause = min_i64(max_i64(2 * recovery->pause, PAUSE_MIN), PAUSE_MAX);
}

static void refused(struct client4 *client, int outcome)
{
    struct recovery4 *recovery = &client->recovery;
    recovery->failure = outcome;
    if (++recovery->failures == 2)
        log_error("server %s refuses a new session (%s, status %u), still trying",
                  client->rpc.policy.server, rpc_status_text(outcome),
                  recovery->request.compound.status);
    rpc_client_wake(&client->rpc);
}

static void session_created(struct request4 *request, int outcome)
{
    struct client4 *client = request->client;
    struct recovery4 *recovery = &client->recovery;
    if (!end_call(client, outcome))
        return;
    if (!outcome) {
        client->create_sequence++;
        recovery->session_left = !session_begin(&client->session, &recovery->create);
        outcome = recovery->session_left ? EMSGSIZE : 0;
    } else if (request->compound.status == ERR4_SEQ_MISORDERED) {
        /* Servers differ on whether a failure uses the number up. The last resort is a new life. */
        client->create_sequence++;
        client->verifier += recovery->failures >= 3;
    }
    if (outcome) {
        refused(client, outcome);
        return;
    }
    recovery->needs &= ~(unsigned)NEED_SESSION;
    recovery->failures = 0;
    recovery->not_before = 0;
    client->may_lower_version = false;
    client->renewed_at = client4_now(client);
    client->stats->now.slots = client->session.usable;
    client->stats->count.sessions++;
}

static int build_create_session(struct request4 *request)
{
    struct client4 *client = request->client;
    client->recovery.create = (struct create_session){
        .client_id = client->id, .sequence = client->create_sequence, .asked = session_wishes};
    add_step(request, &op4_create_session, &client->recovery.create);
    return 0;
}

static void identified(struct request4 *request, int outcome)
{
    struct client4 *client = request->client;
    const struct exchange_id *exchange = &client->recovery.exchange;
    if (outcome == EPROTONOSUPPORT && client->may_lower_version &&
        client->minor_version > MINOR_LOWEST) {
        client->minor_version--;
        end_call(client, 0);
        return;
    }
    if (!end_call(client, outcome))
        return;
    if (outcome) {
        refused(client, outcome);
        return;
    }
    if (!exchange->confirmed || exchange->client_id != client->id) {
        client->id = exchange->client_id;
        client->create_sequence = exchange->sequence;
        client->recovery.needs |= NEED_RECLAIM;
    }
    send_own(client, true, build_create_session, session_created);
}

static int build_exchange_id(struct request4 *request)
{
    struct client4 *client = request->client;
    client->recovery.exchange =
        (struct exchange_id){.name = client->name, .verifier = client->verifier};
    add_step(request, &op4_exchange_id, &client->recovery.exchange);
    return 0;
}

static int build_destroy_session(struct request4 *request)
{
    add_step(request, &op4_destroy_session, &request->client->session.id);
    return 0;
}

static void session_destroyed(struct request4 *request, int outcome)
{
    request->client->recovery.session_left = false;
    end_call(request->client, outcome);
}

static void enqueue(struct open4 *open)
{
    struct recovery4 *recovery = &open->client->recovery;
    if (open->queued)
        return;
    open->queued = true;
    open_state_hold(&open->state);
    if (LIST_EMPTY(&open->lockers))
        TAILQ_INSERT_TAIL(&recovery->opens, open, recovery_link);
    else
        TAILQ_INSERT_HEAD(&recovery->opens, open, recovery_link);
}

static void dequeue(struct open4 *open)
{
    TAILQ_REMOVE(&open->client->recovery.opens, open, recovery_link);
    open->queued = false;
    open_state_release(&open->state);
}

static void forget_locker(struct locker4 *locker)
{
    locker->stateid = (struct stateid){{0}};
    locker->number = ++locker->open->client->last_owner;
    locker->suspect = false;
    struct lock *lock;
    TAILQ_FOREACH(lock, &locker->granted, link)
        lock->lost = true;
}

static void forget_open(struct open4 *open)
{
    open->lost_access |= open->access;
    open->access = 0;
    open->suspect = false;
}

static void begin_reclaims(struct client4 *client)
{
    if (client->epoch++)
        log_notice("server %s has restarted, or this mount's lease has run out: reclaiming open "
                   "files and locks",
                   client->rpc.policy.server);
    client->recovery.reclaiming = true;
    struct open4 *open;
    LIST_FOREACH(open, &client->all_opens, link) {
        forget_open(open);
        open->superseded = (struct stateid){{0}};
        struct locker4 *locker;
        LIST_FOREACH(locker, &open->lockers, link)
            forget_locker(locker);
        enqueue(open);
    }
}

static void begin_tests(struct client4 *client)
{
    struct open4 *open;
    LIST_FOREACH(open, &client->all_opens, link) {
        open->suspect = open->access != 0;
        struct locker4 *locker;
        LIST_FOREACH(locker, &open->lockers, link)
            locker->suspect = !stateid_anonymous(&locker->stateid);
        enqueue(open);
    }
}

static void begin_on_locker(struct locker4 *locker)
{
    locker->open->client->recovery.locker = locker;
    locker->in_recovery = true;
}

static void end_on_locker(struct client4 *client)
{
    struct locker4 *locker = client->recovery.locker;
    client->recovery.locker = NULL;
    if (locker) {
        locker->in_recovery = false;
        locker_tidy(locker);
    }
}

static int build_free(struct request4 *request)
{
    add_step(request, &op4_free_stateid, &request->client->recovery.test.stateid);
    return 0;
}

static void freed(struct request4 *request, int outcome)
{
    end_call(request->client, outcome);
}

/* A test that fails proves no stateid good, and a lock in doubt must count as lost. */
static void tested(struct request4 *request, int outcome)
{
    struct client4 *client = request->client;
    struct recovery4 *recovery = &client->recovery;
    struct open4 *open = TAILQ_FIRST(&recovery->opens);
    struct locker4 *locker = recovery->locker;
    uint32_t status = recovery->test.status;
    if (end_call(client, outcome)) {
        bool good = !outcome && (!status || status == ERR4_OLD_STATEID);
        *(locker ? &locker->suspect : &open->suspect) = false;
        if (!good && locker)
            forget_locker(locker);
        else if (!good)
            forget_open(open);
        if (!good && status != ERR4_BAD_STATEID)
            send_own(client, false, build_free, freed);
    }
    end_on_locker(client);
}

static int build_test(struct request4 *request)
{
    add_step(request, &op4_test_stateid, &request->client->recovery.test);
    return 0;
}

static void test(struct client4 *client, const struct stateid *stateid)
{
    client->recovery.test = (struct stateid_test){.stateid = *stateid};
    send_own(client, false, build_test, tested);
}

static void open_reclaimed(struct request4 *request, int outcome)
{
    struct open4 *open = request->open;
    if (!end_call(request->client, outcome))
        return;
    open4_granted(request);
    if (outcome)
        open4_reopen(open);
    else
        open->lost_access = 0;
}

static struct lock *first_to_reclaim(const struct locker4 *locker)
{
    struct lock *lock;
    TAILQ_FOREACH(lock, &locker->granted, link)
        if (lock->lost)
            break;
    return lock;
}

static void lock_reclaimed(struct request4 *request, int outcome)
{
    struct client4 *client = request->client;
    struct locker4 *locker = client->recovery.locker;
    if (end_call(client, outcome)) {
        struct lock *lock = first_to_reclaim(locker);
        lock->lost = false;
        if (outcome)
            locker_lose(locker, lock);
        else
            locker->stateid = request->locking.granted;
    }
    end_on_locker(client);
}

static int build_lock_reclaim(struct request4 *request)
{
    locker_add_lock(request, request->client->recovery.locker, true);
    return 0;
}

/* False if it needs nothing. */
static bool see_to_locker(struct client4 *client, struct locker4 *locker)
{
    struct lock *lock = first_to_reclaim(locker);
    if (!locker->suspect && !lock)
        return false;
    begin_on_locker(locker);
    if (locker->suspect) {
        test(client, &locker->stateid);
    } else if (client->recovery.reclaiming && locker->open->access) {
        struct request4 *request = begin_call(client, false, locker->open);
        request_prepare(request, OP_LOCK, NULL)->lock =
            (struct lock_request){.range = lock->range, .exclusive = lock->exclusive};
        request_send(request, &request->extra, PROC_LOCK, build_lock_reclaim, lock_reclaimed);
    } else {
        locker_lose(locker, lock);
        end_on_locker(client);
    }
    return true;
}

/* Takes one step. The locks' stateids go first, as the open's cannot be freed before them. */
static void see_to_open(struct client4 *client, struct open4 *open)
{
    if (client->recovery.reclaiming && open->lost_access && !open->reopening) {
        open4_send(begin_call(client, false, open), open->lost_access, OPEN_RECLAIM,
                   open_reclaimed);
        return;
    }
    struct locker4 *locker;
    LIST_FOREACH(locker, &open->lockers, link)
        if (see_to_locker(client, locker))
            return;
    if (!stateid_anonymous(&open->superseded)) {
        client->recovery.test.stateid = open->superseded;
        open->superseded = (struct stateid){{0}};
        send_own(client, false, build_free, freed);
    } else if (open->suspect) {
        test(client, &open->stateid);
    } else {
        open4_reopen(open);
        dequeue(open);
    }
}

static void reclaims_completed(struct request4 *request, int outcome)
{
    struct client4 *client = request->client;
    struct recovery4 *recovery = &client->recovery;
    if (request->compound.status == ERR4_COMPLETE_ALREADY)
        outcome = 0;
    if (!end_call(client, outcome))
        return;
    if (outcome) {
        refused(client, outcome);
        slow_down(client);
        return;
    }
    recovery->reclaiming = false;
    if (recovery->limits.lease_seconds)
        client->lease = recovery->limits.lease_seconds * SECOND;
}

static int build_reclaim_complete(struct request4 *request)
{
    request->places = (struct attr_places){.asked = ATTR4(LEASE_TIME),
                                           .limits = &request->client->recovery.limits};
    add_step(request, &op4_reclaim_complete, NULL);
    add_optional_step(request, &op4_putrootfh, NULL);
    add_optional_step(request, &op4_getattr, &request->places);
    return 0;
}

static void make_session(struct client4 *client)
{
    if (client->recovery.session_left) {
        send_own(client, true, build_destroy_session, session_destroyed);
        return;
    }
    slow_down(client); /* Should this one fail. */
    send_own(client, true, build_exchange_id, identified);
}

static void end(struct client4 *client)
{
    struct recovery4 *recovery = &client->recovery;
    recovery->active = false;
    recovery->failures = 0;
    recovery->failure = 0;
    slow_down(client); /* A server may ask for one recovery after another. */
    timer_defer(client->rpc.timers, &client->lease_timer);
    rpc_client_wake(&client->rpc);
}

static void advance(struct client4 *client)
{
    struct recovery4 *recovery = &client->recovery;
    if (recovery->needs & NEED_SESSION) {
        make_session(client);
        return;
    }
    if (recovery->needs & NEED_RECLAIM)
        begin_reclaims(client);
    else if (recovery->needs & NEED_TESTS)
        begin_tests(client);
    recovery->needs = 0;
    while (!recovery->calling && !TAILQ_EMPTY(&recovery->opens))
        see_to_open(client, TAILQ_FIRST(&recovery->opens));
    if (recovery->calling)
        return;
    if (recovery->reclaiming)
        send_own(client, false, build_reclaim_complete, reclaims_completed);
    else
        end(client);
}

static void look(struct timer *timer)
{
    struct client4 *client = CONTAINER_OF(timer, struct client4, recovery.timer);
    struct recovery4 *recovery = &client->recovery;
    nanos now = client4_now(client);
    if (client->rpc.aborted || !recovery->active || recovery->calling || client->session.taken ||
        (recovery->failure && client->rpc.policy.impatient))
        return;
    if (recovery->not_before && now - recovery->not_before > PAUSE_MAX / 2)
        recovery->pause = 0;
    if (now < recovery->not_before)
        timer_arm(client->rpc.timers, timer, recovery->not_before);
    else
        advance(client);
}

void recovery_init(struct client4 *client)
{
    TAILQ_INIT(&client->recovery.opens);
    client->recovery.timer.fire = look;
    recovery_ask(client, NEED_SESSION);
}

void recovery_close(struct client4 *client)
{
    while (!TAILQ_EMPTY(&client->recovery.opens))
        dequeue(TAILQ_FIRST(&client->recovery.opens));
}
