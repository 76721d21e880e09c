#include "daemon/options/config.h"

#include <sys/socket.h>

#include "base/log.h"
#include "daemon/options/compat.h"
#include "daemon/options/protection.h"

static void default_to(unsigned *value, unsigned fallback)
{
    if (*value == UNSET)
        *value = fallback;
}

static bool is_udp(unsigned netid)
{
    return netid == NETID_UDP || netid == NETID_UDP6;
}

static bool is_ipv6(unsigned netid)
{
    return netid == NETID_TCP6 || netid == NETID_UDP6;
}

/* In nfs(5), plain tcp and udp mean IPv4. An IPv6 address in the source says otherwise. */
static int address_family(const struct option_values *values, const char *host)
{
    unsigned netid = values->proto != UNSET ? values->proto : values->mountproto;
    if (is_ipv6(netid))
        return AF_INET6;
    return netid == UNSET || strchr(host, ':') ? AF_UNSPEC : AF_INET;
}

static void settle_transport(struct option_values *values)
{
    default_to(&values->proto, NETID_TCP);
    default_to(&values->mountproto, values->proto);
    bool udp = is_udp(values->proto);
    default_to(&values->timeo, udp ? 11 : 600);
    default_to(&values->retrans, udp ? 3 : 2);
    if (udp)
        values->nconnect = 1;
}

static void settle_caching(struct options *options)
{
    struct error unused;
    if (!options->values.ac) {
        actimeo_parse("0", &options->tunables, &unused);
        options->values.sync = true;
    }
}

/* As in nfs(5), lock and nolock override local_lock. */
static enum locking settle_locking(struct option_values *values)
{
    if (values->lock != UNSET)
        values->local_lock = values->lock ? LOCAL_LOCK_NONE : LOCAL_LOCK_ALL;
    if (values->local_lock == UNSET) {
        values->local_lock = LOCAL_LOCK_NONE;
        return LOCKING_AUTO;
    }
    return values->local_lock == LOCAL_LOCK_ALL ? LOCKING_LOCAL : LOCKING_SERVER;
}

static void settle_mounting(struct option_values *values, const struct mount_request *request)
{
    bool system_mount = request->by_helper && request->user.uid == 0;
    default_to(&values->allow_other, system_mount && !values->allow_root);
    default_to(&values->suid, system_mount);
    /* FUSE asks no one when a device, FIFO or socket is opened: only this check guards them. */
    default_to(&values->default_permissions, values->allow_other);
    default_to(&values->dev, system_mount && (values->default_permissions || !values->allow_other));
    default_to(&values->retry, values->bg ? 10000 : request->by_helper ? 2 : 0);
}

/* As in nfs(5), minorversion=0 is harmless beside an older version. */
static bool settle_version(struct option_values *values, struct error *error)
{
    unsigned minor = values->minorversion;
    if (minor != UNSET && minor != 0)
        default_to(&values->vers, VERS_4);
    bool v4 = values->vers != UNSET && values->vers >= VERS_4;
    if (v4 && minor == 0)
        return error_set(error, "cannot honour 'minorversion=0': %s", no_nfs_4_0);
    if (minor != UNSET && minor != 0) {
        if (values->vers != VERS_4 && values->vers != VERS_4 + minor)
            return error_set(error, "minorversion=%u contradicts vers: give only vers=4.%u", minor,
                             minor);
        values->vers = VERS_4 + minor;
    }
    if (v4 && is_udp(values->proto))
        return error_set(error, "NFSv4 does not run over UDP: use proto=tcp, or vers=3");
    return true;
}

