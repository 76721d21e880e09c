/*
 * Each user's contexts, and which one a call goes under.
 *
 * A server silently drops a call whose number is a window behind the highest that it has seen. So a
 * context's unanswered calls all lie within one window, and a slow one stops that context. A user
 * then gets a further one.
 */
#include <stdlib.h>

#include "base/hash.h"
#include "base/log.h"
#include "rpc/gss/negotiation.h"

#define SEQUENCE_END UINT32_C(0x80000000)
#define FURTHER_CONTEXT_PAUSE (10 * SECOND) /* After a failure to get one. */
#define REMINDER_INTERVAL (60 * SECOND)

enum { CONTEXTS_MAX = 8 };
/* A refusal bears no checksum, and the call may have been damaged. The third in a row is final. */
enum { REFUSALS_MAX = 3 };

struct gss_context {
    TAILQ_ENTRY(gss_context) link;
    struct gss_user *user;
    struct gss_association association;
    nanos made_at;
    nanos expires;
    uint32_t next_sequence;
    struct rpc_call_queue unanswered; /* By their latest numbers. */
    bool proven;                      /* The server has answered under it. */
    bool retired;                     /* It is off the user's list, and goes with its last call. */
};

struct gss_user {
    UT_hash_handle hh;
    uint32_t uid;
    struct rpc_gss *gss;
    TAILQ_HEAD(, gss_context) contexts;
    unsigned context_count;
    bool had_context;
    struct gss_applicant applicant;
    nanos asked_at;
    nanos failed_asking_at; /* Calls from before then have had their chance. 0 if it succeeded. */
    unsigned refusals;
    nanos next_reminder;
};

struct rpc_gss {
    struct rpc_auth auth;
    struct gss_negotiator negotiator;
    struct gss_user *users;
    struct gss_failure failure;
};

static struct rpc_gss *gss_of(const struct rpc_auth *auth)
{
    return CONTAINER_OF(auth, struct rpc_gss, auth);
}

static void collect(struct gss_context *context)
{
    if (!context->retired || !TAILQ_EMPTY(&context->unanswered))
        return;
    gss_delete_sec_context(&(OM_uint32){0}, &context->association.id, GSS_C_NO_BUFFER);
    free(context);
}

/* Those that have expired by `now`, and those made before `suspect`. */
static void retire(struct gss_user *user, nanos now, nanos suspect)
{
    struct gss_context *context;
    struct gss_context *next;
    TAILQ_FOREACH_SAFE(context, &user->contexts, link, next) {
        if (context->expires > now && context->made_at > suspect &&
            context->next_sequence < SEQUENCE_END)
            continue;
        TAILQ_REMOVE(&user->contexts, context, link);
        user->context_count--;
        user->failed_asking_at = 0;
        context->retired = true;
        collect(context);
    }
}

static bool has_room(const struct gss_context *context, const struct rpc_call *oldest)
{
    return context->next_sequence < SEQUENCE_END &&
           (!oldest || context->next_sequence - oldest->auth.latest < context->association.window);
}

static void report(struct gss_user *user, const struct rpc_client *client,
                   const struct gss_failure *failure)
{
    nanos now = timers_now(client->timers);
    user->gss->failure = *failure;
    if (client->policy.impatient || now < user->next_reminder)
        return;
    user->next_reminder = now + REMINDER_INTERVAL;
    log_warning("server %s: %s%s%s", client->policy.server, failure->cause.text,
                gss_remedy(failure), user->had_context ? ". Written data is kept meanwhile" : "");
}

static bool add_context(struct gss_user *user, const struct gss_negotiated *result, nanos now)
{
    struct gss_context *context = malloc(sizeof *context);
    if (!context) {
        gss_delete_sec_context(&(OM_uint32){0}, &(gss_ctx_id_t){result->association->id},
                               GSS_C_NO_BUFFER);
        return false;
    }
    *context = (struct gss_context){.user = user,
                                    .association = *result->association,
                                    .made_at = now,
                                    .expires = result->expires,
                                    .next_sequence = 1};
    TAILQ_INIT(&context->unanswered);
    TAILQ_INSERT_TAIL(&user->contexts, context, link);
    user->context_count++;
    user->had_context = true;
    return true;
}

