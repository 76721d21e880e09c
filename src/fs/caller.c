#include "fs/caller.h"

#include <signal.h>
#include <stdlib.h>

/* PF_SIGNALED, among the flags in /proc/PID/stat. */
enum { KILLED_BY_SIGNAL = 0x400 };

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

/* The kernel turns every fatal signal into SIGKILL, apart from those that dump core. */
static bool has_fatal_signal(pid_t thread)
{
    FILE *status = open_proc(thread, "status");
    if (!status)
        return false;
    uint64_t pending = 0;
    uint64_t harmless = 0;
    char line[256];
    while (fgets(line, sizeof line, status)) {
        pending |= mask_in(line, "SigPnd:") | mask_in(line, "ShdPnd:");
        harmless |= mask_in(line, "SigBlk:") | mask_in(line, "SigIgn:") | mask_in(line, "SigCgt:");
    }
    fclose(status);
    return pending & ~harmless & (signal_bit(SIGKILL) | signal_bit(SIGQUIT) | signal_bit(SIGABRT));
}

/* Such a thread has no signal pending any more, but still has its files to close. */
static bool is_exiting_by_signal(pid_t thread)
{
    FILE *stat = open_proc(thread, "stat");
    if (!stat)
        return false;
    char text[512];
    text[fread(text, 1, sizeof text - 1, stat)] = '\0';
    fclose(stat);
    const char *field = strrchr(text, ')'); /* The flags are the seventh field after the name. */
    for (int i = 0; field && i < 7; i++)
        field = strchr(field + 1, ' ');
    return field && strtoul(field, NULL, 10) & KILLED_BY_SIGNAL;
}

bool caller_is_dying(pid_t thread)
{
    return thread > 0 && (has_fatal_signal(thread) || is_exiting_by_signal(thread));
}
