#include "fuse/compat.h"

#include "fuse/mount.h"

void libfuse_want(struct fuse_conn_info *connection, unsigned capability, bool wanted)
{
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 17)
    if (wanted)
        fuse_set_feature_flag(connection, capability);
    else
        fuse_unset_feature_flag(connection, capability);
#else
    if (wanted)
        connection->want |= connection->capable & capability;
    else
        connection->want &= ~capability;
#endif
}

bool libfuse_want_newer(struct fuse_conn_info *connection)
{
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 17)
    libfuse_want(connection, FUSE_CAP_DIRECT_IO_ALLOW_MMAP, true);
    libfuse_want(connection, FUSE_CAP_HANDLE_KILLPRIV_V2, true);
    libfuse_want(connection, FUSE_CAP_PARALLEL_DIROPS, true);
    return fuse_get_feature_flag(connection, FUSE_CAP_DIRECT_IO_ALLOW_MMAP);
#else
    (void)connection;
    return false;
#endif
}

const char *libfuse_version(void)
{
    return fuse_pkgversion();
}