static void negotiated(struct gss_applicant *applicant, const struct gss_negotiated *result)
{
    struct gss_user *user = CONTAINER_OF(applicant, struct gss_user, applicant);
    const struct rpc_client *client = user->gss->negotiator.client;
    if (!result->association && !result->failure)
        return;
    if (result->after_call && ++user->refusals < REFUSALS_MAX)
        return;
    user->refusals = 0;
    bool added = result->association && add_context(user, result, timers_now(client->timers));
    user->failed_asking_at = added ? 0 : user->asked_at;
    if (result->failure && !user->context_count)
        report(user, client, result->failure);
}

static void ask(struct gss_user *user, struct rpc_client *client, const struct cred *cred)
{
    struct gss_negotiator *negotiator = &user->gss->negotiator;
    bool own = user->uid == negotiator->host->cred.uid;
    user->asked_at = timers_now(client->timers);
    int error = negotiation_begin(negotiator, client, own ? NULL : cred, &user->applicant);
    if (!error)
        return;
    struct gss_failure failure = {.culprit = GSS_DAEMON};
    error_set(&failure.cause, "no process can be started to get a Kerberos ticket for user %u: %s",
              user->uid, strerror(error));
    user->failed_asking_at = user->asked_at;
    report(user, client, &failure);
}

/* Null if memory ran out. */
static struct gss_user *user_of(struct rpc_gss *gss, uint32_t uid)
{
    struct gss_user *user;
    HASH_FIND(hh, gss->users, &uid, sizeof uid, user);
    if (user || !(user = malloc(sizeof *user)))
        return user;
    *user = (struct gss_user){.uid = uid, .gss = gss, .applicant.done = negotiated};
    TAILQ_INIT(&user->contexts);
    HASH_ADD(hh, gss->users, uid, sizeof uid, user);
    if (user->hh.tbl)
        return user;
    free(user);
    return NULL;
}

static bool is_hopeless(const struct gss_user *user, const struct rpc_call *call)
{
    return !user->context_count && user->failed_asking_at &&
           call->submitted <= user->failed_asking_at;
}

static int admit_as(struct rpc_gss *gss, struct rpc_call *call, const struct cred *cred)
{
    struct gss_user *user = user_of(gss, cred->uid);
    if (!user)
        return ENOMEM;
    nanos now = timers_now(call->client->timers);
    retire(user, now, 0);
    TAILQ_FOREACH(call->auth.context, &user->contexts, link)
        if (has_room(call->auth.context, TAILQ_FIRST(&call->auth.context->unanswered)))
            return 0;
    /* A failure is not remembered for later calls, which may follow a kinit. */
    bool due = user->context_count ? user->context_count < CONTEXTS_MAX &&
                                         (!user->failed_asking_at ||
                                          now - user->failed_asking_at > FURTHER_CONTEXT_PAUSE)
                                   : !is_hopeless(user, call);
    if (due && !user->applicant.waiting)
        ask(user, call->client, cred);
    return is_hopeless(user, call) ? RPC_NO_TICKET : EAGAIN;
}

static int admit(struct rpc_auth *auth, struct rpc_call *call)
{
    struct rpc_gss *gss = gss_of(auth);
    const struct cred *own = &gss->negotiator.host->cred;
    if (call->control)
        return 0;
    int verdict =
        admit_as(gss, call, call->cred && gss->negotiator.options.many_users ? call->cred : own);
    return verdict == RPC_NO_TICKET && call->releases ? admit_as(gss, call, own) : verdict;
}

static size_t sequences_kept(const struct rpc_call_auth *auth)
{
    return min_u64(auth->sealed, ARRAY_LENGTH(auth->sequences));
}

