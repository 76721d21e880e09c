/*
 * The life of a mount. It ends in this order: the kernel writes back mapped pages, the connection
 * is closed, and the filesystem delivers what was written.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/log.h"
#include "fuse/caller.h"

/* Readahead and asynchronous I/O that the kernel may have outstanding; its default is 12. */
enum { MAX_BACKGROUND = 256 };
/* How long a notice may wait for a READ once the mount is stopping. */
#define NOTICE_PATIENCE SECOND
#define STOP_POLL (10 * MILLISECOND)

/* Minor versions of FUSE's protocol, which tell the kernel's age. Before the first, an exec holds
 * the lock that /proc/PID/syscall needs while it looks paths up. The second is the oldest that was
 * seen to keep an entry when its lookup is refused. */
enum { MINOR_OF_LINUX_5_10 = 32, MINOR_KEEPING_REFUSED_ENTRIES = 46 };

static void on_init(void *data, struct fuse_conn_info *connection)
{
    struct kernel_mount *mount = data;
    const struct fs_options *options = &mount->options;
    bool server_locks = options->locking != LOCKING_LOCAL;
    connection->max_write = REQUEST_DATA_MAX;
    connection->max_background = MAX_BACKGROUND;
    connection->congestion_threshold = MAX_BACKGROUND;
    connection->time_gran = 1;

    /* O_TRUNC then arrives as a SETATTR, like any other truncation. */
    libfuse_want(connection, FUSE_CAP_ATOMIC_O_TRUNC, false);
    /* It drops pages at our own writes too, so only noac, which needs its GETATTRs, pays that. */
    libfuse_want(connection, FUSE_CAP_AUTO_INVAL_DATA, mount->parts.tuning->values.acregmax == 0);
    libfuse_want(connection, FUSE_CAP_READDIRPLUS, options->rdirplus);
    libfuse_want(connection, FUSE_CAP_READDIRPLUS_AUTO, false);
    libfuse_want(connection, FUSE_CAP_POSIX_LOCKS, server_locks && !options->local_posix);
    libfuse_want(connection, FUSE_CAP_FLOCK_LOCKS, server_locks && !options->local_flock);
    libfuse_want(connection, FUSE_CAP_IOCTL_DIR, true);
    mount->kernel.maps_direct_files = libfuse_want_newer(connection);
    mount->kernel.drops_refused_entries = connection->proto_minor < MINOR_KEEPING_REFUSED_ENTRIES;
    mount->may_read_syscalls = connection->proto_minor >= MINOR_OF_LINUX_5_10;
    kernel_readahead_start(mount, connection->max_readahead);
    if (mount->state == MOUNT_STARTING)
        mount->state = MOUNT_SERVING;
}

/*
 * With a negative offset this touches no page, and so is safe from the loop. But it queues behind
 * an unmount, which queues behind a notice, which may wait for a READ that the loop has to answer.
 * A waiting process rules an unmount out, and only such a one needs this done before a reply.
 */
static void expire_attrs(struct kernel *kernel, const struct node *node)
{
    struct kernel_mount *mount = mount_of(kernel);
    bool safe = notifier_idle(&mount->notifier) || fs_has_waiting_process(mount->fs);
    if (safe || !notifier_expire_attrs(&mount->notifier, node_id(mount, node)))
        fuse_lowlevel_notify_inval_inode(mount->session, node_id(mount, node), -1, 0);
}

static void notify(struct kernel *kernel, struct notice *notice)
{
    struct kernel_mount *mount = mount_of(kernel);
    notifier_send(&mount->notifier, notice, node_id(mount, notice->node));
}

/* This asks nothing of the filesystem that is mounted there. 0 if there is none. */
static dev_t device_at(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &status) != 0)
        return 0;
    return makedev(status.stx_dev_major, status.stx_dev_minor);
}

/*
 * After a lazy unmount something else may be mounted on our path, and libfuse would unmount that.
 * It leaves the path alone if its descriptor polls as failed, as a pipe without a reader does.
 */
static void sever(struct kernel_mount *mount)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    dup3(ends[1], fuse_session_fd(mount->session), O_CLOEXEC);
    close(ends[0]);
    close(ends[1]);
}

