/*
 * What the daemon and a helper say, each in one packet on the helper's standard input:
 *
 *   a request -> HELPER_TOKEN -> the server's token -> HELPER_CONTEXT
 *
 * A failure may take the place of either answer.
 */
#pragma once

#include <netdb.h>

#include "rpc/gss/gss.h"

enum { GSS_TOKEN_MAX = 65536 }; /* Active Directory's tickets list all of a user's groups. */

struct helper_request {
    bool as_daemon; /* Or else as `user`. */
    struct cred user;
    char server[NI_MAXHOST];
};

enum helper_verdict { HELPER_TOKEN, HELPER_CONTEXT, HELPER_FAILED };

/* Sent without the bytes that it does not use. */
struct helper_answer {
    enum helper_verdict verdict;
    enum gss_culprit culprit;  /* Of a failure. */
    uint32_t lifetime;         /* Of a context, in seconds. */
    char bytes[GSS_TOKEN_MAX]; /* A token, an exported context, or the cause in words. */
};
