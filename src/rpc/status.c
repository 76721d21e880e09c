#include "rpc/transport.h"

const char *fault_text(int fault)
{
    switch (fault) {
    case FAULT_MALFORMED:
        return "its replies are malformed";
    case FAULT_FRAGMENTED:
        return "it sends replies in several record fragments, which libnfs 6 cannot read; "
               "lower rsize (try 32k), use proto=udp, or build with libnfs 4 or 5";
    case FAULT_DENIED:
        return "it rejects our credentials or source port";
    case FAULT_NO_PROGRAM:
        return "another service answers on that port";
    case FAULT_NO_VERSION:
        return "it does not speak this version of the protocol";
    case FAULT_UNREGISTERED:
        return "the service is not registered with its portmapper";
    case FAULT_NO_PORTMAPPER:
        return "its portmapper does not answer";
    case FAULT_PORT_UNRESERVED:
        return "resvport needs a source port below 1024, and none can be bound";
    case ETIMEDOUT:
        return "timed out";
    case ECONNREFUSED:
        return "connection refused";
    case ECONNRESET:
        return "connection closed";
    default:
        return strerror(fault);
    }
}
