#include "rpc/gss/negotiation.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rpc/gss/helper.h"

#define HELPER_PATIENCE (30 * SECOND)

/* It lives until its helper has exited and its call has ended. */
struct gss_negotiation {
    LIST_ENTRY(gss_negotiation) link;
    struct gss_negotiator *negotiator;
    struct gss_applicant *applicant; /* Null once it has been told. */
    uint32_t uid;
    pid_t helper;
    int fd;                /* -1 once the helper has exited. */
    struct timer patience; /* Armed while it is the helper's turn. */
    bool calling;
    bool called;
    struct rpc_call call;
    struct gss_association association;
    size_t verifier_length;
    char verifier[VERIFIER_MAX];
    size_t token_length; /* Ours, and then the server's. */
    char token[GSS_TOKEN_MAX];
};

static struct gss_negotiation *negotiation_of(const struct rpc_call *call)
{
    return CONTAINER_OF(call, struct gss_negotiation, call);
}

static void await_helper(struct gss_negotiation *negotiation, bool waiting)
{
    struct gss_negotiator *negotiator = negotiation->negotiator;
    struct timers *timers = negotiator->client->timers;
    negotiator->auth->waits -= timer_armed(&negotiation->patience);
    negotiator->auth->waits += waiting;
    if (waiting)
        timer_arm(timers, &negotiation->patience, timers_now(timers) + HELPER_PATIENCE);
    else
        timer_cancel(timers, &negotiation->patience);
}

static struct gss_applicant *dismiss(struct gss_negotiation *negotiation)
{
    struct gss_applicant *applicant = negotiation->applicant;
    negotiation->applicant = NULL;
    await_helper(negotiation, false);
    if (negotiation->fd >= 0)
        kill(negotiation->helper, SIGKILL);
    if (applicant)
        applicant->waiting = false;
    return applicant;
}

static void conclude(struct gss_negotiation *negotiation, const struct gss_negotiated *result)
{
    struct gss_applicant *applicant = dismiss(negotiation);
    if (applicant)
        applicant->done(applicant, result);
    rpc_client_wake(negotiation->negotiator->client);
}

static void fail(struct gss_negotiation *negotiation, enum gss_culprit culprit, const char *cause)
{
    struct gss_failure failure = {.culprit = culprit};
    error_set(&failure.cause, "user %u has no Kerberos context (%s)", negotiation->uid, cause);
    conclude(negotiation,
             &(struct gss_negotiated){.failure = &failure, .after_call = negotiation->called});
}

static void lose_patience(struct timer *timer)
{
    struct gss_negotiation *negotiation = CONTAINER_OF(timer, struct gss_negotiation, patience);
    struct gss_failure failure = {.culprit = GSS_KDC};
    negotiation->negotiator->auth->waits--;
    error_set(&failure.cause, "user %u got no Kerberos ticket in time", negotiation->uid);
    conclude(negotiation, &(struct gss_negotiated){.failure = &failure});
}

/* A helper that has closed its socket is past anything that could wait for this mount. */
static void reap(struct gss_negotiation *negotiation)
{
    epoll_ctl(negotiation->negotiator->helpers_fd, EPOLL_CTL_DEL, negotiation->fd, NULL);
    close(negotiation->fd);
    negotiation->fd = -1;
    kill(negotiation->helper, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(negotiation->helper, NULL, 0));
}

static void collect(struct gss_negotiation *negotiation)
{
    struct gss_negotiator *negotiator = negotiation->negotiator;
    if (negotiation->fd >= 0 || negotiation->calling)
        return;
    LIST_REMOVE(negotiation, link);
    free(negotiation);
    if (LIST_EMPTY(&negotiator->all)) {
        loop_remove(negotiator->loop, &negotiator->watch);
        negotiator->client = NULL;
    }
}

size_t negotiation_seal(const struct rpc_call *call, const struct message_head *head, char *message)
{
    struct gss_negotiation *negotiation = negotiation_of(call);
    return gss_put_init(negotiation->association.service, head,
                        (struct iovec){negotiation->token, negotiation->token_length}, message);
}

