#include "nfs/mount_errors.h"

#include <stdio.h>

#include "nfs/decode.h"
#include "rpc/call_sync.h"
#include "rpc/gss/gss.h"

#define PROBE_TIMEO (250 * MILLISECOND)

/* The outcome of a NULL call to this version of NFS. Port 0 asks the portmapper. */
static int probe(const struct nfs_server *server, uint32_t version, enum nfs_transport transport,
                 uint16_t port)
{
    bool datagrams = transport == NFS_UDP;
    struct rpc_program program = {NFS_PROGRAM, version, NULL, 0, NULL};
    struct rpc_endpoint endpoint;
    portmap_endpoint_init(&endpoint, &server->host, &program, datagrams, port);
    endpoint.own_stream = true; /* libnfs tells one refusal from another only in words. */
    endpoint.source_port = RPC_PORT_ANY;
    endpoint.tls = server->tls;
    struct rpc_retry_policy policy = rpc_one_attempt(&server->host, datagrams);
    policy.timeo = datagrams ? PROBE_TIMEO : 8 * PROBE_TIMEO;
    return rpc_call_sync(&endpoint, &policy, &(struct rpc_call){.procedure = RPC_NULL});
}

static bool offers(const struct nfs_server *server, uint32_t version, enum nfs_transport transport,
                   uint16_t port)
{
    return probe(server, version, transport, port) == 0;
}

int nfs_probe(const struct nfs_server *server, uint32_t version)
{
    uint16_t port = server->options.port;
    return probe(server, version, NFS_TCP, port ? port : NFS_USUAL_PORT);
}

static const char *transport_name(enum nfs_transport transport)
{
    return transport == NFS_TCP ? "TCP" : "UDP";
}

static bool is_mountd(const struct rpc_endpoint *endpoint)
{
    return endpoint->program->number == MOUNT_PROGRAM;
}

/* What was asked for is never changed silently, but a choice that works is named. */
static bool name_alternative(const struct nfs_server *server, struct error *error)
{
    static const struct {
        unsigned version;
        enum nfs_transport transport;
        const char *option;
    } choices[] = {
        {3, NFS_TCP, "vers=3,proto=tcp"},
        {3, NFS_UDP, "vers=3,proto=udp"},
        {2, NFS_TCP, "vers=2,proto=tcp"},
        {2, NFS_UDP, "vers=2,proto=udp"},
    };
    const struct nfs_options *options = &server->options;
    for (size_t i = 0; i < ARRAY_LENGTH(choices); i++) {
        if (choices[i].version == options->version && choices[i].transport == options->transport)
            continue;
        if ((server->tls || options->flavors.list[0] != NFS_SEC_SYS) &&
            (choices[i].version == 2 || choices[i].transport == NFS_UDP))
            continue;
        if (offers(server, choices[i].version, choices[i].transport, options->port)) {
            error_set(error,
                      "%s does not offer NFSv%u over %s, but NFSv%u over %s: mount with -o %s",
                      options->host, options->version, transport_name(options->transport),
                      choices[i].version, transport_name(choices[i].transport), choices[i].option);
            return true;
        }
    }
    if (options->version == 4 || nfs_probe(server, 4) != 0)
        return false;
    error_set(error, "%s offers only NFSv4: mount with -o vers=4,proto=tcp", options->host);
    return true;
}

static bool offers_what_was_asked(const struct nfs_server *server)
{
    const struct nfs_options *options = &server->options;
    uint16_t port = options->port ? options->port : NFS_USUAL_PORT;
    return offers(server, options->version, options->transport, port) ||
           (!options->port && offers(server, options->version, options->transport, 0));
}

static enum nfs_mount_result explain_absence(const struct rpc_endpoint *endpoint, int fault,
                                             struct error *error)
{
    const struct nfs_server *server = nfs_server_of(endpoint);
    const char *host = server->options.host;
    const char *service = is_mountd(endpoint) ? "MOUNT" : "NFS";
    const char *transport = transport_name(endpoint->dialer.datagrams ? NFS_UDP : NFS_TCP);
    /* A second look also tells a server that is just starting from one that lacks the version. */
    if (fault != ETIMEDOUT && !offers_what_was_asked(server) && name_alternative(server, error))
        return NFS_REFUSED;

    if (portmapper_failed(endpoint, fault)) {
        error_set(error,
                  "the portmapper of %s (%s port 111) refuses or does not answer: check the host "
                  "and its firewall, start rpcbind there, or give port= and mountport=",
                  host, transport);
    } else if (fault == RPC_UNREGISTERED) {
        error_set(error,
                  "%s has no %s service over %s registered with its portmapper: start its NFS "
                  "server, or give %s",
                  host, service, transport,
                  is_mountd(endpoint) ? "mountport= or another mountproto=" : "port=");
    } else {
        error_set(error,
                  "cannot reach the %s service of %s on %s port %u: %s; check that the server "
                  "runs, its firewall, and %s",
                  service, host, transport, endpoint->port, rpc_status_text(fault),
                  is_mountd(endpoint) ? "mountport=" : "port=");
    }
    bool wrong_service =
        fault == RPC_NO_PROGRAM || fault == RPC_NO_VERSION || fault == RPC_MALFORMED;
    return wrong_service ? NFS_REFUSED : NFS_UNREACHABLE;
}

