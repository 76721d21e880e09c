/* Which call each file makes next: none in a recovery, then repairs, then those asked for. */
#include "nfs/nlm/client.h"

#include <errno.h>

/* A rebooted host resets a connection only when spoken to, and its grace period may be short. */
#define CHECK_INTERVAL (2 * SECOND)
#define HEARTBEAT (500 * MILLISECOND)

static nanos now(const struct nlm_client *client)
{
    return timers_now(client->service.timers);
}

static struct nlm_file *file_of(struct call *call)
{
    return CONTAINER_OF(call, struct nlm_file, call.call);
}

static void finish(struct nlm_client *client, struct call *call, int error)
{
    struct nfs_client *nfs = client->service.nfs;
    nfs_client_finish_unsent(nfs, call, error == ETIMEDOUT ? nfs->timeout_error : error);
}

static void suspect(struct nlm_client *client, enum nlm_sign sign)
{
    nlm_recovery_suspect(&client->recovery, sign);
    timer_defer(client->service.timers, &client->wake);
}

/* The oldest waiting call, with memory for its outcome, or null. */
static struct call *take_waiting(struct nlm_client *client, struct nlm_file *file)
{
    struct call *call;
    while ((call = TAILQ_FIRST(&file->waiting))) {
        TAILQ_REMOVE(&file->waiting, call, link);
        if (nlm_file_reserve(file))
            break;
        finish(client, call, ENOLCK);
    }
    return call;
}

/* Fails the unsent calls that were submitted by `limit`. An UNLOCK is left to the repairs. */
static void fail_waiting(struct nlm_client *client, struct nlm_file *file, nanos limit, int error)
{
    struct call *call;
    while ((call = TAILQ_FIRST(&file->waiting)) && call->submitted <= limit &&
           (call = take_waiting(client, file))) {
        if (call->op == OP_UNLOCK) {
            nlm_file_record(file, call);
            nlm_file_doubt(file, call);
        }
        finish(client, call, error);
    }
}

static void send_call(struct nlm_client *client, struct call *call, void (*done)(struct call *call))
{
    call->done = done;
    call->context = client;
    client->in_flight++;
    nlm_service_send(&client->service, &file_of(call)->call);
}

static void advance(struct nlm_client *client, struct nlm_file *file);

/* What any answer says of the server. It comes before the answer is recorded. */
static void observe(struct nlm_client *client, struct call *call)
{
    struct nlm_recovery *recovery = &client->recovery;
    struct nlm_file *file = file_of(call);
    /* Over UDP, a silence may be all that a restart shows. */
    bool silence = client->service.rpc.dialer->datagrams && file->call.sent.rpc.timeouts > 1;
    if (call->error == ETIMEDOUT || silence)
        suspect(client, NLM_LOCK_LINK_LOST);
    if (call->error == EBUSY && !recovery->in_grace)
        suspect(client, NLM_ODD_ANSWER);
    if (!call->error || call->error == EAGAIN || call->error == EBUSY)
        recovery->in_grace = call->error == EBUSY;
    if (recovery->signs && call->op == OP_LOCK && call->error != EAGAIN && call->error != EBUSY)
        file->relocked |= !TAILQ_EMPTY(&file->granted);
}

static void end_call(struct nlm_client *client, struct call *call)
{
    struct nlm_file *file = file_of(call);
    if (call->error == ETIMEDOUT)
        fail_waiting(client, file, call->submitted, ETIMEDOUT);
    nlm_file_end_call(file);
    client->in_flight--;
    advance(client, file);
}

static void served(struct call *call)
{
    struct nlm_client *client = call->context;
    struct nlm_file *file = file_of(call);
    int error = call->error;
    observe(client, call);
    if (call->op == OP_TESTLOCK)
        file->serving->lock = call->lock;
    else if (call->op == OP_LOCK ? !error : error != EBUSY)
        nlm_file_record(file, call);
    if (call->op != OP_TESTLOCK && (error == ETIMEDOUT || error == EIO))
        nlm_file_doubt(file, call);
    finish(client, file->serving, error);
    end_call(client, call);
}

