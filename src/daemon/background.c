#include "daemon/background.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/exit_status.h"

/* The pipe on which the parent waits for one byte. */
static int parent_fd = -1;

static int await_child(pid_t child, int fd, const char *mountpoint)
{
    char byte;
    if (TEMP_FAILURE_RETRY(read(fd, &byte, 1)) == 1) {
        /* Until then the kernel takes uid 0 for the root's owner, which a namespace may lack. */
        stat(mountpoint, &(struct stat){0});
        return STATUS_OK;
    }
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
        return STATUS_SYSTEM;
    if (WIFSIGNALED(status))
        log_error("the daemon ended before the mount was ready: %s", strsignal(WTERMSIG(status)));
    return WIFEXITED(status) && WEXITSTATUS(status) ? WEXITSTATUS(status) : STATUS_MOUNT_FAILED;
}

/* A daemon that held its caller's pipes and lock files would block others until unmounted. */
static void close_inherited(void)
{
    DIR *fds = opendir("/proc/self/fd");
    if (!fds)
        return;
    for (struct dirent *entry; (entry = readdir(fds));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != parent_fd && fd != dirfd(fds))
            close(fd);
    }
    closedir(fds);
}

bool background_fork(const char *mountpoint, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, "cannot make a pipe: %s", strerror(errno));
    /* Inherited as ignored, it would discard the child's status. */
    signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        return error_set(error, "cannot fork: %s", strerror(errno));
    if (child > 0) {
        close(ends[1]);
        _exit(await_child(child, ends[0], mountpoint));
    }
    close(ends[0]);
    parent_fd = ends[1];
    /* Whoever kills the command, such as a timeout in systemd, wants no mount to follow. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(STATUS_MOUNT_FAILED);
    close_inherited();
    return true;
}

void background_detach(const char *source, const char *mountpoint)
{
    if (parent_fd < 0)
        return;
    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    log_use_syslog();
    /* Later lines carry only the process id, so this one ties it to its mount. */
    log_notice("started for %s on %s", source, mountpoint);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close(null);
    if (write(parent_fd, "", 1) != 1)
        log_debug("the caller has gone: %s", strerror(errno));
    close(parent_fd);
    parent_fd = -1;
}
