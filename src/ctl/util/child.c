#include "ctl/util/child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int child_start(char *const *words, const char *name, enum child_mode mode, pid_t *pid,
                struct error *error)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    if (mode == CHILD_OUTPUT_ON_STDERR)
        posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    if (mode == CHILD_DETACHED) {
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, mode == CHILD_DETACHED
                                              ? POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP
                                              : POSIX_SPAWN_SETSIGMASK);
    int cause = posix_spawnp(pid, words[0], &files, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (cause)
        error_set(error, "cannot run %s: %s", name, strerror(cause));
    return cause;
}

bool child_succeeded(const char *name, int status, struct error *error)
{
    if (WIFSIGNALED(status))
        return error_set(error, "%s died of a signal: %s", name, strsignal(WTERMSIG(status)));
    return !status || error_set(error, "%s failed with exit status %d", name, WEXITSTATUS(status));
}
