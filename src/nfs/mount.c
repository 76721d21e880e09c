/* Mounting: from a host's name to a backend with the export's root and limits. And back. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nfs/decode.h"
#include "nfs/mount_errors.h"
#include "nfs/mount_flavors.h"
#include "nfs/nlm/client.h"
#include "nfs/stateless/client.h"
#include "nfs/stateless/mount_protocol.h"
#include "nfs/v4/mount.h"
#include "rpc/call_sync.h"
#include "rpc/gss/gss.h"

_Static_assert((int)NFS_NCONNECT_MAX <= RPC_CONNECTIONS_MAX, "too few connections for nconnect");

struct nfs_mount {
    struct backend backend;
    struct nfs_client client;
    struct nlm_client locks;
    struct nfs_server server;
    struct rpc_endpoint nfs;
    struct rpc_endpoint mountd;
    bool gave_up; /* An abort has cut calls short. Every unmount ends with one that need not. */
};

static struct nfs_mount *mount_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct nfs_mount, backend);
}

static void submit(struct backend *backend, struct call *call)
{
    if (!nlm_client_take(&mount_of(backend)->locks, call))
        nfs_client_submit(&mount_of(backend)->client, call);
}

static void set_listener(struct backend *backend, struct backend_events *events)
{
    mount_of(backend)->locks.recovery.events = events;
}

static bool quiet(struct backend *backend)
{
    return nlm_client_quiet(&mount_of(backend)->locks);
}

static void interrupted(struct rpc_client *rpc)
{
    nlm_client_nfs_interrupted(&CONTAINER_OF(rpc, struct nfs_mount, client.rpc)->locks);
}

static void abort_calls(struct backend *backend)
{
    struct nfs_mount *mount = mount_of(backend);
    mount->gave_up |= !TAILQ_EMPTY(&mount->client.rpc.by_age);
    rpc_client_abort(&mount->client.rpc);
    rpc_client_abort(&mount->locks.service.rpc);
}

/* A courtesy that keeps showmount right. The daemon's loop has ended by now. */
static void send_unmount(struct nfs_mount *mount)
{
    struct loop loop = {0};
    mount->server.host.loop = &loop;
    struct rpc_retry_policy policy = nfs_unmount_policy();
    struct mountd_call unmount = {.rpc.procedure = MOUNTD_UMNT, .path = mount->server.options.path};
    rpc_call_sync(&mount->mountd, &policy, &unmount.rpc);
    mount->server.host.loop = NULL;
}

static void destroy(struct backend *backend)
{
    struct nfs_mount *mount = mount_of(backend);
    nlm_client_close(&mount->locks);
    nfs_client_close(&mount->client);
    if (!mount->client.rpc.down && !mount->gave_up)
        send_unmount(mount);
    rpc_gss_destroy(mount->nfs.dialer.auth);
    tls_config_free(mount->server.tls);
    free(mount);
}

static enum nfs_mount_result ask_mountd(struct nfs_mount *mount, struct handle *root,
                                        unsigned *flavors, struct error *error)
{
    const struct nfs_server *server = &mount->server;
    const struct nfs_options *options = &server->options;
    portmap_endpoint_init(&mount->mountd, &server->host, mountd_program(options->version),
                          options->mount_transport == NFS_UDP, options->mountport);
    struct rpc_retry_policy policy =
        rpc_one_attempt(&server->host, options->mount_transport == NFS_UDP);
    struct mountd_call mnt = {.rpc.procedure = MOUNTD_MNT, .path = options->path};
    int outcome = rpc_call_sync(&mount->mountd, &policy, &mnt.rpc);
    if (outcome)
        return explain_failure(&mount->mountd, outcome, error);
    *flavors = mnt.flavors;
    *root = mnt.root;
    return NFS_MOUNTED;
}

static void note_done(struct call *call)
{
    call->done = NULL;
}

static int ask_about_root(struct nfs_mount *mount, struct nfs_export *export, enum proc proc)
{
    struct call call = {
        .cred = &mount->server.options.cred,
        .handle = &export->root,
        .done = note_done,
    };
    nfs_client_submit_as(&mount->client, &call, proc);
    while (call.done)
        loop_run_once(mount->server.host.loop);
    if (call.error || proc != PROC_GETATTR)
        return call.error;
    export->root_attr = call.object.after;
    return S_ISDIR(export->root_attr.mode) ? 0 : ENOTDIR;
}

