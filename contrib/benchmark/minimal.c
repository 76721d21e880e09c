/*
 * The least that a FUSE client on libnfs must do for one sequential stream. A byte is copied
 * through /dev/fuse and through the socket, and a written one also by a libnfs that insists. It
 * keeps nothing, checks little and survives no fault. Every name in its mount is the one file.
 * LENGTH must be a multiple of SIZE.
 */
#define FUSE_USE_VERSION 35

#include <err.h>
#include <errno.h>
#include <fuse_lowlevel.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "raw_file.h"

#define FILE_NODE (FUSE_ROOT_ID + 1)
#define FOR_EVER 1e6
#define LAST_FRAGMENT UINT32_C(0x80000000)

/* In words: a READ's reply up to its data, with the record mark and the attributes. */
enum { READ_HEAD = 33, XID_AT = 1 };
/* A READ's words, with a handle of the greatest length, and how many go out together. */
enum { CALL_WORDS = 40, BATCH = 256 };

static struct raw_file file;
static bool direct;
static int socket_fd;

/* The READs are numbered from 0, by their XIDs. READ N has slot N modulo `slots` in the ring. */
static uint64_t sent;
static uint64_t answered;
static uint64_t consumed; /* Their slots are free again. */
static char *ring;
static bool *arrived;
static uint64_t slots;
static uint64_t kept_behind; /* Bytes. The kernel's readahead comes out of order at times. */

/* The reply that is coming in. */
static uint32_t head[READ_HEAD];
static size_t head_length;
static uint64_t body_of;
static size_t body_left;

static uint32_t *put(uint32_t *to, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *to++ = htonl(words[i]);
    return to;
}

/* By hand, since libnfs before version 6 would read the reply into a buffer of its own. */
static uint32_t *encode_read(uint32_t *start)
{
    uint64_t offset = sent * file.size;
    uint32_t handle_length = file.handle.data.data_len;
    const uint32_t call[] = {(uint32_t)sent++, CALL, 2, NFS_PROGRAM, NFS_V3, NFS3_READ};
    const uint32_t as_root[] = {AUTH_UNIX, 20, 0, 0, 0, 0, 0, AUTH_NONE, 0};
    uint32_t *end = put(put(start + 1, call, ARRAY_LENGTH(call)), as_root, ARRAY_LENGTH(as_root));
    end = mempcpy(put(end, &handle_length, 1), file.handle_bytes, (handle_length + 3) & ~3U);
    end = put(end, (uint32_t[]){(uint32_t)(offset >> 32), (uint32_t)offset, file.size}, 3);
    *start = htonl(LAST_FRAGMENT | (uint32_t)(4 * (end - start - 1)));
    return end;
}

static void read_ahead(void)
{
    static uint32_t words[BATCH * CALL_WORDS];
    uint64_t due =
        min_u64(file.length / file.size, min_u64(consumed + slots, answered + file.depth));
    while (sent < due) {
        uint32_t *end = words;
        for (int i = 0; i < BATCH && sent < due; i++)
            end = encode_read(end);
        if (send(socket_fd, words, 4 * (size_t)(end - words), 0) < 0)
            err(1, "send");
    }
}

/* Takes in what the socket has of READs' replies, and says whether that was anything. */
static bool receive(int flags)
{
    struct iovec parts[] = {{ring + (body_of % slots + 1) * file.size - body_left, body_left},
                            {(char *)head + head_length, sizeof head - head_length}};
    ssize_t got = recvmsg(socket_fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, flags);
    if (got < 0 && errno == EAGAIN)
        return false;
    if (got <= 0)
        errx(1, "the connection has ended");
    size_t body = min_u64((size_t)got, body_left);
    body_left -= body;
    head_length += (size_t)got - body;
    if (body && !body_left) {
        arrived[body_of % slots] = true;
        answered++;
    }
    if (head_length == sizeof head) {
        head_length = 0;
        body_of = ntohl(head[XID_AT]);
        body_left = file.size;
        if (ntohl(head[0]) != (LAST_FRAGMENT | (sizeof head - 4 + body_left)))
            errx(1, "a READ failed or was cut short");
    }
    return true;
}

static struct stat attributes(fuse_ino_t node)
{
    return (struct stat){.st_ino = node,
                         .st_mode = (node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0755,
                         .st_nlink = 1,
                         .st_size = file.writing ? 0 : (off_t)file.length};
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *entry_name)
{
    (void)parent, (void)entry_name;
    fuse_reply_entry(request, &(struct fuse_entry_param){.ino = FILE_NODE,
                                                         .attr = attributes(FILE_NODE),
                                                         .attr_timeout = FOR_EVER,
                                                         .entry_timeout = FOR_EVER});
}

static void on_getattr(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info)
{
    (void)info;
    struct stat attr = attributes(node);
    fuse_reply_attr(request, &attr, FOR_EVER);
}

static void on_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *info)
{
    (void)node;
    raw_file_look_up(&file);
    if (!file.writing)
        fcntl(socket_fd, F_SETFL, 0);
    info->direct_io = direct;
    fuse_reply_open(request, info);
}