static void repaired(struct call *call)
{
    struct nlm_client *client = call->context;
    observe(client, call);
    /* A downgrade that was thought to have failed may have let a rival in. */
    if (call->op == OP_LOCK && call->error == EAGAIN)
        suspect(client, NLM_ODD_ANSWER);
    if (call->error != ETIMEDOUT)
        nlm_file_repaired(file_of(call), now(client));
    end_call(client, call);
}

static void committed(struct call *call)
{
    struct nlm_client *client = call->context;
    struct nlm_recovery *recovery = &client->recovery;
    if (call->error != ETIMEDOUT && !recovery->signs && !recovery->verifier.asked)
        recovery->verifier = nlm_verifier_of(&file_of(call)->call);
    end_call(client, call);
}

static void serve_locally(struct nlm_client *client, struct nlm_file *file)
{
    struct call *call;
    while ((call = TAILQ_FIRST(&file->waiting))) {
        if (call->op != OP_UNLOCK && nlm_service_search(&client->service))
            return;
        if (!(call = take_waiting(client, file)))
            return;
        call->lock.local = call->lock.may_stay_local;
        if (call->lock.local && call->op != OP_TESTLOCK)
            nlm_file_record(file, call);
        finish(client, call, call->lock.local ? 0 : ENOLCK);
    }
}

static void serve(struct nlm_client *client, struct nlm_file *file)
{
    struct call *repair = nlm_file_begin_repair(file, now(client));
    const struct call *first = TAILQ_FIRST(&file->waiting);
    if (repair) {
        send_call(client, repair, repaired);
    } else if (first && first->op == OP_LOCK && !client->recovery.verifier.asked) {
        struct lock lock = nlm_lock_of(first);
        send_call(client, nlm_file_begin_call(file, OP_COMMIT, &lock), committed);
    } else if ((file->serving = take_waiting(client, file))) {
        struct lock lock = nlm_lock_of(file->serving);
        struct call *call = nlm_file_begin_call(file, file->serving->op, &lock);
        call->modelled = file->serving->modelled;
        send_call(client, call, served);
    }
}

/* It may free the file. */
static void advance(struct nlm_client *client, struct nlm_file *file)
{
    struct timers *timers = client->service.timers;
    if (client->recovery.signs) {
        timer_defer(timers, &client->wake);
        return;
    }
    if (client->service.presence != NLM_FOUND)
        serve_locally(client, file);
    else if (!file->calling)
        serve(client, file);
    if (nlm_file_unused(file))
        nlm_file_destroy(&client->files, file);
    else if (!timer_armed(&client->heartbeat))
        timer_arm(timers, &client->heartbeat, now(client) + HEARTBEAT);
}

static void advance_all(struct nlm_client *client)
{
    struct nlm_file *file;
    struct nlm_file *next;
    HASH_ITER(hh, client->files, file, next)
        advance(client, file);
}

static void recover_when_idle(struct timer *timer)
{
    struct nlm_client *client = CONTAINER_OF(timer, struct nlm_client, wake);
    if (client->recovery.signs && !client->recovery.running && !client->in_flight)
        nlm_recovery_run(&client->recovery);
}

static void recovery_timed_out(struct nlm_recovery *recovery, nanos since)
{
    struct nlm_client *client = CONTAINER_OF(recovery, struct nlm_client, recovery);
    struct call *call;
    while ((call = TAILQ_FIRST(&client->held_io)) && call->submitted <= since) {
        TAILQ_REMOVE(&client->held_io, call, link);
        finish(client, call, ETIMEDOUT);
    }
    for (struct nlm_file *file = client->files; file; file = file->hh.next)
        fail_waiting(client, file, since, ETIMEDOUT);
}

static void recovery_ended(struct nlm_recovery *recovery)
{
    struct nlm_client *client = CONTAINER_OF(recovery, struct nlm_client, recovery);
    struct call *call;
    while ((call = TAILQ_FIRST(&client->held_io))) {
        TAILQ_REMOVE(&client->held_io, call, link);
        if (nlm_file_find(client->files, call->handle)->lost_any)
            finish(client, call, EIO);
        else
            nfs_client_submit(client->service.nfs, call);
    }
    for (struct nlm_file *file = client->files; file; file = file->hh.next)
        file->relocked = file->lost_any = false;
    advance_all(client);
}

