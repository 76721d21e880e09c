#include "nfs/stateless/mount_protocol.h"

#include "rpc/program.h"

static struct mountd_request *mountd_request_of(const struct request *request)
{
    return CONTAINER_OF(request, struct mountd_request, request);
}

static int path_arguments(const struct request *request, void *arguments)
{
    const char *path = mountd_request_of(request)->path;
    *(dirpath *)arguments = (char *)path;
    return strlen(path) > MNTPATHLEN ? ENAMETOOLONG : 0;
}

static int mnt3_results(struct request *request, const void *results)
{
    const mountres3 *res = results;
    const mountres3_ok *ok = &res->mountres3_u.mountinfo;
    struct mountd_request *mount = mountd_request_of(request);
    if (res->fhs_status != MNT3_OK)
        return status_errno(res->fhs_status);
    /* An empty list, or AUTH_NONE, admits anything. */
    mount->needs_other_security = ok->auth_flavors.auth_flavors_len > 0;
    for (uint32_t i = 0; i < ok->auth_flavors.auth_flavors_len; i++) {
        int flavor = ok->auth_flavors.auth_flavors_val[i];
        if (flavor == AUTH_UNIX || flavor == AUTH_NONE)
            mount->needs_other_security = false;
    }
    bool sound = take_handle(&mount->root, ok->fhandle.fhandle3_val, ok->fhandle.fhandle3_len);
    return sound ? 0 : FAULT_MALFORMED;
}

static int mnt1_results(struct request *request, const void *results)
{
    const mountres1 *res = results;
    take_handle(&mountd_request_of(request)->root, res->mountres1_u.mountinfo.fhandle, FHSIZE);
    return status_errno(res->fhs_status);
}

#define START(name)                                                                                \
    static bool start_##name(struct rpc_context *rpc, rpc_cb callback, void *arguments,            \
                             struct request *request)                                              \
    {                                                                                              \
        return LIBNFS_START(request, name, rpc, callback, *(dirpath *)arguments);                  \
    }
START(mount3_mnt)
START(mount3_umnt)
START(mount1_mnt)
START(mount1_umnt)

static const struct procedure procedures3[] = {
    [MOUNTD_MNT] = {MOUNT3_MNT, path_arguments, mnt3_results, start_mount3_mnt, CODEC(dirpath),
                    CODEC(mountres3)},
    [MOUNTD_UMNT] = {MOUNT3_UMNT, path_arguments, unmarshal_nothing, start_mount3_umnt,
                     CODEC(dirpath), CODEC(void)},
};

static const struct procedure procedures1[] = {
    [MOUNTD_MNT] = {MOUNT1_MNT, path_arguments, mnt1_results, start_mount1_mnt, CODEC(dirpath),
                    CODEC(mountres1)},
    [MOUNTD_UMNT] = {MOUNT1_UMNT, path_arguments, unmarshal_nothing, start_mount1_umnt,
                     CODEC(dirpath), CODEC(void)},
};

const struct program *mountd_program(unsigned nfs_version)
{
    static const struct program version3 = {MOUNT_PROGRAM, MOUNT_V3, procedures3,
                                            ARRAY_LENGTH(procedures3)};
    static const struct program version1 = {MOUNT_PROGRAM, MOUNT_V1, procedures1,
                                            ARRAY_LENGTH(procedures1)};
    return nfs_version == 2 ? &version1 : &version3;
}
