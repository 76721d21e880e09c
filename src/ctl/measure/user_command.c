#include "ctl/measure/user_command.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/timer.h"
#include "ctl/util/child.h"
#include "ctl/util/interrupt.h"

/* How long a command gets to tidy up after SIGTERM. */
#define GRACE SECOND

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
    char block_size[24];
    snprintf(block_size, sizeof block_size, "%" PRIu64, job->cell->block_size);
    setenv("NFSCHUNKCTL_BS", block_size, 1);
    if (child_start(words, name, CHILD_DETACHED, &pid, error)) {
        outcome = RUN_FAILED;
    } else if (await_exit(pid, &child_signal, job->deadline, true, &status)) {
        outcome = child_succeeded(name, status, error) ? RUN_COMPLETE : RUN_FAILED;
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
