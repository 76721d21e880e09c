#include "nfs/mount_errors.h"

#include "rpc/call_sync.h"
#include "rpc/program.h"

static const char *transport_name(enum nfs_transport transport)
{
    return transport == NFS_TCP ? "TCP" : "UDP";
}

static bool is_mountd(const struct server_route *route)
{
    return route->program->number == MOUNT_PROGRAM;
}

/* No other version or transport is ever chosen silently, but one that works is named. */
static bool name_alternative(const struct server *server, struct error *error)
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
        if (errand_offers(server, choices[i].version, choices[i].transport, options->port)) {
            error_set(error,
                      "%s does not offer NFSv%u over %s, but NFSv%u over %s: mount with -o %s",
                      options->host, options->version, transport_name(options->transport),
                      choices[i].version, transport_name(choices[i].transport), choices[i].option);
            return true;
        }
    }
    /* NFSv4 has a port of its own, and needs no portmapper. */
    uint16_t port = options->port ? options->port : 2049;
    if (!errand_offers(server, 4, NFS_TCP, port))
        return false;
    error_set(error, "%s offers only NFSv4, which nfschunkfs does not speak: enable NFSv3 there",
              options->host);
    return true;
}

static bool offers_what_was_asked(const struct server *server)
{
    const struct nfs_options *options = &server->options;
    uint16_t port = options->port ? options->port : 2049;
    return errand_offers(server, options->version, options->transport, port) ||
           (!options->port && errand_offers(server, options->version, options->transport, 0));
}

static enum nfs_mount_result explain_absence(const struct server_route *route, int fault,
                                             struct error *error)
{
    const struct server *server = route->server;
    const char *host = server->options.host;
    const char *service = is_mountd(route) ? "MOUNT" : "NFS";
    const char *transport = transport_name(route->transport);
    /* A second look also tells a server that is just starting from one that lacks the version. */
    if (fault != ETIMEDOUT && !offers_what_was_asked(server) && name_alternative(server, error))
        return NFS_REFUSED;

    if (portmapper_failed(route, fault)) {
        error_set(error,
                  "the portmapper of %s (%s port 111) refuses or does not answer: check the host "
                  "and its firewall, start rpcbind there, or give port= and mountport=",
                  host, transport);
    } else if (fault == FAULT_UNREGISTERED) {
        error_set(error,
                  "%s has no %s service over %s registered with its portmapper: start its NFS "
                  "server, or give %s",
                  host, service, transport,
                  is_mountd(route) ? "mountport= or another mountproto=" : "port=");
    } else {
        error_set(error,
                  "cannot reach the %s service of %s on %s port %u: %s; check that the server "
                  "runs, its firewall, and %s",
                  service, host, transport, route->port, fault_text(fault),
                  is_mountd(route) ? "mountport=" : "port=");
    }
    bool wrong_service = fault == FAULT_NO_PROGRAM || fault == FAULT_NO_VERSION ||
                         fault == FAULT_MALFORMED || fault == FAULT_FRAGMENTED;
    return wrong_service ? NFS_REFUSED : NFS_UNREACHABLE;
}

static void explain_denial(const struct server_route *route, int outcome, struct error *error)
{
    const struct nfs_options *options = &route->server->options;
    const char *remedy = "the export does not admit this host";
    if (route->unreserved && options->source_port == NFS_PORT_ANY)
        remedy = "the export may want a reserved source port, so drop noresvport or export it with "
                 "'insecure'; or it does not admit this host";
    else if (route->unreserved)
        remedy = "the export may want a reserved source port, so mount as root or export it with "
                 "'insecure'; or it does not admit this host";
    else if (outcome == FAULT_DENIED)
        remedy = "the export may demand Kerberos, which nfschunkfs lacks, so allow sec=sys there";
    error_set(error, "%s denied access to %s: %s%s", options->host, options->path,
              is_mountd(route) && outcome == EACCES
                  ? "either it is not exported (showmount -e lists what is), or "
                  : "",
              remedy);
}

enum nfs_mount_result explain_failure(const struct server_route *route, int outcome,
                                      struct error *error)
{
    const struct nfs_options *options = &route->server->options;
    /* A server without NFSv2 may still answer MOUNT's version 1, with this. */
    if (outcome == EOPNOTSUPP && name_alternative(route->server, error))
        return NFS_REFUSED;
    switch (outcome) {
    case EACCES:
    case EPERM:
    case FAULT_DENIED:
        explain_denial(route, outcome, error);
        return NFS_REFUSED;
    case ENOENT:
        error_set(error, "%s has no export %s: showmount -e %s lists those it has", options->host,
                  options->path, options->host);
        return NFS_REFUSED;
    case FAULT_PORT_UNRESERVED:
        error_set(error, "%s: mount as root, or drop resvport", fault_text(outcome));
        return NFS_REFUSED;
    case FAULT_LATER:
        error_set(error, "%s is not ready to serve %s: try again later", options->host,
                  options->path);
        return NFS_UNREACHABLE;
    case ENOTDIR:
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
        return explain_absence(route, outcome, error);
    }
}
