/* The daemon's side. */
#include "fuse/notifier.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "fs/fs.h"

#define RESTART_PAUSE (5 * SECOND)

/* A clone has requests of its own, so those that the daemon has read end with the daemon. */
static int clone_device(int fuse_fd)
{
    int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && ioctl(fd, FUSE_DEV_IOC_CLONE, &(uint32_t){(uint32_t)fuse_fd}) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static int spawn(struct notifier *notifier)
{
    int ends[2] = {-1, -1};
    int clone = clone_device(notifier->fuse_fd);
    bool ready = clone >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
    pid_t process = ready ? fork() : -1;
    if (process == 0)
        notifier_serve(ends[1], clone, notifier->device);
    int error = process < 0 ? errno : 0;
    close(clone);
    close(ends[1]);
    /* Until it has closed the sockets that it inherits, no reconnection could keep its port. */
    if (error)
        close(ends[0]);
    else
        TEMP_FAILURE_RETRY(recv(ends[0], &(char){0}, 1, 0));
    notifier->process = error ? 0 : process;
    notifier->socket = error ? -1 : ends[0];
    return error;
}

static void reap(struct notifier *notifier)
{
    if (!notifier->process)
        return;
    close(notifier->socket);
    waitpid(notifier->process, NULL, 0);
    notifier->process = 0;
    notifier->socket = -1;
}

/* It must not wait, as the other side may be waiting for its own messages to be collected. */
static void transmit(struct notifier *notifier)
{
    for (struct notice *notice; (notice = notifier->unsent);) {
        struct notice_message message;
        memset(&message, 0, sizeof message);
        message.notice = notice;
        message.kind = notice->kind;
        message.node_id = notice->node_id;
        message.range = notice->range;
        message.thread = notice->thread;
        message.inode_number = notice->inode_number;
        if (send(notifier->socket, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
            return; /* Room, or the end, shows in the poll. */
        notifier->unsent = TAILQ_NEXT(notice, link);
    }
}

/* Somebody has killed it. Notices wait until there is another. */
static void replace_process(struct timer *timer)
{
    struct notifier *notifier = CONTAINER_OF(timer, struct notifier, restart);
    int error = spawn(notifier);
    if (error) {
        log_error("cannot restart the process that drops stale pages: %s", strerror(error));
        timer_arm(&notifier->loop->timers, timer, monotonic_now() + RESTART_PAUSE);
        return;
    }
    notifier->unsent = TAILQ_FIRST(&notifier->unfinished);
}

static void pass_on(struct notifier *notifier, struct notice *notice)
{
    TAILQ_INSERT_TAIL(&notifier->unfinished, notice, link);
    if (!notifier->unsent)
        notifier->unsent = notice;
    transmit(notifier);
}

static struct pollfd prepare(struct watch *watch)
{
    struct notifier *notifier = CONTAINER_OF(watch, struct notifier, watch);
    struct notice *notice;
    struct notice *next;
    TAILQ_FOREACH_SAFE(notice, &notifier->held, link, next) {
        if (!fs_notice_would_wait(notice)) {
            TAILQ_REMOVE(&notifier->held, notice, link);
            pass_on(notifier, notice);
        }
    }
    return (struct pollfd){.fd = notifier->socket,
                           .events = notifier->unsent ? POLLIN | POLLOUT : POLLIN};
}

static void collect(struct watch *watch, short revents)
{
    (void)revents;
    struct notifier *notifier = CONTAINER_OF(watch, struct notifier, watch);
    transmit(notifier);
    struct notice_message message;
    ssize_t size = recv(notifier->socket, &message, sizeof message, MSG_DONTWAIT);
    if (size == sizeof message) {
        TAILQ_REMOVE(&notifier->unfinished, message.notice, link);
        message.notice->done(message.notice);
    } else if (size == 0 || errno != EAGAIN) {
        reap(notifier);
        timer_defer(&notifier->loop->timers, &notifier->restart);
    }
}

int notifier_start(struct notifier *notifier, struct loop *loop, int fuse_fd, dev_t device)
{
    *notifier = (struct notifier){.loop = loop,
                                  .watch = {.prepare = prepare, .ready = collect},
                                  .restart.fire = replace_process,
                                  .fuse_fd = fuse_fd,
                                  .device = device};
    TAILQ_INIT(&notifier->held);
    TAILQ_INIT(&notifier->unfinished);
    loop_add(loop, &notifier->watch);
    return spawn(notifier);
}

void notifier_send(struct notifier *notifier, struct notice *notice, uint64_t node_id)
{
    notice->node_id = node_id;
    if (notice->kind == NOTICE_DROP_PAGES && fs_notice_would_wait(notice))
        TAILQ_INSERT_TAIL(&notifier->held, notice, link);
    else
        pass_on(notifier, notice);
}

static void discard(struct notice *notice)
{
    free(notice);
}

bool notifier_expire_attrs(struct notifier *notifier, uint64_t node_id)
{
    struct notice *notice = malloc(sizeof *notice);
    if (!notice)
        return false;
    /* The kernel sees a negative offset, which names no page. */
    *notice = (struct notice){.kind = NOTICE_DROP_PAGES,
                              .range = {UINT64_MAX, UINT64_MAX},
                              .done = discard,
                              .node_id = node_id};
    pass_on(notifier, notice);
    return true;
}

bool notifier_idle(const struct notifier *notifier)
{
    return TAILQ_EMPTY(&notifier->held) && TAILQ_EMPTY(&notifier->unfinished);
}

void notifier_stop(struct notifier *notifier)
{
    if (!notifier->loop)
        return;
    loop_remove(notifier->loop, &notifier->watch);
    timer_cancel(&notifier->loop->timers, &notifier->restart);
    reap(notifier);
}
