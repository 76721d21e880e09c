/* The messages of RPCSEC_GSS. Nothing in a reply is believed before it is verified. */
#pragma once

#include <gssapi/gssapi.h>

#include "rpc/gss/gss.h"
#include "rpc/message.h"

enum { GSS_HANDLE_MAX = 380 /* What a credential has room for. */ };

/* What both sides know of one context. */
struct gss_association {
    gss_ctx_id_t id;
    enum gss_service service;
    uint32_t window;
    uint32_t handle_length;
    char handle[GSS_HANDLE_MAX];
};

/* The server's answer to our token. It points into the reply. */
struct gss_init_result {
    uint32_t major;
    struct iovec token;
    struct iovec verifier;
};

/* Returns the length of the message. */
size_t gss_put_init(enum gss_service service, const struct message_head *head, struct iovec token,
                    char *message);
/* Fills in the association's handle and window. 0, or the call's outcome. */
int gss_get_init(struct iovec reply, struct gss_association *association,
                 struct gss_init_result *result);
/* Whether that answer came from the server, once the association has its `id`. */
bool gss_verify_init(const struct gss_association *association, struct iovec verifier);

/* As the `seal` of struct rpc_auth. False if the library fails. */
bool gss_put_call(const struct gss_association *association, uint32_t sequence,
                  const struct rpc_call *call, const struct message_head *head, char *message,
                  size_t *length);
/* As its `unseal`, for a reply to any of those transmissions. */
int gss_get_reply(const struct gss_association *association, const uint32_t *sequences,
                  size_t count, struct iovec *reply);
