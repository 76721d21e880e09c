#include "nfs/v4/mount.h"

#include <stdlib.h>

#include "nfs/mount_errors.h"
#include "nfs/mount_flavors.h"
#include "nfs/v4/client.h"
#include "rpc/call_sync.h"
#include "rpc/gss/gss.h"

#define IDMAPD_CONF "/etc/idmapd.conf"
enum { PAGE_BYTES = 4096, TRAIL_MAX = 256, LINKS_MAX = 40 };

struct nfs4_mount {
    struct client4 client;
    struct nfs_server server;
    struct rpc_endpoint endpoint;
};

/* A step of the unmount, after SEQUENCE unless that is null. The server's status, or -1. */
static int64_t part(struct nfs4_mount *mount, struct sequence4 *sequence,
                    const struct operation4 *operation, const void *data)
{
    struct compound compound = {.nfs.rpc.procedure = PROC_SESSION,
                                .minor_version = mount->client.minor_version};
    if (sequence)
        compound_add(&compound, &op4_sequence, sequence);
    compound_add(&compound, operation, data);
    struct rpc_retry_policy policy = nfs_unmount_policy();
    int outcome = rpc_call_sync(&mount->endpoint, &policy, &compound.nfs.rpc);
    return outcome && !compound.status ? -1 : (int64_t)compound.status;
}

/* The SEQUENCE makes the new connection one of the session's, as DESTROY_SESSION demands. */
static int64_t end_client(struct nfs4_mount *mount)
{
    struct client4 *client = &mount->client;
    if (!session_has_room(&client->session, SLOT_FOR_OTHER, false, false))
        return ERR4_CLIENTID_BUSY;
    struct sequence4 sequence;
    session_take(&client->session, SLOT_FOR_OTHER, &sequence);
    if (part(mount, &sequence, &op4_destroy_session, &client->session.id) < 0)
        return -1;
    return part(mount, NULL, &op4_destroy_clientid, &client->id);
}

/* State that we do not know of, as from an OPEN that timed out, goes when we seem to reboot. */
static void say_goodbye(struct nfs4_mount *mount)
{
    struct client4 *client = &mount->client;
    if (end_client(mount) != ERR4_CLIENTID_BUSY)
        return;
    struct exchange_id exchange = {.name = client->name, .verifier = client->verifier + 1};
    if (part(mount, NULL, &op4_exchange_id, &exchange))
        return;
    client->id = exchange.client_id;
    struct create_session create = {
        .client_id = client->id, .sequence = exchange.sequence, .asked = session_wishes};
    if (!part(mount, NULL, &op4_create_session, &create) &&
        session_begin(&client->session, &create))
        end_client(mount);
}

/* The daemon's loop has ended by now, or is not to run. */
static void close_client(struct nfs4_mount *mount)
{
    struct client4 *client = &mount->client;
    struct loop *served = mount->server.host.loop;
    struct loop loop = {0};
    client4_close(client);
    mount->server.host.loop = &loop;
    if (!client->rpc.down && !client->gave_up && !(client->recovery.needs & NEED_SESSION))
        say_goodbye(mount);
    mount->server.host.loop = served;
    rpc_gss_destroy(mount->endpoint.dialer.auth);
}

static void destroy(struct backend *backend)
{
    struct nfs4_mount *mount = CONTAINER_OF(backend, struct nfs4_mount, client.backend);
    close_client(mount);
    tls_config_free(mount->server.tls);
    free(mount);
}

static void note_done(struct call *call)
{
    call->done = NULL;
}

static struct call new_call(const struct nfs4_mount *mount, const struct handle *handle)
{
    return (struct call){
        .op = OP_LOOKUP, .cred = &mount->client.cred, .handle = handle, .done = note_done};
}

/* A recovery that fails while mounting does not try again, and would leave the call waiting. */
static int await(struct nfs4_mount *mount, const struct call *call)
{
    const struct recovery4 *recovery = &mount->client.recovery;
    while (call->done) {
        if (recovery->failure)
            rpc_client_abort(&mount->client.rpc);
        loop_run_once(mount->server.host.loop);
    }
    return recovery->failure ? recovery->failure : call->error;
}