/* A copy goes long after the transmission before it, which the server has then seen or lost. */
static int seal(struct rpc_call *call, const struct message_head *head, char *message,
                size_t *length)
{
    if (call->control) {
        *length = negotiation_seal(call, head, message);
        return 0;
    }
    struct rpc_call_auth *auth = &call->auth;
    struct gss_context *context = auth->context;
    const struct rpc_call *oldest = TAILQ_FIRST(&context->unanswered);
    if (auth->sealed && !has_room(context, oldest == call ? TAILQ_NEXT(call, auth.link) : oldest))
        return EAGAIN;
    if (!gss_put_call(&context->association, context->next_sequence, call, head, message, length)) {
        context->expires = 0;
        return RPC_NO_TICKET;
    }
    if (auth->sealed)
        TAILQ_REMOVE(&context->unanswered, call, auth.link);
    TAILQ_INSERT_TAIL(&context->unanswered, call, auth.link);
    /* A server answers the first, or else one of the latest. */
    size_t place = auth->sealed ? 1 + (auth->sealed - 1) % (ARRAY_LENGTH(auth->sequences) - 1) : 0;
    auth->sequences[place] = auth->latest = context->next_sequence++;
    auth->sealed++;
    return 0;
}

/* The server may have restarted, and then knows none of the user's contexts. */
static int refused(struct rpc_call *call)
{
    struct gss_context *context = call->auth.context;
    struct gss_user *user = context->user;
    call->auth.refusals += !context->proven;
    if (!context->retired)
        retire(user, timers_now(call->client->timers), call->sent_at);
    if (call->auth.refusals < REFUSALS_MAX)
        return RPC_CONTEXT_REFUSED;
    struct gss_failure failure = {.culprit = GSS_SERVER};
    error_set(&failure.cause, "each Kerberos context of user %u is rejected as soon as it is made",
              user->uid);
    report(user, call->client, &failure);
    return RPC_NO_TICKET;
}

static int unseal(struct rpc_call *call, struct iovec *reply)
{
    if (call->control)
        return negotiation_unseal(call, *reply);
    struct gss_context *context = call->auth.context;
    int outcome = gss_get_reply(&context->association, call->auth.sequences,
                                sequences_kept(&call->auth), reply);
    if (!outcome && !context->proven) {
        context->proven = true;
        context->user->next_reminder = 0;
    }
    return outcome == RPC_CONTEXT_REFUSED ? refused(call) : outcome;
}

static void release(struct rpc_call *call)
{
    if (!call->auth.sealed)
        return;
    call->auth.sealed = 0;
    TAILQ_REMOVE(&call->auth.context->unanswered, call, auth.link);
    collect(call->auth.context);
}

static void close_auth(struct rpc_auth *auth)
{
    negotiator_stop(&gss_of(auth)->negotiator);
}

struct rpc_auth *rpc_gss_create(const struct rpc_host *host, const struct gss_options *options)
{
    struct rpc_gss *gss = calloc(1, sizeof *gss);
    if (!gss || !negotiator_init(&gss->negotiator, &gss->auth, host, options)) {
        free(gss);
        return NULL;
    }
    gss->auth = (struct rpc_auth){
        .admit = admit, .seal = seal, .unseal = unseal, .release = release, .close = close_auth};
    return &gss->auth;
}

void rpc_gss_destroy(struct rpc_auth *auth)
{
    if (!auth)
        return;
    struct rpc_gss *gss = gss_of(auth);
    struct gss_user *user = gss->users;
    HASH_CLEAR(hh, gss->users);
    while (user) {
        struct gss_user *next = user->hh.next;
        retire(user, NEVER, 0);
        free(user);
        user = next;
    }
    negotiator_free(&gss->negotiator);
    free(gss);
}

struct gss_failure rpc_gss_failure(const struct rpc_auth *auth)
{
    return gss_of(auth)->failure;
}