int negotiation_unseal(struct rpc_call *call, struct iovec reply)
{
    struct gss_negotiation *negotiation = negotiation_of(call);
    struct gss_init_result result;
    int outcome = gss_get_init(reply, &negotiation->association, &result);
    if (outcome == RPC_CONTEXT_REFUSED)
        return RPC_NO_TICKET; /* Final, as a token is good only once. */
    if (outcome || result.token.iov_len > GSS_TOKEN_MAX)
        return outcome ? outcome : RPC_MALFORMED;
    negotiation->token_length = result.token.iov_len;
    memcpy(negotiation->token, result.token.iov_base, result.token.iov_len);
    negotiation->verifier_length = result.verifier.iov_len;
    memcpy(negotiation->verifier, result.verifier.iov_base, result.verifier.iov_len);
    return 0;
}

static void pass_on_token(struct gss_negotiation *negotiation)
{
    if (send(negotiation->fd, negotiation->token, negotiation->token_length, MSG_NOSIGNAL) < 0)
        fail(negotiation, GSS_DAEMON, strerror(errno));
    else
        await_helper(negotiation, true);
}

static void server_answered(struct rpc_call *call, int outcome)
{
    struct gss_negotiation *negotiation = negotiation_of(call);
    negotiation->calling = false;
    /* A server takes a second copy of the token for an attack. */
    bool spoiled = outcome && (call->resent || outcome == ETIMEDOUT || outcome == ESHUTDOWN);
    if (spoiled || !negotiation->applicant)
        conclude(negotiation, &(struct gss_negotiated){0});
    else if (outcome == RPC_NO_TICKET || outcome == RPC_DENIED)
        fail(negotiation, GSS_SERVER, "the server rejects the ticket");
    else if (outcome)
        fail(negotiation, GSS_SERVER, rpc_status_text(outcome));
    else
        pass_on_token(negotiation);
    collect(negotiation);
}

static void call_server(struct gss_negotiation *negotiation, const char *token, size_t length)
{
    await_helper(negotiation, false);
    negotiation->token_length = length;
    memcpy(negotiation->token, token, length);
    negotiation->calling = negotiation->called = true;
    negotiation->call = (struct rpc_call){.procedure = RPC_NULL,
                                          .control = true,
                                          .length = (uint32_t)length,
                                          .done = server_answered};
    rpc_client_submit(negotiation->negotiator->client, &negotiation->call);
}

static void take_context(struct gss_negotiation *negotiation, struct helper_answer *answer,
                         size_t length)
{
    struct gss_association *association = &negotiation->association;
    struct iovec verifier = {negotiation->verifier, negotiation->verifier_length};
    nanos now = timers_now(negotiation->negotiator->client->timers);
    OM_uint32 minor;
    if (gss_import_sec_context(&minor, &(gss_buffer_desc){length, answer->bytes},
                               &association->id)) {
        fail(negotiation, GSS_DAEMON, "it cannot be taken over from the helper");
    } else if (!gss_verify_init(association, verifier)) {
        gss_delete_sec_context(&minor, &association->id, GSS_C_NO_BUFFER);
        fail(negotiation, GSS_SERVER, rpc_status_text(RPC_UNVERIFIED));
    } else {
        conclude(negotiation, &(struct gss_negotiated){.association = association,
                                                       .expires = now + answer->lifetime * SECOND});
    }
    explicit_bzero(answer->bytes, length);
}

static void take_answer(struct gss_negotiation *negotiation, struct helper_answer *answer,
                        size_t length)
{
    if (answer->verdict == HELPER_TOKEN && !negotiation->called) {
        call_server(negotiation, answer->bytes, length);
    } else if (answer->verdict == HELPER_CONTEXT && negotiation->called && !negotiation->calling) {
        take_context(negotiation, answer, length);
    } else {
        struct gss_failure failure = {.culprit = answer->culprit <= GSS_DAEMON ? answer->culprit
                                                                               : GSS_DAEMON};
        error_set(&failure.cause, "%.*s", (int)length, answer->bytes);
        conclude(negotiation,
                 &(struct gss_negotiated){.failure = &failure, .after_call = negotiation->called});
    }
}