static void unmount(struct kernel_mount *mount)
{
    if (!mount->attached)
        return;
    mount->attached = false;
    control_answer_all(mount);
    notifier_stop(&mount->notifier);
    loop_remove(mount->loop, &mount->watch);
    if (mount->device && device_at(mount->options.mountpoint) != mount->device)
        sever(mount);
    fuse_session_unmount(mount->session);
}

static void detach_when_idle(struct timer *timer)
{
    struct kernel_mount *mount = CONTAINER_OF(timer, struct kernel_mount, stop_timer);
    nanos now = timers_now(mount->parts.timers);
    if (notifier_idle(&mount->notifier)) {
        fs_detach(mount->fs);
        unmount(mount);
        return;
    }
    if (now - mount->stopped_at > NOTICE_PATIENCE)
        fs_abandon_callers(mount->fs);
    timer_arm(mount->parts.timers, timer, now + STOP_POLL);
}

static void begin_draining(struct kernel_mount *mount)
{
    if (mount->state == MOUNT_DRAINING)
        return;
    mount->state = MOUNT_DRAINING;
    mount->stopped_at = timers_now(mount->parts.timers);
    fs_stop(mount->fs);
    mount->stop_timer.fire = detach_when_idle;
    timer_defer(mount->parts.timers, &mount->stop_timer);
}

void kernel_mount_stop(struct kernel_mount *mount)
{
    if (mount->stop_requests++ > 0)
        mount->parts.backend->abort(mount->parts.backend);
    begin_draining(mount);
}

enum mount_state kernel_mount_state(const struct kernel_mount *mount)
{
    return fs_finished(mount->fs) ? MOUNT_FINISHED : mount->state;
}

static struct pollfd prepare(struct watch *watch)
{
    const struct kernel_mount *mount = CONTAINER_OF(watch, struct kernel_mount, watch);
    return (struct pollfd){.fd = fuse_session_fd(mount->session), .events = POLLIN};
}

static void serve(struct watch *watch, short revents)
{
    (void)revents;
    struct kernel_mount *mount = CONTAINER_OF(watch, struct kernel_mount, watch);
    nanos until = monotonic_now() + LOOP_TURN;
    do {
        int error = receive_request(mount);
        if (error == EAGAIN)
            return;
        if (error) {
            loop_remove(mount->loop, watch);
            begin_draining(mount);
            return;
        }
        /* The RPCs that it calls for leave before the next is read. */
        timers_run(mount->parts.timers);
    } while (mount->attached && monotonic_now() < until);
}

__attribute__((format(printf, 2, 0))) static void
log_from_libfuse(enum fuse_log_level level, const char *format, va_list arguments)
{
    char line[1024];
    vsnprintf(line, sizeof line, format, arguments);
    line[strcspn(line, "\n")] = '\0';
    if (level <= FUSE_LOG_WARNING)
        log_error("%s", line);
    else if (line[0])
        log_debug("%s", line);
}

static bool check_mountpoint(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        return error_set(error, "cannot mount on %s: %s; %s", path, strerror(errno),
                         errno == ENOTCONN ? "unmount what is left there with fusermount3 -u"
                                           : "name a directory that exists and that you can reach");
    }
    if (!S_ISDIR(status.st_mode))
        return error_set(error, "cannot mount on %s: it is not a directory; name one", path);
    if (access("/dev/fuse", F_OK) != 0)
        return error_set(error, "/dev/fuse is missing: run 'modprobe fuse' or, in a container, "
                                "pass the device in");
    return true;
}

static bool create_and_mount(struct kernel_mount *mount)
{
    const struct fs_options *options = &mount->options;
    struct fuse_lowlevel_ops operations = dispatch_operations;
    operations.init = on_init;
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    char *source = NULL;
    char *list = NULL;
    if (asprintf(&source, "fsname=%s", options->source) < 0)
        return false;
    bool listed = !fuse_opt_add_opt_escaped(&list, source) &&
                  !fuse_opt_add_opt(&list, "subtype=nfschunkfs") &&
                  !(options->fuse_options[0] && fuse_opt_add_opt(&list, options->fuse_options)) &&
                  !(options->debug && fuse_opt_add_opt(&list, "debug"));
    if (listed && !fuse_opt_add_arg(&arguments, "nfschunkfs") &&
        !fuse_opt_add_arg(&arguments, "-o") && !fuse_opt_add_arg(&arguments, list))
        mount->session = fuse_session_new(&arguments, &operations, sizeof operations, mount);
    fuse_opt_free_args(&arguments);
    free(list);
    free(source);
    return mount->session && fuse_session_mount(mount->session, options->mountpoint) == 0;
}

