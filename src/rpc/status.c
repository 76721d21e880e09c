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
    case RPC_NO_TICKET:
    case RPC_CONTEXT_REFUSED:
        return "there is no Kerberos ticket that it accepts";
    case RPC_UNVERIFIED:
        return "a reply fails its Kerberos checksum";
    case RPC_TLS_ABSENT:
        return "it does not offer TLS";
    case RPC_TLS_FAILED:
        return "the TLS handshake failed";
    case RPC_TLS_DAMAGED:
        return "a TLS record was damaged on the way";
    case RPC_CERTIFICATE_UNKNOWN:
        return "its certificate is from an unknown authority";
    case RPC_CERTIFICATE_EXPIRED:
        return "its certificate has expired, or is not yet valid";
    case RPC_CERTIFICATE_MISNAMED:
        return "its certificate is for another name";
    case RPC_CERTIFICATE_UNFIT:
        return "its certificate is badly signed, or not meant for a server";
    case RPC_CERTIFICATE_REJECTED:
        return "it wants a client certificate that it trusts";
    case RPC_CERTIFICATE_ASKED:
        return "it wants a client certificate, and then hangs up without a reason";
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
