#include "fuse/caller.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* In /proc/PID/stat. */
enum { EXIT_CODE_FIELD = 52 };
enum { SYSCALL_TRIES = 20 };

struct syscall {
    long number;
    unsigned long arguments[3];
};

struct cred caller_cred(fuse_req_t req)
{
    const struct kernel_mount *mount = fuse_req_userdata(req);
    if (!mount->options.many_users) /* The kernel lets nobody else in. */
        return idmap_cred(&mount->uids, &mount->gids, &mount->options.owner);

    const struct fuse_ctx *caller = fuse_req_ctx(req);
    struct cred cred = {.uid = caller->uid, .gid = caller->gid};
    int count = fuse_req_getgroups(req, CRED_MAX_GROUPS, cred.groups);
    cred.group_count = count < 0 ? 0 : (uint32_t)min_i64(count, CRED_MAX_GROUPS);
    return idmap_cred(&mount->uids, &mount->gids, &cred);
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

enum caller_state caller_state(struct kernel *kernel, pid_t thread)
{
    (void)kernel;
    FILE *status = thread > 0 ? open_proc(thread, "status") : NULL;
    if (!status)
        return CALLER_ALIVE;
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
        return shared & signal_bit(SIGKILL) || exit_is_by_signal(thread) ? CALLER_DYING
                                                                         : CALLER_EXITING;
    /* The kernel turns every fatal signal into SIGKILL, apart from those that dump core. */
    uint64_t fatal = signal_bit(SIGKILL) | signal_bit(SIGQUIT) | signal_bit(SIGABRT);
    return (own | shared) & ~harmless & fatal ? CALLER_DYING : CALLER_ALIVE;
}

static bool is_among(long number, const long *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (number == numbers[i])
            return true;
    return false;
}

/* The calls that only ask about a name. */
static bool only_probes(long number)
{
    static const long probes[] = {
        SYS_statx,      SYS_faccessat, SYS_readlinkat,
#ifdef SYS_faccessat2
        SYS_faccessat2,
#endif
#ifdef SYS_newfstatat
        SYS_newfstatat,
#endif
#ifdef SYS_open /* Newer architectures have only the calls above. */
        SYS_stat,       SYS_lstat,     SYS_access,     SYS_readlink,
#endif
    };
    return is_among(number, probes, ARRAY_LENGTH(probes));
}

/* The calls that take a path and never fail because it exists. Any other, one of a 32-bit program
 * included, merely costs a LOOKUP. */
static bool only_finds(long number, const unsigned long *arguments)
{
    static const long finders[] = {
        SYS_chdir,    SYS_execve,    SYS_unlinkat, SYS_fchmodat,  SYS_fchownat,  SYS_utimensat,
        SYS_truncate, SYS_statfs,    SYS_getxattr, SYS_lgetxattr, SYS_listxattr, SYS_llistxattr,
        SYS_setxattr, SYS_lsetxattr,
#ifdef SYS_renameat
        SYS_renameat,
#endif
#ifdef SYS_open
        SYS_unlink,   SYS_rmdir,     SYS_rename,   SYS_chmod,     SYS_chown,     SYS_lchown,
#endif
    };
    if (only_probes(number) || is_among(number, finders, ARRAY_LENGTH(finders)))
        return true;
#ifdef SYS_open
    if (number == SYS_open)
        return !(arguments[1] & O_EXCL);
#endif
    return number == SYS_openat && !(arguments[2] & O_EXCL);
}

/* False if unknown. It takes the right to trace the thread, which root has. */
static bool read_syscall(const struct kernel_mount *mount, pid_t thread, struct syscall *call)
{
    FILE *file = thread > 0 && mount->may_read_syscalls ? open_proc(thread, "syscall") : NULL;
    if (!file)
        return false;
    char text[256] = "";
    /* It says "running" until the thread has gone to sleep. */
    for (int tries = 0; tries < SYSCALL_TRIES; tries++, sched_yield())
        if (pread(fileno(file), text, sizeof text - 1, 0) <= 0 || text[0] != 'r')
            break;
    fclose(file);
    char *next;
    call->number = strtol(text, &next, 10);
    if (next == text)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(call->arguments); i++)
        call->arguments[i] = strtoul(next, &next, 16);
    return true;
}

bool caller_may_create(struct kernel *kernel, pid_t thread)
{
    struct syscall call;
    return !read_syscall(mount_of(kernel), thread, &call) ||
           !only_finds(call.number, call.arguments);
}

static bool offers_to_create(const struct syscall *call)
{
#ifdef SYS_open
    if (call->number == SYS_creat || (call->number == SYS_open && call->arguments[1] & O_CREAT))
        return true;
#endif
    return call->number == SYS_openat && call->arguments[2] & O_CREAT;
}

/*
 * Only the thread's stack in the kernel tells the name that it is about to make from a directory on
 * the way there. Reading that takes root, and a kernel with other functions merely costs a LOOKUP.
 * The path itself is out of reach: reading the thread's memory could wait for a READ of ours.
 */
static bool is_at_new_name(pid_t thread, const struct syscall *call)
{
    FILE *file = open_proc(thread, "stack");
    if (!file)
        return false;
    char stack[2048];
    stack[fread(stack, 1, sizeof stack - 1, file)] = '\0';
    fclose(file);
    if (strstr(stack, " fuse_atomic_open+"))
        return offers_to_create(call);
    return strstr(stack, " filename_create+") &&
           (strstr(stack, " lookup_one_qstr_excl") || strstr(stack, " __lookup_hash+"));
}

bool caller_needs_name(struct kernel *kernel, pid_t thread)
{
    struct syscall call;
    if (!read_syscall(mount_of(kernel), thread, &call))
        return true;
    return !only_probes(call.number) && !is_at_new_name(thread, &call);
}

bool caller_is_writing(fuse_req_t req)
{
    static const long writers[] = {SYS_write,    SYS_pwrite64, SYS_writev, SYS_pwritev,
                                   SYS_pwritev2, SYS_sendfile, SYS_splice, SYS_io_submit};
    struct syscall call;
    return read_syscall(fuse_req_userdata(req), fuse_req_ctx(req)->pid, &call) &&
           is_among(call.number, writers, ARRAY_LENGTH(writers));
}