static bool explain_failure(const struct kernel_mount *mount, int complaints, struct error *error)
{
    char text[256] = "";
    ssize_t length = pread(complaints, text, sizeof text - 1, 0);
    text[length > 0 ? strcspn(text, "\n") : 0] = '\0';
    const char *remedy = "check the options, and that you may write to the directory";
    if (access("/dev/fuse", R_OK | W_OK) != 0)
        remedy = "you need read and write access to /dev/fuse";
    else if (strstr(text, "exec"))
        remedy = "install the package fuse3, or mount as root";
    else if (strstr(text, "not permitted"))
        remedy = "mount as root, or give the container CAP_SYS_ADMIN";
    return error_set(error, "cannot mount on %s: %s; %s", mount->options.mountpoint,
                     text[0] ? text : "libfuse gave no reason", remedy);
}

static bool attach(struct kernel_mount *mount, struct error *error)
{
    if (!check_mountpoint(mount->options.mountpoint, error))
        return false;

    /* libfuse and fusermount3 complain on standard error; that becomes part of our one line. */
    int complaints = memfd_create("complaints", MFD_CLOEXEC);
    int saved = complaints < 0 ? -1 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (saved >= 0)
        dup2(complaints, STDERR_FILENO);
    mount->attached = create_and_mount(mount);
    if (saved >= 0) {
        dup2(saved, STDERR_FILENO);
        close(saved);
    }
    if (!mount->attached)
        explain_failure(mount, complaints, error);
    if (complaints >= 0)
        close(complaints);
    if (!mount->attached)
        return false;

    mount->device = device_at(mount->options.mountpoint);
    fuse_set_log_func(log_from_libfuse);
    int fd = fuse_session_fd(mount->session);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    /* An application that has its answer can work while the sockets are read. */
    mount->watch = (struct watch){.prepare = prepare, .ready = serve, .urgent = true};
    loop_add(mount->loop, &mount->watch);
    int failure = notifier_start(&mount->notifier, mount->loop, fd, mount->device);
    return !failure ||
           error_set(error, "cannot start a second process on /dev/fuse: %s", strerror(failure));
}

struct kernel_mount *kernel_mount_open(const struct fs_options *options,
                                       const struct fs_parts *parts, struct loop *loop,
                                       const struct handle *root, const struct attr *root_attr,
                                       struct error *error)
{
    error_set(error, "out of memory");
    struct kernel_mount *mount = malloc(sizeof *mount);
    if (!mount)
        return NULL;
    *mount = (struct kernel_mount){.kernel = {.reply = reply_send,
                                              .entry_size = reply_entry_size,
                                              .expire_attrs = expire_attrs,
                                              .notify = notify,
                                              .caller_state = caller_state,
                                              .caller_may_create = caller_may_create,
                                              .caller_needs_name = caller_needs_name},
                                   .options = *options,
                                   .parts = *parts,
                                   .loop = loop};
    idmap_load(&mount->uids, "/proc/self/uid_map");
    idmap_load(&mount->gids, "/proc/self/gid_map");
    mount->fs = fs_start(options, parts, &mount->kernel, root, root_attr);
    if (mount->fs && receiver_init(&mount->receiver) && attach(mount, error))
        return mount;
    kernel_mount_close(mount);
    return NULL;
}

bool kernel_mount_close(struct kernel_mount *mount)
{
    unmount(mount);
    kernel_readahead_stop(mount);
    if (mount->session)
        fuse_session_destroy(mount->session);
    recorder_stop(mount->recorder);
    bool all_told = !mount->fs || fs_destroy(mount->fs);
    free(mount->receiver.request);
    free(mount);
    return all_told;
}
