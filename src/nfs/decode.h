/* Conversions and checks that the programs share. */
#pragma once

#include "nfs/call.h"
#include "rpc/program.h"

extern const struct rpc_program nfs3_program;
extern const struct rpc_program nfs2_program;

/* For the statuses of NFS, in either version, and of MOUNT. */
int status_errno(uint32_t status);
bool take_handle(struct handle *handle, const char *bytes, uint32_t length);
/* Seconds and a fraction of `unit` each, clamped to what 32 bits can say. */
nfstime3 wire_time(nanos time, nanos unit);
nanos time_from_wire(nfstime3 time, nanos unit);
int take_link_text(struct call *call, const char *text);

/* Reads the member at `*node` into `entry`, name by reference, and steps on. False if it lies. */
typedef bool entry_reader(const void **node, struct dir_entry *entry);
/* Checks a page of a directory and, if it is sound, stores it. */
int take_listing(struct listing *listing, const void *first, entry_reader *read, bool eof);
/* The size of page to ask for: few fragments in a datagram, few round trips on a stream. */
uint32_t listing_bytes(const struct rpc_call *rpc);
