/* libnfs's headers, and all that differs between its versions 4 to 7. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/time.h>
#include <sys/uio.h>

/* clang-format off */
#include <nfsc/libnfs.h>
#include <nfsc/libnfs-raw.h>
#define name mountd_name /* A type, which would be shadowed everywhere. */
#include <nfsc/libnfs-raw-mount.h>
#undef name
#include <nfsc/libnfs-raw-nfs.h>
#include <nfsc/libnfs-raw-nlm.h>
#include <nfsc/libnfs-raw-portmap.h>
/* clang-format on */

#include "rpc/call.h"

/* Starts the raw call rpc_NAME for `call`, and says whether the library took it. */
#ifdef LIBNFS_API_V2
#define LIBNFS_START(call, name, ...)                                                              \
    (((call)->ticket = rpc_##name##_task(__VA_ARGS__, call)) != NULL)
#else
#define LIBNFS_START(call, name, ...) (rpc_##name##_async(__VA_ARGS__, call) == 0)
#endif

/* The generation that was built in. */
const char *libnfs_version(void);
/* Null if memory is short. The library's own timeouts and reconnection stay off. */
struct rpc_context *libnfs_context(void);

/* rpc_service. False if it has failed, or has met a reply that it can't be trusted with. */
bool libnfs_service(struct rpc_context *rpc, int revents);
/* Up to version 5.0.2 the library reads each reply into new memory, and scans all its calls at each
 * read. Those versions can be given whole records instead, each with room for a mark in front. */
bool libnfs_takes_records(void);
bool libnfs_take_record(struct rpc_context *rpc, char *record, size_t length);
/* In a callback: 0 with results, RPC_UNREADABLE without a reply, or what the reply says. */
int libnfs_outcome(int status);
/* Closes the socket. Calls back each of `calls` as failed, unless its reply was cut short. */
void libnfs_destroy(struct rpc_context *rpc, struct rpc_call_queue *calls);
/* While held back, calls are only queued. They then go out in few system calls. */
void libnfs_hold_back(struct rpc_context *rpc, bool held);

/* The data of a WRITE in one piece, valid for as long as the library needs it. Null if memory is
 * short. The transport frees `call->gathered`. */
char *libnfs_write_data(struct rpc_call *call);
bool libnfs_start_write3(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                         struct rpc_call *call);
bool libnfs_start_read3(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                        struct rpc_call *call);
/* Checks the length of a READ's data, and sees that it is in `receive`, which has room for it. */
bool libnfs_take_read3(const READ3resok *result, const struct rpc_call *call);
