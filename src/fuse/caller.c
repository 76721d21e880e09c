#include "fuse/caller.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

/* In /proc/PID/stat. */
enum { EXIT_CODE_FIELD = 52 };

struct cred caller_cred(fuse_req_t req)
{
    const struct fs *fs = fs_of(req);
    if (!fs->options.many_users) /* The kernel lets nobody else in. */
        return idmap_cred(&fs->uids, &fs->gids, &fs->options.owner);

    const struct fuse_ctx *caller = fuse_req_ctx(req);
    struct cred cred = {.uid = caller->uid, .gid = caller->gid};
    int count = fuse_req_getgroups(req, CRED_MAX_GROUPS, cred.groups);
    cred.group_count = count < 0 ? 0 : (uint32_t)min_i64(count, CRED_MAX_GROUPS);
    return idmap_cred(&fs->uids, &fs->gids, &cred);
}

static FILE *open_proc(pid_t thread, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", thread, thread, name);
    return fopen(path, "re");
}

static uint64_t mask_in(const char *line, const char *label)
{
    return strncmp(line, label, strlen(label)) == 0 ? strtoull(line + strlen(label), NULL, 16) : 0;
}

static uint64_t signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

/* A thread that is closing its files on the way out has no signal of its own pending any more. */
static bool exit_is_by_signal(pid_t thread)
{
    FILE *stat = open_proc(thread, "stat");
    if (!stat)
        return false;
    char text[1024];
    text[fread(text, 1, sizeof text - 1, stat)] = '\0';
    fclose(stat);
    const char *field = strrchr(text, ')'); /* That ends the second, the name. */
    for (int number = 2; field && number < EXIT_CODE_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field && WIFSIGNALED((int)strtol(field, NULL, 10));
}

bool caller_is_dying(pid_t thread)
{
    FILE *status = thread > 0 ? open_proc(thread, "status") : NULL;
    if (!status)
        return false;
    uint64_t own = 0;
    uint64_t shared = 0;
    uint64_t harmless = 0;
    bool has_memory = false;
    char line[256];
    while (fgets(line, sizeof line, status)) {
        own |= mask_in(line, "SigPnd:");
        shared |= mask_in(line, "ShdPnd:");
        harmless |= mask_in(line, "SigBlk:") | mask_in(line, "SigIgn:") | mask_in(line, "SigCgt:");
        has_memory |= mask_in(line, "VmSize:") != 0;
    }
    fclose(status);

    /* Only once it is exiting may `stat` be read: that waits for an exec, which may wait for us. */
    if (!has_memory)
        return shared & signal_bit(SIGKILL) || exit_is_by_signal(thread);
    /* The kernel turns every fatal signal into SIGKILL, apart from those that dump core. */
    return (own | shared) & ~harmless &
           (signal_bit(SIGKILL) | signal_bit(SIGQUIT) | signal_bit(SIGABRT));
}
