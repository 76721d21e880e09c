/*
 * The most that libnfs can move: a stream of raw READs or WRITEs of one size at one depth, with
 * no filesystem, no cache and no consumer. It prints the seconds from LOOKUP to the last reply,
 * which for writes is that of a COMMIT.
 */
#include "base/random.h"
#include "base/timer.h"
#include "base/units.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include <nfsc/libnfs.h>

#include <nfsc/libnfs-raw-mount.h>
#include <nfsc/libnfs-raw-nfs.h>
#include <nfsc/libnfs-raw.h>

#ifdef LIBNFS_API_V2
#define QUEUE(call, ...) (rpc_##call##_task(__VA_ARGS__) != NULL)
#define QUEUE_READ(rpc, done, buffer, args, data)                                                  \
    QUEUE(nfs3_read, rpc, done, buffer, (args)->count, args, data)
#else
#define QUEUE(call, ...) (rpc_##call##_async(__VA_ARGS__) == 0)
#define QUEUE_READ(rpc, done, buffer, args, data) QUEUE(nfs3_read, rpc, done, args, data)
#endif

/* Exported by every version, and declared only from 7. */
void rpc_set_timeout(struct rpc_context *rpc, int milliseconds);

#define PATIENCE_MS 60000

struct raw_stream {
    struct rpc_context *rpc;
    bool writing;
    uint32_t size;
    uint64_t length;
    uint64_t requested;
    uint64_t moved;
    uint64_t pending;
    char *buffer; /* Shared by all calls, so it stays in the CPU's cache. */
    char handle_bytes[NFS3_FHSIZE];
    nfs_fh3 handle; /* The export's root, and then the file. */
};

static void await(struct raw_stream *stream, bool queued)
{
    if (!queued)
        errx(1, "can't send a call: %s", rpc_get_error(stream->rpc));
    stream->pending++;
}

static void run(struct raw_stream *stream)
{
    while (stream->pending) {
        struct pollfd socket = {rpc_get_fd(stream->rpc), (short)rpc_which_events(stream->rpc), 0};
        if (poll(&socket, 1, PATIENCE_MS) != 1)
            errx(1, "the server doesn't answer");
        if (rpc_service(stream->rpc, socket.revents) < 0)
            errx(1, "%s", rpc_get_error(stream->rpc));
    }
}

static void on_reply(struct rpc_context *rpc, int status, void *reply, void *data)
{
    (void)reply;
    if (status != RPC_STATUS_SUCCESS)
        errx(1, "a call failed: %s", rpc_get_error(rpc));
    ((struct raw_stream *)data)->pending--;
}

static void require_ok(const char *call, unsigned status)
{
    if (status)
        errx(1, "%s failed with status %u", call, status);
}

static void set_handle(struct raw_stream *stream, const char *bytes, unsigned length)
{
    if (length > sizeof stream->handle_bytes)
        errx(1, "the server sent a handle of %u bytes", length);
    memcpy(stream->handle_bytes, bytes, length);
    stream->handle = (nfs_fh3){{length, stream->handle_bytes}};
}

static void on_mount(struct rpc_context *rpc, int status, void *reply, void *data)
{
    on_reply(rpc, status, reply, data);
    const mountres3 *result = reply;
    require_ok("MNT", result->fhs_status);
    const fhandle3 *root = &result->mountres3_u.mountinfo.fhandle;
    set_handle(data, root->fhandle3_val, root->fhandle3_len);
}

static void on_lookup(struct rpc_context *rpc, int status, void *reply, void *data)
{
    on_reply(rpc, status, reply, data);
    const LOOKUP3res *result = reply;
    require_ok("LOOKUP", result->status);
    const nfs_fh3 *file = &result->LOOKUP3res_u.resok.object;
    set_handle(data, file->data.data_val, file->data.data_len);
}

static void on_commit(struct rpc_context *rpc, int status, void *reply, void *data)
{
    on_reply(rpc, status, reply, data);
    require_ok("COMMIT", ((const COMMIT3res *)reply)->status);
}

static void send_next(struct raw_stream *stream);

