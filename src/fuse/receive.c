/*
 * Reads the kernel's requests. While large writes come, what follows a write's header goes straight
 * to where the cache would put the next one, which saves it a copy.
 */
#include <errno.h>
#include <linux/fuse.h>
#include <sched.h>
#include <stdlib.h>

#include "cache/cache.h"
#include "fuse/internal.h"

#define WRITE_HEADER (sizeof(struct fuse_in_header) + sizeof(struct fuse_write_in))
#define LARGE (32 * KIB)
/* The kernel cuts an unaligned write of the greatest size in a large and a small one. */
enum { PATIENCE = 2 };
/* Going to sleep and being woken costs about as much as to keep asking for this long. */
#define RAPID (30 * MICROSECOND)

bool receiver_init(struct receiver *receiver)
{
    *receiver = (struct receiver){.request = malloc(WRITE_HEADER + REQUEST_DATA_MAX)};
    return receiver->request != NULL;
}

static bool is_large_read(const char *request)
{
    const struct fuse_in_header *header = (const void *)request;
    return header->opcode == FUSE_READ &&
           ((const struct fuse_read_in *)(header + 1))->size >= LARGE;
}

static void serve_request(struct kernel_mount *mount, size_t length, struct iovec lent)
{
    struct receiver *receiver = &mount->receiver;
    size_t rest = length - min_u64(length, WRITE_HEADER);
    bool is_write = ((struct fuse_in_header *)receiver->request)->opcode == FUSE_WRITE;
    receiver->write_data = receiver->request + WRITE_HEADER;
    if (is_write && rest && rest <= lent.iov_len)
        receiver->write_data = lent.iov_base;
    else if (lent.iov_len)
        memcpy(receiver->request + WRITE_HEADER, lent.iov_base, min_u64(rest, lent.iov_len));

    if (is_write && rest >= LARGE) {
        receiver->expected_length = rest;
        receiver->patience = PATIENCE;
    } else if (receiver->patience) {
        receiver->patience--;
    }
    /* After a large one, the socket has better use for the time. */
    receiver->rapid = rest < LARGE && !is_large_read(receiver->request) &&
                      monotonic_now() - receiver->served_at < RAPID;
    fuse_session_process_buf(mount->session,
                             &(struct fuse_buf){.mem = receiver->request, .size = length});
    receiver->served_at = monotonic_now();
}

static int try_request(struct kernel_mount *mount)
{
    struct receiver *receiver = &mount->receiver;
    struct cache *cache = fs_cache(mount->fs);
    struct iovec lent = {0};
    if (receiver->patience)
        lent = cache_lend_room(cache, receiver->expected_length);
    const struct iovec parts[] = {
        {receiver->request, WRITE_HEADER},
        lent,
        {receiver->request + WRITE_HEADER + lent.iov_len, REQUEST_DATA_MAX - lent.iov_len}};
    ssize_t length = readv(fuse_session_fd(mount->session), parts, ARRAY_LENGTH(parts));
    int error = length < 0 ? errno : length == 0 ? ENODEV : 0;
    if (!error)
        serve_request(mount, (size_t)length, lent);
    cache_take_room_back(cache);
    if (fuse_session_exited(mount->session))
        return ENODEV;
    return error == EINTR || error == ENOENT ? EAGAIN : error;
}

int receive_request(struct kernel_mount *mount)
{
    const struct receiver *receiver = &mount->receiver;
    int error;
    while ((error = try_request(mount)) == EAGAIN && receiver->rapid &&
           monotonic_now() - receiver->served_at < RAPID)
        sched_yield();
    return error;
}
