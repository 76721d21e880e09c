/*
 * The most that libnfs can move: a stream of raw READs or WRITEs of one size at one depth, with
 * no filesystem, no cache and no consumer. It prints the seconds from LOOKUP to the last reply,
 * which for writes is that of a COMMIT.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "base/timer.h"
#include "raw_file.h"

#ifdef LIBNFS_API_V2
#define QUEUE_READ(rpc, done, buffer, args, data)                                                  \
    QUEUE(nfs3_read, rpc, done, buffer, (args)->count, args, data)
#else
#define QUEUE_READ(rpc, done, buffer, args, data) QUEUE(nfs3_read, rpc, done, args, data)
#endif

static struct raw_file file;
static uint64_t requested;
static uint64_t moved;
static char *buffer; /* Shared by all calls, so it stays in the CPU's cache. */

static void send_next(void);

static void on_read(struct rpc_context *rpc, int status, void *reply, void *data)
{
    raw_file_replied(rpc, status, reply, data);
    const READ3res *result = reply;
    require_ok("READ", result->status);
    moved += result->READ3res_u.resok.count;
    send_next();
}

static void on_write(struct rpc_context *rpc, int status, void *reply, void *data)
{
    raw_file_replied(rpc, status, reply, data);
    const WRITE3res *result = reply;
    require_ok("WRITE", result->status);
    moved += result->WRITE3res_u.resok.count;
    send_next();
}

static void send_next(void)
{
    uint64_t offset = requested;
    uint32_t count = (uint32_t)min_u64(file.size, file.length - offset);
    if (!count)
        return;
    requested += count;
    if (file.writing) {
        WRITE3args args = {file.handle, offset, count, UNSTABLE, {count, buffer}};
        raw_file_await(&file, QUEUE(nfs3_write, file.rpc, on_write, &args, &file));
    } else {
        READ3args args = {file.handle, offset, count};
        raw_file_await(&file, QUEUE_READ(file.rpc, on_read, buffer, &args, &file));
    }
}

int main(int argc, char **argv)
{
    if (argc != 1 + RAW_FILE_ARGUMENTS)
        errx(2, "usage: ceiling " RAW_FILE_USAGE);
    raw_file_mount(&file, argv + 1);
    buffer = malloc(file.size);
    if (!buffer)
        errx(1, "out of memory");
    for (uint32_t i = 0; i < file.size; i++)
        buffer[i] = (char)random_u64();

    nanos start = monotonic_now();
    raw_file_look_up(&file);
    for (uint64_t i = 0; i < file.depth; i++)
        send_next();
    raw_file_run(&file);
    if (moved != file.length)
        errx(1, "%s: the server cut a transfer short", file.name);
    if (file.writing)
        raw_file_commit(&file);
    printf("%.6f\n", (double)(monotonic_now() - start) / (double)SECOND);
    rpc_destroy_context(file.rpc);
    free(buffer);
    return 0;
}
