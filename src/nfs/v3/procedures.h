/* The results of NFSv3, for the table in procedures.c. */
#pragma once

#include "nfs/decode.h"

rpc_decoder nfs3_getattr_results, nfs3_setattr_results, nfs3_lookup_results, nfs3_access_results,
    nfs3_readlink_results, nfs3_read_results, nfs3_write_results, nfs3_create_results,
    nfs3_mkdir_results, nfs3_symlink_results, nfs3_mknod_results, nfs3_remove_results,
    nfs3_rmdir_results, nfs3_rename_results, nfs3_link_results, nfs3_readdir_results,
    nfs3_readdirplus_results, nfs3_fsstat_results, nfs3_fsinfo_results, nfs3_pathconf_results,
    nfs3_commit_results;
