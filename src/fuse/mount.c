#include "fuse/mount.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/log.h"
#include "fs/operation.h"
#include "fs/operations.h"

/* The sockets get their turn after this many requests. */
enum { REQUESTS_PER_TURN = 16 };
/* Readahead and asynchronous I/O that the kernel may have outstanding; its default is 12. */
enum { MAX_BACKGROUND = 256 };
/* A server this long silent will free no memory soon. */
#define STALL (3 * SECOND)

static void op_init(void *data, struct fuse_conn_info *connection)
{
    struct fs *fs = data;
    const struct fs_options *options = &fs->options;
    bool server_locks = options->locking != LOCKING_LOCAL;
    connection->max_write = MIB;
    connection->max_background = MAX_BACKGROUND;
    connection->congestion_threshold = MAX_BACKGROUND;
    connection->time_gran = 1;

    /* O_TRUNC then arrives as a SETATTR, like any other truncation. */
    libfuse_want(connection, FUSE_CAP_ATOMIC_O_TRUNC, false);
    /* It drops pages at our own writes too, so only noac, which needs its GETATTRs, pays that. */
    libfuse_want(connection, FUSE_CAP_AUTO_INVAL_DATA, options->acregmax == 0);
    libfuse_want(connection, FUSE_CAP_READDIRPLUS, options->rdirplus);
    libfuse_want(connection, FUSE_CAP_READDIRPLUS_AUTO, false);
    libfuse_want(connection, FUSE_CAP_POSIX_LOCKS, server_locks && !options->local_posix);
    libfuse_want(connection, FUSE_CAP_FLOCK_LOCKS, server_locks && !options->local_flock);
    libfuse_want(connection, FUSE_CAP_IOCTL_DIR, true);
    fs->maps_direct_files = libfuse_want_newer(connection);
    if (fs->state == FS_STARTING)
        fs->state = FS_SERVING;
}

static const struct fuse_lowlevel_ops operations = {
    .init = op_init,
    .lookup = op_lookup,
    .forget = op_forget,
    .getattr = op_getattr,
    .setattr = op_setattr,
    .readlink = op_readlink,
    .mknod = op_mknod,
    .mkdir = op_mkdir,
    .unlink = op_unlink,
    .rmdir = op_rmdir,
    .symlink = op_symlink,
    .rename = op_rename,
    .link = op_link,
    .open = op_open,
    .read = op_read,
    .write = op_write,
    .flush = op_flush,
    .release = op_release,
    .fsync = op_fsync,
    .opendir = op_opendir,
    .readdir = op_readdir,
    .readdirplus = op_readdirplus,
    .releasedir = op_releasedir,
    .fsyncdir = op_fsyncdir,
    .statfs = op_statfs,
    .setxattr = op_setxattr,
    .getxattr = op_getxattr,
    .listxattr = op_listxattr,
    .removexattr = op_removexattr,
    .access = op_access,
    .create = op_create,
    .getlk = op_getlk,
    .setlk = op_setlk,
    .flock = op_flock,
    .ioctl = op_ioctl,
};

/*
 * A write brings its data with it, so holding replies alone cannot bound memory against many
 * writers. They are left in the kernel, unless the server has stalled: then being able to kill
 * them, and to read the statistics, matters more.
 */
static nanos paused_until(const struct fs *fs)
{
    if (!cache_overdrawn(fs->cache) || fs->state != FS_SERVING)
        return 0;
    nanos until = cache_last_progress(fs->cache) + STALL;
    return until > fs_now(fs) ? until : 0;
}

static void wake_loop(struct timer *timer)
{
    (void)timer;
}

static struct pollfd prepare(struct watch *watch)
{
    struct fs *fs = CONTAINER_OF(watch, struct fs, watch);
    nanos until = paused_until(fs);
    if (until)
        timer_arm(fs->timers, &fs->pause_timer, until);
    return (struct pollfd){.fd = until ? -1 : fuse_session_fd(fs->session), .events = POLLIN};
}

static void serve(struct watch *watch, short revents)
{
    (void)revents;
    struct fs *fs = CONTAINER_OF(watch, struct fs, watch);
    for (int served = 0; served < REQUESTS_PER_TURN && !paused_until(fs); served++) {
        int result = fuse_session_receive_buf(fs->session, &fs->incoming);
        if (result == -EAGAIN || result == -EINTR)
            return;
        if (result <= 0) {
            loop_remove(fs->loop, watch);
            fs_begin_draining(fs);
            return;
        }
        fuse_session_process_buf(fs->session, &fs->incoming);
        timers_run(fs->timers); /* The RPCs that it calls for leave before the next is read. */
    }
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

/* This asks nothing of the filesystem that is mounted there. 0 if there is none. */
static dev_t device_at(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &status) != 0)
        return 0;
    return makedev(status.stx_dev_major, status.stx_dev_minor);
}

static bool create_and_mount(struct fs *fs)
{
    const struct fs_options *options = &fs->options;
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
        fs->session = fuse_session_new(&arguments, &operations, sizeof operations, fs);
    fuse_opt_free_args(&arguments);
    free(list);
    free(source);
    return fs->session && fuse_session_mount(fs->session, options->mountpoint) == 0;
}

static bool explain_failure(const struct fs *fs, int complaints, struct error *error)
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
    return error_set(error, "cannot mount on %s: %s; %s", fs->options.mountpoint,
                     text[0] ? text : "libfuse gave no reason", remedy);
}

bool session_open(struct fs *fs, struct error *error)
{
    if (!check_mountpoint(fs->options.mountpoint, error))
        return false;

    /* libfuse and fusermount3 complain on standard error; that becomes part of our one line. */
    int complaints = memfd_create("complaints", MFD_CLOEXEC);
    int saved = complaints < 0 ? -1 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (saved >= 0)
        dup2(complaints, STDERR_FILENO);
    fs->attached = create_and_mount(fs);
    if (saved >= 0) {
        dup2(saved, STDERR_FILENO);
        close(saved);
    }
    if (!fs->attached)
        explain_failure(fs, complaints, error);
    if (complaints >= 0)
        close(complaints);
    if (!fs->attached)
        return false;

    fs->device = device_at(fs->options.mountpoint);
    fuse_set_log_func(log_from_libfuse);
    int fd = fuse_session_fd(fs->session);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    fs->watch = (struct watch){prepare, serve};
    fs->pause_timer.fire = wake_loop;
    loop_add(fs->loop, &fs->watch);
    return true;
}

/*
 * After a lazy unmount something else may be mounted on our path, and libfuse would unmount that.
 * It leaves the path alone if its descriptor polls as failed, as a pipe without a reader does.
 */
static void sever(struct fs *fs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    dup3(ends[1], fuse_session_fd(fs->session), O_CLOEXEC);
    close(ends[0]);
    close(ends[1]);
}

void session_detach(struct fs *fs)
{
    if (!fs->attached)
        return;
    requests_abandon(fs, ENOTCONN);
    fs->attached = false;
    loop_remove(fs->loop, &fs->watch);
    timer_cancel(fs->timers, &fs->pause_timer);
    if (fs->device && device_at(fs->options.mountpoint) != fs->device)
        sever(fs);
    fuse_session_unmount(fs->session);
}

void session_destroy(struct fs *fs)
{
    session_detach(fs);
    if (fs->session)
        fuse_session_destroy(fs->session);
    free(fs->incoming.mem);
}
