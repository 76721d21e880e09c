/* Mounting: from a host's name to a backend with the export's root and limits. And back. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nfs/mount_errors.h"
#include "nfs/nlm/service.h"
#include "nfs/stateless/client.h"
#include "nfs/stateless/mount_protocol.h"
#include "rpc/call_sync.h"
#include "rpc/program.h"

#define FAREWELL_TIMEO (250 * MILLISECOND)

struct attachment {
    struct backend backend;
    struct client client;
    struct locker locker;
    struct server server;
    struct server_route nfs;
    struct server_route mountd;
};

static struct attachment *attachment_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct attachment, backend);
}

static void submit(struct backend *backend, struct call *call)
{
    if (op_properties[call->op].locks)
        locker_submit(&attachment_of(backend)->locker, call);
    else
        client_submit(&attachment_of(backend)->client, call);
}

static void watch_locks(struct backend *backend, struct lock_watcher *watcher)
{
    locker_watch(&attachment_of(backend)->locker, watcher);
}

static void interrupted(struct channel *channel)
{
    locker_doubt(&CONTAINER_OF(channel, struct attachment, client.channel)->locker);
}

static void abort_calls(struct backend *backend)
{
    channel_abort(&attachment_of(backend)->client.channel);
    channel_abort(&attachment_of(backend)->locker.channel);
}

/* A courtesy that keeps showmount right. The daemon's loop has ended by now. */
static void say_farewell(struct attachment *attachment)
{
    struct loop loop = {0};
    attachment->server.loop = &loop;
    struct channel_policy policy = {.timeo = FAREWELL_TIMEO, .lanes = 1, .impatient = true};
    struct mountd_request unmount = {.request.proc = MOUNTD_UMNT,
                                     .path = attachment->server.options.path};
    errand_run(&attachment->mountd, &policy, &unmount.request);
    attachment->server.loop = NULL;
}

static void destroy(struct backend *backend)
{
    struct attachment *attachment = attachment_of(backend);
    const struct channel *channel = &attachment->client.channel;
    locker_close(&attachment->locker);
    client_close(&attachment->client);
    if (!channel->down && !channel->aborted)
        say_farewell(attachment);
    free(attachment);
}

static enum nfs_mount_result ask_mountd(struct attachment *attachment, struct handle *root,
                                        struct error *error)
{
    const struct server *server = &attachment->server;
    const struct nfs_options *options = &server->options;
    server_route_init(&attachment->mountd, server, mountd_program(options->version),
                      options->mount_transport, options->mountport);
    struct channel_policy policy = server_one_attempt(server, options->mount_transport);
    struct mountd_request mount = {.request.proc = MOUNTD_MNT, .path = options->path};
    int outcome = errand_run(&attachment->mountd, &policy, &mount.request);
    if (outcome)
        return explain_failure(&attachment->mountd, outcome, error);
    if (mount.needs_other_security) {
        error_set(error,
                  "%s exports %s only with Kerberos, which nfschunkfs lacks: allow sec=sys there",
                  options->host, options->path);
        return NFS_REFUSED;
    }
    *root = mount.root;
    return NFS_MOUNTED;
}

static int ask_about_root(struct attachment *attachment, struct nfs_export *export, enum proc proc)
{
    struct call call = {
        .cred = &attachment->server.options.cred,
        .handle = &export->root,
        .context = &export->limits, /* Where FSINFO and PATHCONF put their results. */
    };
    int error = errand_call(&attachment->client, attachment->server.loop, &call, proc);
    if (error || proc != PROC_GETATTR)
        return error;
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

static int describe_export(struct attachment *attachment, struct nfs_export *export)
{
    export->limits = (struct server_limits){.name_max = NAME_MAX};
    int outcome = ask_about_root(attachment, export, PROC_FSINFO);
    if (!outcome)
        outcome = ask_about_root(attachment, export, PROC_GETATTR);
    /* Servers that lack it get by with the usual limit. */
    if (!outcome && attachment->server.options.version == 3)
        (void)ask_about_root(attachment, export, PROC_PATHCONF);
    fit_limits(&export->limits, attachment->server.options.transport);
    return outcome;
}

static void begin_serving(struct attachment *attachment)
{
    const struct nfs_options *options = &attachment->server.options;
    struct channel_policy policy = {
        .server = options->host,
        .recovery = options->recovery,
        .timeo = options->timeo,
        .retrans = options->retrans,
        .lanes = options->transport == NFS_TCP ? options->nconnect : 1,
    };
    channel_set_policy(&attachment->client.channel, &policy);
    attachment->client.channel.interrupted = interrupted;
    locker_init(&attachment->locker, &attachment->client, &attachment->server);
    attachment->backend = (struct backend){
        .submit = submit, .watch_locks = watch_locks, .abort = abort_calls, .destroy = destroy};
}

static enum nfs_mount_result attach_address(struct attachment *attachment, struct stats *stats,
                                            struct nfs_export *export, struct error *error)
{
    const struct server *server = &attachment->server;
    const struct nfs_options *options = &server->options;
    enum nfs_mount_result result = ask_mountd(attachment, &export->root, error);
    if (result != NFS_MOUNTED)
        return result;

    struct client *client = &attachment->client;
    struct channel_policy policy = server_one_attempt(server, options->transport);
    server_route_init(&attachment->nfs, server,
                      options->version == 2 ? &nfs2_program : &nfs3_program, options->transport,
                      options->port);
    client_init(client, options->version, &policy, &attachment->nfs.route, &server->loop->timers,
                stats);
    int outcome = describe_export(attachment, export);
    if (outcome) {
        client_close(client);
        return explain_failure(&attachment->nfs, outcome, error);
    }
    begin_serving(attachment);
    export->backend = &attachment->backend;
    return NFS_MOUNTED;
}

static void set_address(struct server *server, const struct addrinfo *found)
{
    server->address_size = found->ai_addrlen;
    memcpy(&server->address, found->ai_addr, found->ai_addrlen);
    getnameinfo(found->ai_addr, found->ai_addrlen, server->address_text,
                sizeof server->address_text, NULL, 0, NI_NUMERICHOST);
}

static enum nfs_mount_result attach_host(struct attachment *attachment, struct stats *stats,
                                         struct nfs_export *export, struct error *error)
{
    const struct nfs_options *options = &attachment->server.options;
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
        set_address(&attachment->server, next);
        enum nfs_mount_result result = attach_address(attachment, stats, export, &cause);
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
    struct attachment *attachment = calloc(1, sizeof *attachment);
    if (!attachment) {
        error_set(error, "out of memory");
        return NFS_REFUSED;
    }
    struct server *server = &attachment->server;
    server->options = *options;
    server->loop = loop;
    gethostname(server->client_name, sizeof server->client_name - 1);
    enum nfs_mount_result result = attach_host(attachment, stats, export, error);
    if (result != NFS_MOUNTED)
        free(attachment);
    return result;
}
