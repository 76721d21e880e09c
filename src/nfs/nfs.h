/* The backend that talks to a real server. */
#pragma once

#include "backend/backend.h"
#include "base/error.h"
#include "base/loop.h"
#include "nfs/flavor.h"
#include "rpc/tls/tls.h"
#include "settings/live.h"
#include "stats/counters.h"

enum { NFS_NCONNECT_MAX = 16, NFS_DATAGRAM_TRANSFER_MAX = 32768, NFS_USUAL_PORT = 2049 };

enum nfs_transport { NFS_TCP, NFS_UDP };
enum nfs_recovery { NFS_HARD, NFS_SOFT, NFS_SOFTERR };
/* NFS_PORT_AUTO takes a reserved source port if the process may. */
enum nfs_source_port { NFS_PORT_AUTO, NFS_PORT_RESERVED, NFS_PORT_ANY };

/* As in nfs(5), with defaults filled in. The strings outlive the backend. */
struct nfs_options {
    const char *host; /* A name or an address, without brackets. */
    const char *path;
    int family;    /* AF_UNSPEC, or what proto=tcp6 and its like demand. */
    uint16_t port; /* 0 asks the portmapper, or for NFSv4 is the usual one. */
    uint16_t mountport;
    unsigned version;
    unsigned minor_version;  /* Of version 4. 0 for the highest that the server has. */
    bool version_is_default; /* So version 4 will do where 3 is not to be had. */
    enum nfs_transport transport;
    enum nfs_transport mount_transport;
    enum nfs_recovery recovery;
    enum nfs_source_port source_port;
    nanos timeo;
    unsigned retrans;
    unsigned nconnect;
    struct cred cred; /* Of the user who mounts. */
    bool many_users;
    struct nfs_flavors flavors;
    bool uses_tls;
    struct tls_options tls;
};

struct nfs_export {
    struct backend *backend;
    struct handle root;
    struct attr root_attr;
    struct server_limits limits;
    unsigned minor_version; /* 0 unless the version is 4. */
    enum nfs_flavor flavor;
};

enum nfs_mount_result {
    NFS_MOUNTED,
    NFS_UNREACHABLE, /* No answer, or nothing listens: trying again later may help. */
    NFS_REFUSED,
};

/* One attempt, of bounded length. It runs `loop` until the outcome is known. */
enum nfs_mount_result nfs_attach(const struct nfs_options *options, struct loop *loop,
                                 struct stats *stats, struct nfs_export *export,
                                 struct error *error);

/* The generation of libnfs that was built in, such as "6". The library has no exact word for it. */
const char *nfs_library_version(void);