static struct pollfd prepare(struct watch *watch)
{
    return (struct pollfd){.fd = CONTAINER_OF(watch, struct gss_negotiator, watch)->helpers_fd,
                           .events = POLLIN};
}

static void ready(struct watch *watch, short revents)
{
    (void)revents;
    static struct helper_answer answer;
    struct epoll_event event;
    if (epoll_wait(CONTAINER_OF(watch, struct gss_negotiator, watch)->helpers_fd, &event, 1, 0) !=
        1)
        return;
    struct gss_negotiation *negotiation = event.data.ptr;
    ssize_t size = recv(negotiation->fd, &answer, sizeof answer, 0);
    ssize_t length = size - (ssize_t)offsetof(struct helper_answer, bytes);
    if (length >= 0 && negotiation->applicant) {
        take_answer(negotiation, &answer, (size_t)length);
    } else if (size == 0 || (size < 0 && errno != EAGAIN)) {
        reap(negotiation);
        fail(negotiation, GSS_DAEMON, "its helper process has died");
        collect(negotiation);
    }
}

/* A new program, since a copy of the daemon would hold other users' data and keys. */
static int spawn_helper(int socket, pid_t *helper)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    if (!error)
        error = posix_spawn(helper, "/proc/self/exe", &actions, NULL,
                            (char *[]){GSS_HELPER_NAME, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static int start_helper(struct gss_negotiation *negotiation, const struct helper_request *request)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    negotiation->fd = ends[0];
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = negotiation};
    bool ready =
        fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 &&
        send(ends[0], request, sizeof *request, MSG_NOSIGNAL) > 0 &&
        epoll_ctl(negotiation->negotiator->helpers_fd, EPOLL_CTL_ADD, ends[0], &event) == 0;
    int error = ready ? spawn_helper(ends[1], &negotiation->helper) : errno;
    close(ends[1]);
    if (error)
        close(ends[0]);
    return error;
}

int negotiation_begin(struct gss_negotiator *negotiator, struct rpc_client *client,
                      const struct cred *user, struct gss_applicant *applicant)
{
    struct gss_negotiation *negotiation = calloc(1, sizeof *negotiation);
    if (!negotiation)
        return ENOMEM;
    struct helper_request request;
    memset(&request, 0, sizeof request);
    request.as_daemon = !user;
    request.user = user ? *user : negotiator->host->cred;
    snprintf(request.server, sizeof request.server, "%s", negotiator->options.server);
    negotiation->negotiator = negotiator;
    negotiation->applicant = applicant;
    negotiation->uid = request.user.uid;
    negotiation->patience.fire = lose_patience;
    negotiation->association.service = negotiator->options.service;
    int error = start_helper(negotiation, &request);
    if (error) {
        free(negotiation);
        return error;
    }
    if (LIST_EMPTY(&negotiator->all)) {
        negotiator->client = client;
        negotiator->loop = negotiator->host->loop;
        loop_add(negotiator->loop, &negotiator->watch);
    }
    LIST_INSERT_HEAD(&negotiator->all, negotiation, link);
    applicant->waiting = true;
    await_helper(negotiation, true);
    return 0;
}

bool negotiator_init(struct gss_negotiator *negotiator, struct rpc_auth *auth,
                     const struct rpc_host *host, const struct gss_options *options)
{
    *negotiator = (struct gss_negotiator){.auth = auth,
                                          .host = host,
                                          .options = *options,
                                          .helpers_fd = epoll_create1(EPOLL_CLOEXEC),
                                          .watch = {.prepare = prepare, .ready = ready}};
    return negotiator->helpers_fd >= 0;
}

/* There is no mount at such a time, so no helper can be waiting for it. */
void negotiator_stop(struct gss_negotiator *negotiator)
{
    struct gss_negotiation *negotiation;
    struct gss_negotiation *next;
    LIST_FOREACH_SAFE(negotiation, &negotiator->all, link, next) {
        dismiss(negotiation);
        if (negotiation->fd >= 0)
            reap(negotiation);
        negotiation->calling = false;
        collect(negotiation);
    }
}

void negotiator_free(struct gss_negotiator *negotiator)
{
    close(negotiator->helpers_fd);
}
