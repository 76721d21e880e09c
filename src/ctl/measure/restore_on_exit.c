#include "ctl/measure/restore_on_exit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "ctl/measure/scratch.h"

static bool clean_up(const struct mount *mount, const struct setting_list *original,
                     const char *scratch)
{
    struct error error;
    bool restored = mount_set(mount, original, &error);
    if (!restored)
        log_error("the settings were not restored: %s", error.text);
    bool removed = scratch_remove(scratch, &error);
    if (!removed)
        log_error("%s", error.text);
    return restored && removed;
}

static void wait_for_end(int pipe_fd)
{
    char byte;
    while (read(pipe_fd, &byte, 1) < 0 && errno == EINTR)
        continue;
}

bool restore_on_exit_start(struct restore_on_exit *restore, const struct mount *mount,
                           const struct setting_list *original, const char *scratch,
                           struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, "cannot make a pipe: %s", strerror(errno));
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pid_t pid = fork();
    if (pid == 0) {
        setsid(); /* Out of reach of a SIGKILL to the whole job. */
        close(ends[1]);
        wait_for_end(ends[0]);
        _exit(clean_up(mount, original, scratch) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return error_set(error, "cannot start a process: %s", strerror(cause));
    }
    *restore = (struct restore_on_exit){pid, ends[1]};
    return true;
}

bool restore_on_exit_finish(struct restore_on_exit *restore, struct error *error)
{
    int status = -1;
    close(restore->pipe_fd);
    while (waitpid(restore->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0 || error_set(error, "the mount could not be put back as it was");
}
