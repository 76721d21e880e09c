/* The results of NFSv2, for the table in procedures.c. */
#pragma once

#include "nfs/decode.h"

/* Sizes have 32 bits, and all ones means "unchanged". */
#define NFS2_FILE_SIZE_MAX (UINT32_MAX - 1)

rpc_decoder nfs2_getattr_results, nfs2_setattr_results, nfs2_lookup_results, nfs2_readlink_results,
    nfs2_read_results, nfs2_write_results, nfs2_create_results, nfs2_mkdir_results,
    nfs2_status_results, nfs2_readdir_results, nfs2_statfs_results, nfs2_limits_results;