static void checked(struct call *call)
{
    struct nlm_client *client = call->context;
    struct nlm_file *file = file_of(call);
    observe(client, call);
    if (nlm_check_failed(&client->recovery, file, TAILQ_FIRST(&file->granted)))
        suspect(client, NLM_ODD_ANSWER);
    end_call(client, call);
}

/* A restart takes all locks, so one stands for the rest. An exclusive one shows the most. */
static void check_a_lock(struct nlm_client *client)
{
    struct nlm_file *best = NULL;
    for (struct nlm_file *file = client->files; file; file = file->hh.next) {
        const struct lock *lock = TAILQ_FIRST(&file->granted);
        if (lock && !file->calling && (!best || lock->exclusive))
            best = file;
    }
    if (best)
        send_call(client, nlm_begin_check(best, TAILQ_FIRST(&best->granted)), checked);
}

static void beat(struct timer *timer)
{
    struct nlm_client *client = CONTAINER_OF(timer, struct nlm_client, heartbeat);
    advance_all(client);
    if (!client->files || client->recovery.signs || now(client) < client->next_check)
        return;
    client->next_check = now(client) + CHECK_INTERVAL;
    if (client->service.presence == NLM_FOUND)
        check_a_lock(client);
    else
        nlm_service_search(&client->service);
}

static void searched(struct nlm_service *service, int error)
{
    struct nlm_client *client = CONTAINER_OF(service, struct nlm_client, service);
    for (struct nlm_file *file = client->files; file; file = file->hh.next) {
        if (error)
            fail_waiting(client, file, NEVER, error);
        client->recovery.adopting |= service->presence == NLM_FOUND && !TAILQ_EMPTY(&file->granted);
    }
    if (client->recovery.adopting)
        suspect(client, NLM_ODD_ANSWER);
    advance_all(client);
}

static void lock_link_lost(struct nlm_service *service)
{
    suspect(CONTAINER_OF(service, struct nlm_client, service), NLM_LOCK_LINK_LOST);
}

void nlm_client_nfs_interrupted(struct nlm_client *client)
{
    if (client->service.presence == NLM_FOUND)
        suspect(client, NLM_NFS_LINK_LOST);
}

/* A soft mount's I/O must end, and yet must not reach a server that may have lost its lock. */
static bool must_wait(const struct nlm_client *client, const struct call *call)
{
    if (!client->recovery.stalled || (call->op != OP_READ && call->op != OP_WRITE))
        return false;
    const struct nlm_file *file = nlm_file_find(client->files, call->handle);
    return file && !TAILQ_EMPTY(&file->granted);
}

bool nlm_client_take(struct nlm_client *client, struct call *call)
{
    if (must_wait(client, call)) {
        TAILQ_INSERT_TAIL(&client->held_io, call, link);
        return true;
    }
    if (!op_properties[call->op].locks)
        return false;
    struct nlm_file *file = nlm_file_obtain(&client->files, call->handle);
    if (file) {
        TAILQ_INSERT_TAIL(&file->waiting, call, link);
        advance(client, file);
    } else {
        finish(client, call, ENOLCK);
    }
    return true;
}

bool nlm_client_quiet(const struct nlm_client *client)
{
    if (client->in_flight || client->recovery.signs)
        return false;
    for (struct nlm_file *file = client->files; file; file = file->hh.next)
        if (!TAILQ_EMPTY(&file->unsure) && !client->service.nfs->rpc.aborted)
            return false;
    return true;
}

void nlm_client_init(struct nlm_client *client, struct nfs_client *nfs,
                     const struct nfs_server *server)
{
    *client = (struct nlm_client){
        .recovery = {.timed_out = recovery_timed_out,
                     .ended = recovery_ended,
                     .service = &client->service,
                     .files = &client->files},
        .wake.fire = recover_when_idle,
        .heartbeat.fire = beat,
    };
    TAILQ_INIT(&client->held_io);
    nlm_service_init(&client->service, nfs, server);
    client->service.searched = searched;
    client->service.interrupted = lock_link_lost;
}

void nlm_client_close(struct nlm_client *client)
{
    nlm_service_close(&client->service);
    timer_cancel(client->service.timers, &client->wake);
    timer_cancel(client->service.timers, &client->heartbeat);
    timer_cancel(client->service.timers, &client->recovery.pause);
    while (client->files)
        nlm_file_destroy(&client->files, client->files);
}