static void fit_limits(struct server_limits *limits, enum nfs_transport transport)
{
    if (transport == NFS_UDP) {
        limits->rsize_max = min_u64(limits->rsize_max, NFS_DATAGRAM_TRANSFER_MAX);
        limits->wsize_max = min_u64(limits->wsize_max, NFS_DATAGRAM_TRANSFER_MAX);
    }
    limits->rsize_preferred = min_u64(limits->rsize_preferred, limits->rsize_max);
    limits->wsize_preferred = min_u64(limits->wsize_preferred, limits->wsize_max);
}

static int describe_export(struct nfs_mount *mount, struct nfs_export *export)
{
    mount->client.limits.name_max = NAME_MAX;
    int outcome = ask_about_root(mount, export, PROC_FSINFO);
    if (!outcome)
        outcome = ask_about_root(mount, export, PROC_GETATTR);
    /* Servers that lack it get by with the usual limit. */
    if (!outcome && mount->server.options.version == 3)
        (void)ask_about_root(mount, export, PROC_PATHCONF);
    export->limits = mount->client.limits;
    fit_limits(&export->limits, mount->server.options.transport);
    return outcome;
}

static void begin_serving(struct nfs_mount *mount)
{
    const struct nfs_options *options = &mount->server.options;
    struct rpc_retry_policy policy = nfs_serving_policy(options);
    rpc_client_set_policy(&mount->client.rpc, &policy);
    if (options->recovery == NFS_SOFTERR)
        mount->client.timeout_error = ETIMEDOUT;
    mount->client.rpc.interrupted = interrupted;
    nlm_client_init(&mount->locks, &mount->client, &mount->server);
    mount->backend = (struct backend){.submit = submit,
                                      .listen = set_listener,
                                      .quiet = quiet,
                                      .abort = abort_calls,
                                      .destroy = destroy};
}

static enum nfs_mount_result attach_with(struct nfs_mount *mount, struct flavor_search *search,
                                         struct stats *stats, struct nfs_export *export,
                                         struct error *error)
{
    const struct nfs_server *server = &mount->server;
    const struct nfs_options *options = &server->options;
    struct nfs_client *client = &mount->client;
    struct rpc_retry_policy policy = rpc_one_attempt(&server->host, options->transport == NFS_UDP);
    portmap_endpoint_init(&mount->nfs, &server->host,
                          options->version == 2 ? &nfs2_program : &nfs3_program,
                          options->transport == NFS_UDP, options->port);
    nfs_client_init(client, options->version, &policy, &mount->nfs.dialer,
                    &server->host.loop->timers, stats);
    search->outcome = nfs_protect(&mount->nfs, search->flavor);
    if (!search->outcome)
        search->outcome = describe_export(mount, export);
    if (search->outcome) {
        nfs_client_close(client);
        enum nfs_mount_result result = explain_failure(&mount->nfs, search->outcome, error);
        rpc_gss_destroy(mount->nfs.dialer.auth);
        return result;
    }
    begin_serving(mount);
    export->backend = &mount->backend;
    export->flavor = search->flavor;
    return NFS_MOUNTED;
}

static enum nfs_mount_result attach_stateless(struct nfs_mount *mount, struct stats *stats,
                                              struct nfs_export *export, struct error *error)
{
    const struct nfs_options *options = &mount->server.options;
    struct flavor_search search = {.wanted = &options->flavors};
    enum nfs_mount_result result = ask_mountd(mount, &export->root, &search.offered, error);
    if (result != NFS_MOUNTED)
        return result;
    if (!flavor_search_next(&search))
        return explain_flavors(options, search.offered, error);
    do
        result = attach_with(mount, &search, stats, export, error);
    while (flavor_search_next(&search));
    return result;
}