static void explain_denial(const struct rpc_endpoint *endpoint, int outcome, struct error *error)
{
    const struct nfs_options *options = &nfs_server_of(endpoint)->options;
    const char *remedy = "the export does not admit this host";
    if (endpoint->unreserved && options->source_port == NFS_PORT_ANY)
        remedy = "the export may want a reserved source port, so drop noresvport or export it with "
                 "'insecure'; or it does not admit this host";
    else if (endpoint->unreserved)
        remedy = "the export may want a reserved source port, so mount as root or export it with "
                 "'insecure'; or it does not admit this host";
    else if (outcome == RPC_DENIED)
        remedy =
            "the export may demand another flavour (sec=), such as Kerberos, or TLS (xprtsec=)";
    error_set(error, "%s denied access to %s: %s%s", options->host, options->path,
              is_mountd(endpoint) && outcome == EACCES
                  ? "either it is not exported (showmount -e lists what is), or "
                  : "",
              remedy);
}

enum nfs_mount_result explain_flavors(const struct nfs_options *options, unsigned offered,
                                      struct error *error)
{
    char list[64] = "";
    for (enum nfs_flavor flavor = NFS_SEC_SYS; flavor <= NFS_SEC_KRB5P; flavor++)
        if (offered & 1U << flavor)
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s",
                     *list ? ":" : "sec=", nfs_flavor_name(flavor));
    error_set(error, "%s exports %s only with %s: %s", options->host, options->path,
              offered ? list : "flavours that nfschunkfs lacks",
              offered && !options->flavors.are_default
                  ? "mount with that, or allow what was asked for there"
                  : "allow sec=sys there, since Kerberos needs TCP and a build with GSS-API");
    return NFS_REFUSED;
}

static enum nfs_mount_result explain_kerberos(const struct rpc_endpoint *endpoint,
                                              struct error *error)
{
    const struct nfs_options *options = &nfs_server_of(endpoint)->options;
    struct gss_failure failure = rpc_gss_failure(endpoint->dialer.auth);
    /* NFSv4 has only said that sec=sys will not do. */
    bool guessed = options->flavors.are_default && options->version == 4;
    if (guessed)
        explain_denial(endpoint, RPC_DENIED, error);
    else
        error_set(error, "cannot mount %s of %s with Kerberos", options->path, options->host);
    error_set(error, "%s%s%s%s", error->text, guessed ? ". As for Kerberos, " : ": ",
              failure.cause.text, gss_remedy(&failure));
    return failure.culprit == GSS_KDC ? NFS_UNREACHABLE : NFS_REFUSED;
}

static const char *tls_remedy(const struct tls_options *tls, int fault)
{
    switch (fault) {
    case RPC_CERTIFICATE_UNKNOWN:
        return "name the authority's certificate with tls_ca=FILE";
    case RPC_CERTIFICATE_EXPIRED:
        return "renew it, or check this machine's clock";
    case RPC_CERTIFICATE_MISNAMED:
        return "mount the server by a name in it, or give one with tls_name=NAME";
    case RPC_CERTIFICATE_UNFIT:
        return "have a new one issued";
    case RPC_CERTIFICATE_REJECTED:
        return "give one with xprtsec=mtls, tls_cert=FILE and tls_key=FILE";
    case RPC_CERTIFICATE_ASKED:
        return "see its log, and check xprtsec=mtls, tls_cert=FILE and tls_key=FILE";
    default:
        return tls->probes ? "turn TLS on there and see its log, or give tls_start=connect if it "
                             "speaks TLS from the first byte"
                           : "see its log, and check that this port speaks TLS from the first "
                             "byte: an NFS server's own TLS takes tls_start=probe";
    }
}

static enum nfs_mount_result explain_tls(const struct rpc_endpoint *endpoint, int fault,
                                         struct error *error)
{
    const struct nfs_options *options = &nfs_server_of(endpoint)->options;
    error_set(error, "cannot use TLS with %s on port %u: %s; %s", options->tls.name, endpoint->port,
              rpc_status_text(fault), tls_remedy(&options->tls, fault));
    return rpc_is_tls_fault(fault) ? NFS_REFUSED : NFS_UNREACHABLE;
}

enum nfs_mount_result explain_failure(const struct rpc_endpoint *endpoint, int outcome,
                                      struct error *error)
{
    const struct nfs_options *options = &nfs_server_of(endpoint)->options;
    /* Where the two sides begin differently, one of them hangs up or waits. */
    bool mute = endpoint->accepted && (outcome == ECONNRESET || outcome == ETIMEDOUT);
    if (endpoint->tls && (rpc_is_tls_fault(outcome) || outcome == RPC_CERTIFICATE_ASKED || mute))
        return explain_tls(endpoint, outcome, error);
    /* A server without NFSv2 may still answer MOUNT's version 1, with this. */
    if (outcome == EOPNOTSUPP && name_alternative(nfs_server_of(endpoint), error))
        return NFS_REFUSED;
    switch (outcome) {
    case EACCES:
    case EPERM:
    case RPC_DENIED:
        explain_denial(endpoint, outcome, error);
        return NFS_REFUSED;
    case RPC_NO_TICKET:
        return explain_kerberos(endpoint, error);
    case ENOENT:
        error_set(error, "%s has no export %s: showmount -e %s lists those it has", options->host,
                  options->path, options->host);
        return NFS_REFUSED;
    case RPC_PORT_UNRESERVED:
        error_set(error, "%s: mount as root, or drop resvport", rpc_status_text(outcome));
        return NFS_REFUSED;
    case RPC_LATER:
        error_set(error, "%s is not ready to serve %s: try again later", options->host,
                  options->path);
        return NFS_UNREACHABLE;
    case ENOTDIR:
    case ELOOP:
    case EINVAL:
    case ENAMETOOLONG:
    case ESTALE:
    case EIO:
    case EREMOTEIO:
    case EOPNOTSUPP:
    case ENOMEM:
        error_set(error, "%s cannot serve %s: %s; check the path, and the server's exports and log",
                  options->host, options->path, strerror(outcome));
        return NFS_REFUSED;
    default:
        return explain_absence(endpoint, outcome, error);
    }
}