static void on_read(struct rpc_context *rpc, int status, void *reply, void *data)
{
    on_reply(rpc, status, reply, data);
    const READ3res *result = reply;
    require_ok("READ", result->status);
    ((struct raw_stream *)data)->moved += result->READ3res_u.resok.count;
    send_next(data);
}

static void on_write(struct rpc_context *rpc, int status, void *reply, void *data)
{
    on_reply(rpc, status, reply, data);
    const WRITE3res *result = reply;
    require_ok("WRITE", result->status);
    ((struct raw_stream *)data)->moved += result->WRITE3res_u.resok.count;
    send_next(data);
}

static void send_next(struct raw_stream *stream)
{
    uint64_t offset = stream->requested;
    uint32_t count = (uint32_t)min_u64(stream->size, stream->length - offset);
    if (!count)
        return;
    stream->requested += count;
    if (stream->writing) {
        WRITE3args args = {stream->handle, offset, count, UNSTABLE, {count, stream->buffer}};
        await(stream, QUEUE(nfs3_write, stream->rpc, on_write, &args, stream));
    } else {
        READ3args args = {stream->handle, offset, count};
        await(stream, QUEUE_READ(stream->rpc, on_read, stream->buffer, &args, stream));
    }
}

static void connect_to(struct raw_stream *stream, int port, int program)
{
    if (stream->rpc)
        rpc_destroy_context(stream->rpc);
    stream->rpc = rpc_init_context();
    if (!stream->rpc)
        errx(1, "out of memory");
    rpc_set_timeout(stream->rpc, 0);
#ifdef LIBNFS_API_V2
    rpc_set_hash_size(stream->rpc, 1024);
#endif
    await(stream, !rpc_connect_port_async(stream->rpc, "127.0.0.1", port, program, NFS_V3, on_reply,
                                          stream));
    run(stream);
    if (setsockopt(rpc_get_fd(stream->rpc), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
        err(1, "TCP_NODELAY");
}

static void transfer(struct raw_stream *stream, char *file_name, uint64_t depth)
{
    LOOKUP3args lookup = {{stream->handle, file_name}};
    await(stream, QUEUE(nfs3_lookup, stream->rpc, on_lookup, &lookup, stream));
    run(stream);
    while (depth--)
        send_next(stream);
    run(stream);
    if (stream->moved != stream->length)
        errx(1, "%s: the server cut a transfer short", file_name);
    if (stream->writing) {
        COMMIT3args commit = {.file = stream->handle};
        await(stream, QUEUE(nfs3_commit, stream->rpc, on_commit, &commit, stream));
        run(stream);
    }
}

static uint64_t number(const char *text, uint64_t most)
{
    uint64_t value;
    if (!parse_size(text, &value) || value < 1 || value > most)
        errx(2, "'%s' is not a number from 1 to %s", text, format_size(most).text);
    return value;
}

int main(int argc, char **argv)
{
    if (argc != 9 || (strcmp(argv[1], "read") != 0 && strcmp(argv[1], "write") != 0))
        errx(2, "usage: ceiling read|write PORT MOUNTPORT EXPORT FILE LENGTH SIZE DEPTH");
    struct raw_stream stream = {
        .writing = strcmp(argv[1], "write") == 0,
        .length = number(argv[6], 1024 * GIB),
        .size = (uint32_t)number(argv[7], MIB),
    };
    uint64_t depth = number(argv[8], 65536);
    stream.buffer = malloc(stream.size);
    if (!stream.buffer)
        errx(1, "out of memory");
    for (uint32_t i = 0; i < stream.size; i++)
        stream.buffer[i] = (char)random_u64();

    connect_to(&stream, (int)number(argv[3], UINT16_MAX), MOUNT_PROGRAM);
    await(&stream, QUEUE(mount3_mnt, stream.rpc, on_mount, argv[4], &stream));
    run(&stream);
    connect_to(&stream, (int)number(argv[2], UINT16_MAX), NFS_PROGRAM);

    nanos start = monotonic_now();
    transfer(&stream, argv[5], depth);
    printf("%.6f\n", (double)(monotonic_now() - start) / (double)SECOND);
    rpc_destroy_context(stream.rpc);
    free(stream.buffer);
    return 0;
}