/* The directories from the server's root to where a walk stands. */
struct trail {
    struct {
        struct handle handle;
        struct attr attr;
    } steps[TRAIL_MAX];
    size_t length;
    unsigned links;
};

static int enter(struct trail *trail, const struct call *lookup)
{
    if (!S_ISDIR(lookup->other.after.mode))
        return ENOTDIR;
    if (trail->length == TRAIL_MAX)
        return ENAMETOOLONG;
    trail->steps[trail->length].handle = lookup->found;
    trail->steps[trail->length++].attr = lookup->other.after;
    return 0;
}

/* A symbolic link leaves the trail as it is, and gives its text for the caller to free. */
static int step(struct nfs4_mount *mount, struct trail *trail, const char *name, char **link_text)
{
    struct backend *backend = &mount->client.backend;
    bool up = strcmp(name, "..") == 0;
    if (up || strcmp(name, ".") == 0) {
        trail->length -= up && trail->length > 1;
        return 0;
    }
    struct call lookup = new_call(mount, &trail->steps[trail->length - 1].handle);
    lookup.name = name;
    backend->submit(backend, &lookup);
    int outcome = await(mount, &lookup);
    if (outcome || !S_ISLNK(lookup.other.after.mode))
        return outcome ? outcome : enter(trail, &lookup);
    if (++trail->links > LINKS_MAX)
        return ELOOP;
    struct call readlink = new_call(mount, &lookup.found);
    readlink.op = OP_READLINK;
    backend->submit(backend, &readlink);
    outcome = await(mount, &readlink);
    *link_text = readlink.text;
    return outcome;
}

/* As in Linux's client, an absolute link starts at the server's NFSv4 root. */
static int follow(struct nfs4_mount *mount, struct trail *trail, const char *path)
{
    char names[PATH_MAX];
    if (strlen(path) >= sizeof names)
        return ENAMETOOLONG;
    if (*path == '/')
        trail->length = 1;
    memcpy(names, path, strlen(path) + 1);
    int outcome = 0;
    char *rest;
    for (const char *name = strtok_r(names, "/", &rest); name && !outcome;
         name = strtok_r(NULL, "/", &rest)) {
        char *link_text = NULL;
        outcome = strlen(name) > NAME_MAX ? ENAMETOOLONG : step(mount, trail, name, &link_text);
        if (!outcome && link_text)
            outcome = follow(mount, trail, link_text);
        free(link_text);
    }
    return outcome;
}

static int walk(struct nfs4_mount *mount, struct nfs_export *export)
{
    struct trail trail = {0};
    struct call call = new_call(mount, NULL);
    client4_find_root(&mount->client, &call);
    int outcome = await(mount, &call);
    if (!outcome)
        outcome = enter(&trail, &call);
    if (!outcome)
        outcome = follow(mount, &trail, mount->server.options.path);
    if (outcome)
        return outcome;
    export->root = trail.steps[trail.length - 1].handle;
    export->root_attr = trail.steps[trail.length - 1].attr;
    return 0;
}

static uint64_t within(uint64_t stated, uint64_t most)
{
    return stated ? min_u64(stated, most) : most;
}

static uint64_t whole_pages(uint64_t size)
{
    return size < PAGE_BYTES ? size : size - size % PAGE_BYTES;
}

static int ask_limits(struct nfs4_mount *mount, struct nfs_export *export)
{
    struct limits4 stated = {0};
    struct call call = new_call(mount, &export->root);
    client4_ask_limits(&mount->client, &call, &stated);
    int outcome = await(mount, &call);
    const struct session *session = &mount->client.session;
    struct server_limits *limits = &export->limits;
    limits->rsize_max = within(stated.read_max, min_u64(session_read_max(session), TRANSFER_MAX));
    limits->wsize_max = within(stated.write_max, min_u64(session_write_max(session), TRANSFER_MAX));
    limits->rsize_preferred = whole_pages(limits->rsize_max);
    limits->wsize_preferred = whole_pages(limits->wsize_max);
    limits->file_size_max = within(stated.file_size_max, INT64_MAX);
    limits->name_max = (uint32_t)within(stated.name_max, NAME_MAX);
    bool sound = limits->rsize_max >= TRANSFER_MIN && limits->wsize_max >= TRANSFER_MIN;
    return outcome || sound ? outcome : RPC_MALFORMED;
}

