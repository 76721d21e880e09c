#include "daemon/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/*
 * A second stop discards data, so it must be meant. timeout(1), sudo and a closing terminal all
 * deliver one request as two signals in quick succession.
 */
#define ECHO_WINDOW (200 * MILLISECOND)

static struct pollfd prepare(struct watch *watch)
{
    return (struct pollfd){.fd = CONTAINER_OF(watch, struct signals, watch)->fd, .events = POLLIN};
}

static void ready(struct watch *watch, short revents)
{
    (void)revents;
    struct signals *signals = CONTAINER_OF(watch, struct signals, watch);
    struct signalfd_siginfo info;
    if (read(signals->fd, &info, sizeof info) != sizeof info)
        return;
    nanos now = monotonic_now();
    if (!signals->first_at)
        signals->first_at = now;
    else if (info.ssi_signo == SIGHUP || now - signals->first_at < ECHO_WINDOW)
        return;
    kernel_mount_stop(signals->mount);
}

bool signals_open(struct signals *signals, struct error *error)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    struct sigaction hangup;
    /* A blocked signal is delivered even if ignored, which would defeat nohup. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    *signals = (struct signals){
        .watch = {.prepare = prepare, .ready = ready},
        .fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK),
    };
    return signals->fd >= 0 || error_set(error, "cannot watch for signals: %s", strerror(errno));
}

void signals_watch(struct signals *signals, struct loop *loop, struct kernel_mount *mount)
{
    signals->mount = mount;
    loop_add(loop, &signals->watch);
}

void signals_close(struct signals *signals, struct loop *loop)
{
    loop_remove(loop, &signals->watch);
    close(signals->fd);
}
