/* The notifier's own process: a thread for each notice under way, and one more that listens. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "fuse/internal.h"

enum { SOCKET_FD = 0, FUSE_FD = 1, LISTENERS_KEPT = 2, STACK_BYTES = 256 * 1024, DRAIN_MS = 10 };
enum { STAT_TRIES = 8 };

static dev_t mount_device;
static atomic_int listening;
static atomic_int working;

static void drop_pages(const struct notice_message *message)
{
    struct range range = message->range;
    struct {
        struct fuse_out_header header;
        struct fuse_notify_inval_inode_out body;
    } notice = {{.len = sizeof notice, .error = FUSE_NOTIFY_INVAL_INODE},
                {.ino = message->node_id,
                 .off = (int64_t)range.start,
                 .len = range.end > INT64_MAX ? 0 : (int64_t)range_length(range)}};
    if (write(FUSE_FD, &notice, sizeof notice) < 0)
        return; /* The kernel has forgotten the node, and its pages with it. */
}

/* The kernel passes a reply on without keeping it, if a write or a notice came in between. */
static void refresh_size(int dir, const char *name)
{
    struct statx told;
    struct statx kept;
    for (int tries = 0; tries < STAT_TRIES; tries++)
        if (statx(dir, name, AT_STATX_FORCE_SYNC, STATX_SIZE, &told) != 0 ||
            statx(dir, name, AT_STATX_DONT_SYNC, STATX_SIZE, &kept) != 0 ||
            told.stx_size == kept.stx_size)
            return;
}

/* No notice does that, so the file is found among the thread's descriptors, and stat is called. */
static void fetch_attrs(const struct notice_message *message)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", message->thread);
    DIR *descriptors = opendir(path);
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        struct statx status;
        if (statx(dirfd(descriptors), entry->d_name, AT_STATX_DONT_SYNC, STATX_INO, &status) == 0 &&
            makedev(status.stx_dev_major, status.stx_dev_minor) == mount_device &&
            status.stx_ino == message->inode_number) {
            refresh_size(dirfd(descriptors), entry->d_name);
            break;
        }
    }
    if (descriptors)
        closedir(descriptors);
}

/* The daemon has gone. The mount fails by itself once this process has too. */
static _Noreturn void fail_requests(void)
{
    static char request[2 * REQUEST_DATA_MAX];
    while (working > 0) {
        struct fuse_in_header header;
        poll(&(struct pollfd){.fd = FUSE_FD, .events = POLLIN}, 1, DRAIN_MS);
        if (read(FUSE_FD, request, sizeof request) < (ssize_t)sizeof header)
            continue;
        memcpy(&header, request, sizeof header);
        struct fuse_out_header reply = {sizeof reply, -ENOTCONN, header.unique};
        if (write(FUSE_FD, &reply, sizeof reply) < 0)
            continue; /* Not every request takes a reply. */
    }
    _exit(0);
}

static void *listen_and_work(void *unused);

static void add_listener(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    listening++;
    if (pthread_create(&thread, &attributes, listen_and_work, NULL) != 0)
        listening--;
    pthread_attr_destroy(&attributes);
}

static void *listen_and_work(void *unused)
{
    struct notice_message message;
    while (recv(SOCKET_FD, &message, sizeof message, 0) == sizeof message) {
        working++;
        if (--listening == 0)
            add_listener();
        if (message.kind == NOTICE_DROP_PAGES)
            drop_pages(&message);
        else
            fetch_attrs(&message);
        working--;
        bool needed = listening < LISTENERS_KEPT;
        listening += needed;
        send(SOCKET_FD, &message, sizeof message, MSG_NOSIGNAL);
        if (!needed)
            break;
    }
    return unused;
}

/* So that whoever looks for the daemon, or kills it by name, does not find this process. */
static void take_own_name(void)
{
    static const char name[] = "nfschunk-notify";
    prctl(PR_SET_NAME, name);
    size_t length = 0;
    FILE *command_line = fopen("/proc/self/cmdline", "re");
    while (command_line && fgetc(command_line) != EOF)
        length++;
    if (command_line)
        fclose(command_line);
    if (length > 0)
        strncpy(program_invocation_name, name, length - 1);
}

void notifier_serve(int socket, int fuse_fd, dev_t device)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    dup2(socket, SOCKET_FD);
    dup2(fuse_fd, FUSE_FD);
    closefrom(FUSE_FD + 1);
    take_own_name();
    send(SOCKET_FD, "", 1, MSG_NOSIGNAL);
    mount_device = device;
    add_listener();
    while (poll(&(struct pollfd){.fd = SOCKET_FD}, 1, -1) < 0) /* Until it hangs up. */
        continue;
    fail_requests();
}