static enum nfs_mount_result attach_address(struct nfs_mount *mount, struct stats *stats,
                                            struct nfs_export *export, struct error *error)
{
    const struct nfs_server *server = &mount->server;
    const struct nfs_options *options = &server->options;
    bool may_choose = options->version_is_default && options->transport == NFS_TCP;
    /* A firewall that drops the portmapper's calls would make finding that out slow. */
    bool only_v4 = may_choose && !options->mountport && nfs_probe(server, 3) == RPC_NO_VERSION &&
                   nfs_probe(server, 4) == 0;
    if (options->version == 4 || only_v4)
        return nfs4_attach(server, stats, export, error);

    enum nfs_mount_result result = attach_stateless(mount, stats, export, error);
    if (result == NFS_MOUNTED || !may_choose)
        return result;
    /* A server without MOUNT may be there all the same, and TLS be what fails. */
    int fourth = nfs_probe(server, 4);
    if (fourth != 0 && !(rpc_is_tls_fault(fourth) && result == NFS_UNREACHABLE))
        return result;
    struct error cause;
    enum nfs_mount_result second = nfs4_attach(server, stats, export, &cause);
    if (second != NFS_MOUNTED && nfs_probe(server, 3) == 0)
        return result;
    *error = cause;
    return second;
}

static void set_address(struct nfs_server *server, const struct addrinfo *found)
{
    server->host.address_size = found->ai_addrlen;
    memcpy(&server->host.address, found->ai_addr, found->ai_addrlen);
}

static enum nfs_mount_result attach_host(struct nfs_mount *mount, struct stats *stats,
                                         struct nfs_export *export, struct error *error)
{
    const struct nfs_options *options = &mount->server.options;
    struct addrinfo hints = {.ai_family = options->family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *addresses;
    int failure = getaddrinfo(options->host, NULL, &hints, &addresses);
    if (failure) {
        error_set(error, "cannot resolve host %s: %s; check the name, or give an address",
                  options->host, gai_strerror(failure));
        return failure == EAI_AGAIN ? NFS_UNREACHABLE : NFS_REFUSED;
    }
    /* An export may admit us at one of the server's addresses only. A refusal says the most. */
    enum nfs_mount_result outcome = NFS_UNREACHABLE;
    for (const struct addrinfo *next = addresses; next && outcome != NFS_MOUNTED;
         next = next->ai_next) {
        struct error cause = {0};
        set_address(&mount->server, next);
        enum nfs_mount_result result = attach_address(mount, stats, export, &cause);
        if (result == NFS_MOUNTED || outcome == NFS_UNREACHABLE) {
            outcome = result;
            *error = cause;
        }
    }
    freeaddrinfo(addresses);
    return outcome;
}

enum nfs_mount_result nfs_attach(const struct nfs_options *options, struct loop *loop,
                                 struct stats *stats, struct nfs_export *export,
                                 struct error *error)
{
    struct nfs_mount *mount = calloc(1, sizeof *mount);
    if (!mount) {
        error_set(error, "out of memory");
        return NFS_REFUSED;
    }
    struct nfs_server *server = &mount->server;
    server->options = *options;
    static const enum rpc_source_port source_ports[] = {
        [NFS_PORT_AUTO] = RPC_PORT_AUTO,
        [NFS_PORT_RESERVED] = RPC_PORT_RESERVED,
        [NFS_PORT_ANY] = RPC_PORT_ANY,
    };
    server->host = (struct rpc_host){
        .loop = loop,
        .cred = options->cred,
        .source_port = source_ports[options->source_port],
        .stream_timeo = options->transport == NFS_TCP ? options->timeo * (options->retrans + 1) : 0,
        .datagram_timeo = options->transport == NFS_UDP ? options->timeo : 0,
    };
    gethostname(server->host.client_name, sizeof server->host.client_name - 1);
    bool prepared = !options->uses_tls || (server->tls = tls_config_create(&options->tls, error));
    enum nfs_mount_result result =
        prepared ? attach_host(mount, stats, export, error) : NFS_REFUSED;
    if (result != NFS_MOUNTED)
        tls_config_free(server->tls);
    if (result != NFS_MOUNTED || export->backend != &mount->backend)
        free(mount);
    return result;
}

const char *nfs_library_version(void)
{
    return libnfs_version();
}
