/* The making of contexts, each by a helper process and one call to the server. */
#pragma once

#include "rpc/gss/wire.h"

/* How one has ended. With neither of the two, it may well succeed if it is begun again. */
struct gss_negotiated {
    const struct gss_association *association; /* Its `id` is the listener's now. */
    nanos expires;
    const struct gss_failure *failure;
    bool after_call; /* The failure may come of a message that was damaged or long delayed. */
};

/* Embedded in whoever wants a context. */
struct gss_applicant {
    /* From the loop. Nothing is reported once the negotiator has been stopped. */
    void (*done)(struct gss_applicant *applicant, const struct gss_negotiated *result);
    bool waiting;
};

struct gss_negotiator {
    struct rpc_auth *auth;
    const struct rpc_host *host;
    struct gss_options options;
    int helpers_fd; /* An epoll of them all, since the loop has room for few descriptors. */
    struct watch watch;
    struct rpc_client *client; /* Null while the list is empty. */
    struct loop *loop;
    LIST_HEAD(, gss_negotiation) all;
};

/* False if descriptors ran out. */
bool negotiator_init(struct gss_negotiator *negotiator, struct rpc_auth *auth,
                     const struct rpc_host *host, const struct gss_options *options);
/* Ends all, once the client has forgotten their calls. It can be used again afterwards. */
void negotiator_stop(struct gss_negotiator *negotiator);
void negotiator_free(struct gss_negotiator *negotiator);

/* A null `user` is the daemon's own. 0, or an errno value and no report. */
int negotiation_begin(struct gss_negotiator *negotiator, struct rpc_client *client,
                      const struct cred *user, struct gss_applicant *applicant);

/* The `seal` and `unseal` of a negotiation's own call. */
size_t negotiation_seal(const struct rpc_call *call, const struct message_head *head,
                        char *message);
int negotiation_unseal(struct rpc_call *call, struct iovec reply);
