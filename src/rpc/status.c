#include "rpc/status.h"

#include <string.h>

const char *rpc_status_text(int outcome)
{
    switch (outcome) {
    case RPC_MALFORMED:
        return "its replies are malformed";
    case RPC_UNREADABLE:
        return "libnfs cannot read its replies";
    case RPC_LATER:
    case RPC_AGAIN:
        return "it is not ready";
    case RPC_DENIED:
        return "it rejects our credentials or source port";
    case RPC_NO_PROGRAM:
        return "another service answers on that port";
    case RPC_NO_VERSION:
        return "it does not speak this version of the protocol";
    case RPC_UNREGISTERED:
        return "the service is not registered with its portmapper";
    case RPC_NO_PORTMAPPER:
        return "its portmapper does not answer";
    case RPC_PORT_UNRESERVED:
        return "resvport needs a source port below 1024, and none can be bound";
    case ETIMEDOUT:
        return "timed out";
    case ECONNREFUSED:
        return "connection refused";
    case ECONNRESET:
        return "connection closed";
    default:
        return strerror(outcome);
    }
}
