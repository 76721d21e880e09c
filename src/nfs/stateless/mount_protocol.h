/* The MOUNT protocol, in version 3 for NFSv3 and version 1 for NFSv2. */
#pragma once

#include "backend/handle.h"
#include "nfs/flavor.h"
#include "rpc/endpoint.h"

enum mountd_proc { MOUNTD_MNT = RPC_NULL + 1, MOUNTD_UMNT };

struct mountd_call {
    struct rpc_call rpc;
    const char *path;
    struct handle root;
    unsigned flavors; /* A bit for each enum nfs_flavor that the export accepts. */
};

const struct rpc_program *mountd_program(unsigned nfs_version);
