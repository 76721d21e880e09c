/* How a call or a connection can fail. */
#pragma once

#include <errno.h>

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
};

/* Any outcome, in words that follow a colon. */
const char *rpc_status_text(int outcome);
