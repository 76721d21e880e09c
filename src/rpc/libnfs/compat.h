/* libnfs's headers, and all that differs between its versions 4, 5 and 6. */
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

#include "rpc/transport.h"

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

/* The NULL call that the library makes by itself while connecting. Zero it when that calls back. */
struct libnfs_ping {
    void *ticket;
    rpc_cb callback;
    void *context;
};

/* rpc_service, which also fills in `ping` if the library sends that. */
int libnfs_service(struct rpc_context *rpc, int revents, struct libnfs_ping *ping);
/* Calls back every call that it holds, as failed, unless its reply was cut short. */
void libnfs_destroy(struct rpc_context *rpc, struct rpc_call_queue *calls,
                    const struct libnfs_ping *ping);

/* Calls started in between go out together, in as few system calls as the version allows. */
void libnfs_begin_batch(struct rpc_context *rpc);
void libnfs_end_batch(struct rpc_context *rpc);

/* The data of a WRITE in one piece, valid for as long as the library needs it. Null if memory is
 * short. The transport frees `call->gathered`. */
char *libnfs_write_data(struct rpc_call *call);
bool libnfs_start_write3(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                         struct rpc_call *call);
bool libnfs_start_read3(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                        struct rpc_call *call);
/* Checks the length of a READ's data, and sees that it is in `buffer`, which has room for it. */
bool libnfs_take_read3(const READ3resok *result, char *buffer);
