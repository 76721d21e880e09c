/* libfuse, and all that differs between its versions. */
#pragma once

#define FUSE_USE_VERSION 35
#include <fuse_lowlevel.h>

#include "base/util.h"

/* Turns a FUSE_CAP_ flag on, where the kernel offers it, or off. */
void libfuse_want(struct fuse_conn_info *connection, unsigned capability, bool wanted);
/* Asks for what only newer versions can: shared mappings of direct files, writes that cost no
 * GETXATTR each, and parallel lookups in one directory. True if direct files can be mapped. */
bool libfuse_want_newer(struct fuse_conn_info *connection);
