/* How a call or a connection can fail. */
#pragma once

#include <errno.h>
#include <stdbool.h>

/*
 * An outcome is 0, one of these, or an errno value in its own meaning: the program's error as its
 * decoder gives it, the socket's, ETIMEDOUT at a soft timeout, EMSGSIZE if the call was withdrawn,
 * or ESHUTDOWN after an abort.
 */
enum rpc_status {
    RPC_MALFORMED = 4096, /* The reply cannot be decoded, or cannot be true. */
    RPC_UNREADABLE,       /* For this transport. The next will be of a kind that can read it. */
    RPC_LATER,            /* The program asks for the call again after a while. */
    RPC_AGAIN,            /* The same, at once. */
    RPC_WITHDRAWN,        /* It turned out to be needless before it was sent. */
    RPC_DENIED,           /* The server refused the credentials or the port. */
    RPC_NO_PROGRAM,       /* Something else listens there. */
    RPC_NO_VERSION,
    RPC_UNREGISTERED, /* The portmapper does not know the program. */
    RPC_NO_PORTMAPPER,
    RPC_PORT_UNRESERVED, /* resvport was asked for, and none was to be had. */
    RPC_NO_TICKET,       /* Its user cannot get a security context. */
    RPC_CONTEXT_REFUSED, /* The server has not run it, and may under a new context. */
    RPC_UNVERIFIED,      /* A reply may not be the server's. It ends the connection. */
    /* Why a connection has no TLS, or has lost it. */
    RPC_TLS_ABSENT,
    RPC_TLS_FAILED,
    RPC_TLS_DAMAGED,
    RPC_CERTIFICATE_UNKNOWN,
    RPC_CERTIFICATE_EXPIRED,
    RPC_CERTIFICATE_MISNAMED,
    RPC_CERTIFICATE_UNFIT,
    RPC_CERTIFICATE_REJECTED, /* Ours, or the lack of one. */
    RPC_CERTIFICATE_ASKED,    /* Then it hung up, which may have discarded its reason. */
};

static inline bool rpc_is_tls_fault(int outcome)
{
    return outcome >= RPC_TLS_ABSENT && outcome <= RPC_CERTIFICATE_REJECTED;
}

/* Any outcome, in words that follow a colon. */
const char *rpc_status_text(int outcome);