static enum nfs_mount_result explain(const struct nfs4_mount *mount, int outcome,
                                     struct error *error)
{
    const struct nfs_options *options = &mount->server.options;
    switch (outcome) {
    case EPROTONOSUPPORT:
        if (options->minor_version)
            error_set(error,
                      "%s does not offer NFSv4.%u: try vers=4, which takes 4.2 or 4.1, or vers=3",
                      options->host, options->minor_version);
        else
            error_set(
                error,
                "%s offers NFSv4.0, which nfschunkfs does not speak, and neither 4.1 nor 4.2: "
                "enable one of those there, or NFSv3",
                options->host);
        return NFS_REFUSED;
    case EREMOTE:
        error_set(error, "%s on %s is a referral to %s, which is not followed: mount that instead",
                  options->path, options->host, mount->client.referral.text);
        return NFS_REFUSED;
    case ENOENT:
        error_set(error,
                  "%s has no export %s over NFSv4, or it does not admit this host: paths start at "
                  "the server's NFSv4 root, so mount %s:/ to see what is there%s",
                  options->host, options->path, options->host,
                  mount->endpoint.unreserved
                      ? ". If it wants a reserved source port, mount as root without noresvport, "
                        "or export it with 'insecure'"
                      : "");
        return NFS_REFUSED;
    case EMSGSIZE:
        error_set(error, "the sessions of %s are too small to work in: raise their limits there",
                  options->host);
        return NFS_REFUSED;
    default:
        return explain_failure(&mount->endpoint, outcome, error);
    }
}

static enum nfs_mount_result attach_with(const struct nfs_server *server,
                                         struct flavor_search *search, struct stats *stats,
                                         struct nfs_export *export, struct error *error)
{
    search->outcome = ENOMEM;
    struct nfs4_mount *mount = malloc(sizeof *mount);
    if (!mount) {
        error_set(error, "out of memory");
        return NFS_REFUSED;
    }
    mount->server = *server;
    mount->server.options.version = 4;
    const struct rpc_host *host = &mount->server.host;
    const struct nfs_options *options = &mount->server.options;
    rpc_endpoint_init(&mount->endpoint, host, &nfs4_program, false,
                      options->port ? options->port : NFS_USUAL_PORT);

    struct client4 *client = &mount->client;
    struct rpc_retry_policy policy = rpc_one_attempt(host, false);
    client4_init(
        client, &(struct client4_options){host->client_name, options->cred, options->minor_version},
        &policy, &mount->endpoint.dialer, &host->loop->timers, stats);
    owners_use_database(&client->owners, host->loop, IDMAPD_CONF);
    int outcome = nfs_protect(&mount->endpoint, search->flavor);
    if (!outcome)
        outcome = walk(mount, export);
    if (!outcome)
        outcome = ask_limits(mount, export);
    search->outcome = outcome;
    if (outcome) {
        enum nfs_mount_result result = explain(mount, outcome, error);
        client->gave_up = result == NFS_UNREACHABLE;
        close_client(mount);
        free(mount);
        return result;
    }

    policy = nfs_serving_policy(options);
    rpc_client_set_policy(&client->rpc, &policy);
    if (options->recovery == NFS_SOFTERR)
        client->timeout_error = ETIMEDOUT;
    client->backend.destroy = destroy;
    client->backend.has_extensions = client->minor_version >= 2;
    export->backend = &client->backend;
    export->minor_version = client->minor_version;
    export->flavor = search->flavor;
    return NFS_MOUNTED;
}

/* The server answers WRONGSEC to each flavour that the export does not list. */
enum nfs_mount_result nfs4_attach(const struct nfs_server *server, struct stats *stats,
                                  struct nfs_export *export, struct error *error)
{
    struct flavor_search search = {.wanted = &server->options.flavors, .offered = NFS_ANY_FLAVOR};
    enum nfs_mount_result result = NFS_REFUSED;
    while (flavor_search_next(&search))
        result = attach_with(server, &search, stats, export, error);
    return result;
}