static void configure_nfs(struct mount_config *config, const struct cred *user)
{
    struct option_values *values = &config->options.values;
    int family = address_family(values, config->source.host);
    settle_transport(values);
    bool version_is_default = values->vers == UNSET;
    default_to(&values->vers, VERS_3);
    config->nfs = (struct nfs_options){
        .host = config->source.host,
        .path = config->source.path,
        .family = family,
        .port = (uint16_t)values->port,
        .mountport = (uint16_t)values->mountport,
        .version = values->vers == VERS_2   ? 2
                   : values->vers == VERS_3 ? 3
                                            : 4,
        .minor_version = values->vers > VERS_4 ? values->vers - VERS_4 : 0,
        .version_is_default = version_is_default,
        .transport = is_udp(values->proto) ? NFS_UDP : NFS_TCP,
        .mount_transport = is_udp(values->mountproto) ? NFS_UDP : NFS_TCP,
        .recovery = (enum nfs_recovery)values->recovery,
        .source_port = values->resvport == UNSET ? NFS_PORT_AUTO
                       : values->resvport        ? NFS_PORT_RESERVED
                                                 : NFS_PORT_ANY,
        .timeo = values->timeo * (SECOND / 10),
        .retrans = values->retrans,
        .nconnect = values->nconnect,
        .cred = *user,
    };
}

static void configure_fuse_options(struct mount_config *config)
{
    const struct option_values *values = &config->options.values;
    const struct {
        unsigned wanted;
        const char *word;
    } flags[] = {
        {values->sync, "sync"},
        {values->dirsync, "dirsync"},
        {values->suid, "suid"},
        {values->dev, "dev"},
        {!values->exec, "noexec"},
        {values->allow_other, "allow_other"},
        {values->allow_root, "allow_root"},
        {values->default_permissions, "default_permissions"},
        {values->auto_unmount, "auto_unmount"},
    };
    char *end = stpcpy(config->fuse_options, values->ro ? "ro" : "rw");
    for (size_t i = 0; i < ARRAY_LENGTH(flags); i++)
        if (flags[i].wanted)
            end = stpcpy(stpcpy(end, ","), flags[i].word);
    stpcpy(end, config->options.forwarded);
}

static void configure_fs(struct mount_config *config, const struct mount_request *request)
{
    struct option_values *values = &config->options.values;
    enum locking locking = settle_locking(values);
    settle_caching(&config->options);
    settle_mounting(values, request);
    configure_fuse_options(config);
    bool all_local = values->local_lock == LOCAL_LOCK_ALL;
    config->fs = (struct fs_options){
        .source = request->source,
        .mountpoint = request->mountpoint,
        .fuse_options = config->fuse_options,
        .many_users = values->allow_other || values->allow_root,
        .kernel_checks_modes = values->default_permissions,
        .debug = values->debug,
        .sync = values->sync,
        .rdirplus = values->rdirplus,
        .locking = locking,
        .local_flock = all_local || values->local_lock == LOCAL_LOCK_FLOCK,
        .local_posix = all_local || values->local_lock == LOCAL_LOCK_POSIX,
        .owner = request->user,
    };
}

bool config_make(const struct mount_request *request, struct mount_config *config,
                 struct error *error)
{
    if (!mount_source_parse(request->source, &config->source, error) ||
        !options_parse(request->options, request->by_helper, &config->options, error))
        return false;
    struct option_values *values = &config->options.values;
    if (values->port && config->source.port && values->port != config->source.port)
        return error_set(error, "port=%u contradicts port %u in the source: give only one",
                         values->port, config->source.port);
    if (values->allow_root && values->allow_other == true && !values->remount)
        return error_set(error, "allow_other and allow_root contradict each other: give only one");
    if (!settle_version(values, error))
        return false;
    if (config->source.port)
        values->port = config->source.port;
    configure_nfs(config, &request->user);
    configure_fs(config, request);
    config->nfs.many_users = config->fs.many_users;
    return protection_configure(values, &config->nfs, error);
}

void config_print_settings(const struct mount_config *config, const struct nfs_export *export,
                           FILE *out)
{
    char source[4 * sizeof config->source];
    log_escape(config->fs.source, source, sizeof source);
    fprintf(out, "source=%s\n", source);
    struct option_values values = config->options.values;
    if (export->minor_version)
        values.vers = VERS_4 + export->minor_version;
    option_table_print_settings(&values, out);
    fprintf(out, "sec=%s\n", nfs_flavor_name(export->flavor));
}
