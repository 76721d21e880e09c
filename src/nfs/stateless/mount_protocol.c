#include "nfs/stateless/mount_protocol.h"

#include "nfs/decode.h"

static struct mountd_call *mountd_call_of(const struct rpc_call *rpc)
{
    return CONTAINER_OF(rpc, struct mountd_call, rpc);
}

static int path_arguments(const struct rpc_call *rpc, void *arguments)
{
    const char *path = mountd_call_of(rpc)->path;
    *(dirpath *)arguments = (char *)path;
    return strlen(path) > MNTPATHLEN ? ENAMETOOLONG : 0;
}

/* AUTH_NONE admits plain credentials too. The others are the numbers of RFC 2623. */
static unsigned flavor_bit(int number)
{
    static const int numbers[NFS_FLAVORS] = {AUTH_UNIX, 390003, 390004, 390005};
    for (unsigned flavor = 0; flavor < NFS_FLAVORS; flavor++)
        if (number == numbers[flavor])
            return 1U << flavor;
    return number == AUTH_NONE ? 1U << NFS_SEC_SYS : 0;
}

static int mnt3_results(struct rpc_call *rpc, const void *results)
{
    const mountres3 *res = results;
    const mountres3_ok *ok = &res->mountres3_u.mountinfo;
    struct mountd_call *mount = mountd_call_of(rpc);
    if (res->fhs_status != MNT3_OK)
        return status_errno(res->fhs_status);
    mount->flavors = ok->auth_flavors.auth_flavors_len ? 0 : NFS_ANY_FLAVOR;
    for (uint32_t i = 0; i < ok->auth_flavors.auth_flavors_len; i++)
        mount->flavors |= flavor_bit(ok->auth_flavors.auth_flavors_val[i]);
    bool sound = take_handle(&mount->root, ok->fhandle.fhandle3_val, ok->fhandle.fhandle3_len);
    return sound ? 0 : RPC_MALFORMED;
}

static int mnt1_results(struct rpc_call *rpc, const void *results)
{
    const mountres1 *res = results;
    take_handle(&mountd_call_of(rpc)->root, res->mountres1_u.mountinfo.fhandle, FHSIZE);
    mountd_call_of(rpc)->flavors = NFS_ANY_FLAVOR;
    return status_errno(res->fhs_status);
}

#define START(name)                                                                                \
    static bool start_##name(struct rpc_context *context, rpc_cb callback, void *arguments,        \
                             struct rpc_call *rpc)                                                 \
    {                                                                                              \
        return LIBNFS_START(rpc, name, context, callback, *(dirpath *)arguments);                  \
    }
START(mount3_mnt)
START(mount3_umnt)
START(mount1_mnt)
START(mount1_umnt)

static const struct rpc_procedure procedures3[] = {
    [MOUNTD_MNT] = {MOUNT3_MNT, path_arguments, mnt3_results, start_mount3_mnt, CODEC(dirpath),
                    CODEC(mountres3)},
    [MOUNTD_UMNT] = {MOUNT3_UMNT, path_arguments, rpc_decode_nothing, start_mount3_umnt,
                     CODEC(dirpath), CODEC(void)},
};

static const struct rpc_procedure procedures1[] = {
    [MOUNTD_MNT] = {MOUNT1_MNT, path_arguments, mnt1_results, start_mount1_mnt, CODEC(dirpath),
                    CODEC(mountres1)},
    [MOUNTD_UMNT] = {MOUNT1_UMNT, path_arguments, rpc_decode_nothing, start_mount1_umnt,
                     CODEC(dirpath), CODEC(void)},
};

const struct rpc_program *mountd_program(unsigned nfs_version)
{
    static const struct rpc_program version3 = {MOUNT_PROGRAM, MOUNT_V3, procedures3,
                                                ARRAY_LENGTH(procedures3), NULL};
    static const struct rpc_program version1 = {MOUNT_PROGRAM, MOUNT_V1, procedures1,
                                                ARRAY_LENGTH(procedures1), NULL};
    return nfs_version == 2 ? &version1 : &version3;
}
