/* The header of an RPC reply, read with every length checked. */
#pragma once

#include "rpc/libnfs/compat.h"

/* Reads from the XID up to the results. 0 if results follow, or else why none do. */
int checked_reply_header(ZDR *zdr);
