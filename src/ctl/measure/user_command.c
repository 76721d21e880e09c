#include "ctl/measure/user_command.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/timer.h"
#include "ctl/util/interrupt.h"

/* How long a command gets to tidy up after SIGTERM. */
#define GRACE SECOND

/* In a process group of its own, with no input, and with its output out of the report's way. */
static int spawn(char *const *words, const struct measurement *cell, pid_t *pid)
{
    char block_size[24];
    snprintf(block_size, sizeof block_size, "%" PRIu64, cell->block_size);
    setenv("NFSCHUNKCTL_BS", block_size, 1);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    int cause = posix_spawnp(pid, words[0], &files, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return cause;
}

/* False if it still runs. SIGCHLD, the one member of `child_signal`, must be blocked. */
static bool await_exit(pid_t pid, const sigset_t *child_signal, nanos deadline, bool heed_interrupt,
                       int *status)
{
    while (waitpid(pid, status, WNOHANG) == 0) {
        nanos left = deadline - monotonic_now();
        if (left <= 0 || (heed_interrupt && interrupted()))
            return false;
        sigtimedwait(child_signal, NULL, &(struct timespec){.tv_nsec = min_i64(left, LONGEST_NAP)});
    }
    return true;
}

static enum run_outcome judge_exit(const char *name, int status, struct error *error)
{
    if (WIFSIGNALED(status))
        error_set(error, "%s died of a signal: %s", name, strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status))
        error_set(error, "%s failed with exit status %d", name, WEXITSTATUS(status));
    return status ? RUN_FAILED : RUN_COMPLETE;
}

enum run_outcome user_command_run(char *const *words, const char *name,
                                  const struct workload_job *job, struct error *error)
{
    sigset_t child_signal;
    sigset_t old;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child_signal, &old);
    enum run_outcome outcome = RUN_CUT_SHORT;
    pid_t pid;
    int status = 0;
    int cause = spawn(words, job->cell, &pid);
    if (cause) {
        error_set(error, "cannot run %s: %s", name, strerror(cause));
        outcome = RUN_FAILED;
    } else if (await_exit(pid, &child_signal, job->deadline, true, &status)) {
        outcome = judge_exit(name, status, error);
    } else {
        kill(-pid, SIGTERM);
        bool ended = await_exit(pid, &child_signal, monotonic_now() + GRACE, false, &status);
        kill(-pid, SIGKILL);
        if (!ended)
            waitpid(pid, &status, 0);
    }
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return outcome;
}
