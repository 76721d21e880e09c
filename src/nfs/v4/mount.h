/* Mounting over NFSv4: a session, and the walk from the server's root. And ending the session. */
#pragma once

#include "nfs/server.h"

/* The backend keeps a copy of `server`. */
enum nfs_mount_result nfs4_attach(const struct nfs_server *server, struct stats *stats,
                                  struct nfs_export *export, struct error *error);
