#include "raw_file.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include "base/units.h"

/* Exported by every version, and declared only from 7. */
void rpc_set_timeout(struct rpc_context *rpc, int milliseconds);

#define PATIENCE_MS 60000

void raw_file_await(struct raw_file *file, bool queued)
{
    if (!queued)
        errx(1, "can't send a call: %s", rpc_get_error(file->rpc));
    file->pending++;
}

void raw_file_service(struct raw_file *file)
{
    struct pollfd socket = {rpc_get_fd(file->rpc), (short)rpc_which_events(file->rpc), 0};
    if (poll(&socket, 1, PATIENCE_MS) != 1)
        errx(1, "the server doesn't answer");
    if (rpc_service(file->rpc, socket.revents) < 0)
        errx(1, "%s", rpc_get_error(file->rpc));
}

void raw_file_run(struct raw_file *file)
{
    while (file->pending)
        raw_file_service(file);
}

void raw_file_replied(struct rpc_context *rpc, int status, void *reply, void *file)
{
    (void)reply;
    if (status != RPC_STATUS_SUCCESS)
        errx(1, "a call failed: %s", rpc_get_error(rpc));
    ((struct raw_file *)file)->pending--;
}

void require_ok(const char *call, unsigned status)
{
    if (status)
        errx(1, "%s failed with status %u", call, status);
}

static void set_handle(struct raw_file *file, const char *bytes, unsigned length)
{
    if (length > sizeof file->handle_bytes)
        errx(1, "the server sent a handle of %u bytes", length);
    memcpy(file->handle_bytes, bytes, length);
    file->handle = (nfs_fh3){{length, file->handle_bytes}};
}

static void on_mount(struct rpc_context *rpc, int status, void *reply, void *data)
{
    raw_file_replied(rpc, status, reply, data);
    const mountres3 *result = reply;
    require_ok("MNT", result->fhs_status);
    const fhandle3 *root = &result->mountres3_u.mountinfo.fhandle;
    set_handle(data, root->fhandle3_val, root->fhandle3_len);
}

static void on_lookup(struct rpc_context *rpc, int status, void *reply, void *data)
{
    raw_file_replied(rpc, status, reply, data);
    const LOOKUP3res *result = reply;
    require_ok("LOOKUP", result->status);
    const nfs_fh3 *found = &result->LOOKUP3res_u.resok.object;
    set_handle(data, found->data.data_val, found->data.data_len);
}

static void on_commit(struct rpc_context *rpc, int status, void *reply, void *data)
{
    raw_file_replied(rpc, status, reply, data);
    require_ok("COMMIT", ((const COMMIT3res *)reply)->status);
}

static void connect_to(struct raw_file *file, int port, int program)
{
    if (file->rpc)
        rpc_destroy_context(file->rpc);
    file->rpc = rpc_init_context();
    if (!file->rpc)
        errx(1, "out of memory");
    rpc_set_timeout(file->rpc, 0);
#ifdef LIBNFS_API_V2
    rpc_set_hash_size(file->rpc, 1024);
#endif
    raw_file_await(file, !rpc_connect_port_async(file->rpc, "127.0.0.1", port, program, NFS_V3,
                                                 raw_file_replied, file));
    raw_file_run(file);
    if (setsockopt(rpc_get_fd(file->rpc), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
        err(1, "TCP_NODELAY");
}

static uint64_t number(const char *text, uint64_t most)
{
    uint64_t value;
    if (!parse_size(text, &value) || value < 1 || value > most)
        errx(2, "'%s' is not a number from 1 to %s", text, format_size(most).text);
    return value;
}

void raw_file_mount(struct raw_file *file, char **arguments)
{
    if (strcmp(arguments[0], "read") != 0 && strcmp(arguments[0], "write") != 0)
        errx(2, "'%s' is neither read nor write", arguments[0]);
    *file = (struct raw_file){.writing = strcmp(arguments[0], "write") == 0,
                              .name = arguments[4],
                              .length = number(arguments[5], 1024 * GIB),
                              .size = (uint32_t)number(arguments[6], MIB),
                              .depth = number(arguments[7], 65536)};
    connect_to(file, (int)number(arguments[2], UINT16_MAX), MOUNT_PROGRAM);
    raw_file_await(file, QUEUE(mount3_mnt, file->rpc, on_mount, arguments[3], file));
    raw_file_run(file);
    connect_to(file, (int)number(arguments[1], UINT16_MAX), NFS_PROGRAM);
}

void raw_file_look_up(struct raw_file *file)
{
    LOOKUP3args lookup = {{file->handle, file->name}};
    raw_file_await(file, QUEUE(nfs3_lookup, file->rpc, on_lookup, &lookup, file));
    raw_file_run(file);
}

void raw_file_commit(struct raw_file *file)
{
    COMMIT3args commit = {.file = file->handle};
    raw_file_await(file, QUEUE(nfs3_commit, file->rpc, on_commit, &commit, file));
    raw_file_run(file);
}