static void on_read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                    struct fuse_file_info *info)
{
    (void)node, (void)info;
    uint64_t start = min_u64((uint64_t)offset, file.length);
    uint64_t end = min_u64(start + size, file.length);
    if (start / file.size < consumed)
        errx(1, "the reads are not sequential");
    for (uint64_t call = start / file.size; call * file.size < end; call++) {
        while (!arrived[call % slots]) {
            if (!receive(MSG_DONTWAIT)) {
                read_ahead();
                receive(0);
            }
        }
    }
    uint64_t at = start % (slots * file.size);
    uint64_t first = min_u64(end - start, slots * file.size - at);
    fuse_reply_iov(request, (struct iovec[]){{ring + at, first}, {ring, end - start - first}}, 2);
    while (consumed < (end - min_u64(end, kept_behind)) / file.size)
        arrived[consumed++ % slots] = false;
    read_ahead();
}

static void on_written(struct rpc_context *rpc, int status, void *reply, void *data)
{
    raw_file_replied(rpc, status, reply, data);
    require_ok("WRITE", ((const WRITE3res *)reply)->status);
}

/* The application goes on meanwhile, since nothing else is read into `data` until this returns. */
static void on_write(fuse_req_t request, fuse_ino_t node, const char *data, size_t size,
                     off_t offset, struct fuse_file_info *info)
{
    (void)node, (void)info;
    fuse_reply_write(request, size);
    for (size_t done = 0; done < size; done += file.size) {
        while (file.pending == file.depth)
            raw_file_service(&file);
        uint32_t count = (uint32_t)min_u64(file.size, size - done);
        WRITE3args args = {
            file.handle, (uint64_t)offset + done, count, UNSTABLE, {count, (char *)data + done}};
        raw_file_await(&file, QUEUE(nfs3_write, file.rpc, on_written, &args, &file));
    }
    while (rpc_which_events(file.rpc) & POLLOUT)
        raw_file_service(&file);
}

static void on_fsync(fuse_req_t request, fuse_ino_t node, int data_only,
                     struct fuse_file_info *info)
{
    (void)node, (void)data_only, (void)info;
    raw_file_run(&file);
    raw_file_commit(&file);
    fuse_reply_err(request, 0);
}

static void serve(struct fuse_session *session)
{
    struct fuse_buf request = {0};
    struct pollfd polls[] = {{fuse_session_fd(session), POLLIN, 0}, {socket_fd, POLLIN, 0}};
    while (poll(polls, file.writing ? 1 : 2, -1) > 0) {
        if (polls[0].revents) {
            if (fuse_session_receive_buf(session, &request) <= 0)
                break;
            fuse_session_process_buf(session, &request);
        } else {
            while (receive(MSG_DONTWAIT))
                continue;
            read_ahead();
        }
    }
    free(request.mem);
}

int main(int argc, char **argv)
{
    static const struct fuse_lowlevel_ops operations = {.lookup = on_lookup,
                                                        .getattr = on_getattr,
                                                        .open = on_open,
                                                        .read = on_read,
                                                        .write = on_write,
                                                        .fsync = on_fsync};
    if (argc != 3 + RAW_FILE_ARGUMENTS)
        errx(2, "usage: minimal " RAW_FILE_USAGE " direct|cached MOUNTPOINT");
    raw_file_mount(&file, argv + 1);
    direct = strcmp(argv[argc - 2], "direct") == 0;
    socket_fd = rpc_get_fd(file.rpc);
    kept_behind = direct ? 0 : MIB;
    slots = file.depth + (MIB + kept_behind) / file.size;
    ring = aligned_alloc(4 * KIB, slots * file.size);
    arrived = calloc(slots, sizeof *arrived);
    if (!ring || !arrived)
        errx(1, "out of memory");

    struct fuse_args args = FUSE_ARGS_INIT(1, argv);
    struct fuse_session *session = fuse_session_new(&args, &operations, sizeof operations, NULL);
    if (!session || fuse_session_mount(session, argv[argc - 1]))
        return 1;
    serve(session);
    fuse_session_unmount(session);
    fuse_session_destroy(session);
    fuse_opt_free_args(&args);
    return 0;
}
