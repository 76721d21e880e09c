#include "fuse/caller.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* In /proc/PID/stat. */
enum { EXIT_CODE_FIELD = 52 };
enum { SYSCALL_TRIES = 20, SYSCALL_YIELDS = 10 };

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

struct proc_path {
    char text[64];
};

static struct proc_path proc_path(pid_t thread, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/task/%d/%s", thread, thread, name);
    return path;
}

static FILE *open_proc(pid_t thread, const char *name)
{
    return fopen(proc_path(thread, name).text, "re");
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

static void proc_file_close(struct proc_file *file)
{
    if (file->thread)
        close(file->fd);
    file->thread = 0;
}

/* Opening it costs more than reading it, and one thread's lookups come in runs. */
static ssize_t read_proc(struct proc_file *file, pid_t thread, const char *name, char *text,
                         size_t size)
{
    ssize_t length = file->thread == thread ? pread(file->fd, text, size - 1, 0) : -1;
    if (length < 0) {
        proc_file_close(file);
        file->fd = open(proc_path(thread, name).text, O_RDONLY | O_CLOEXEC);
        file->thread = file->fd < 0 ? 0 : thread;
        length = file->fd < 0 ? -1 : pread(file->fd, text, size - 1, 0);
    }
    text[max_i64(length, 0)] = '\0';
    return length;
}

/* We may have taken the thread's core, which a yield does not always give back. */
static void give_way(int tries)
{
    if (tries < SYSCALL_YIELDS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = 50 * MICROSECOND}, NULL);
}

/* False if unknown. It takes the right to trace the thread, which root has. */
static bool read_syscall(struct kernel_mount *mount, pid_t thread, struct syscall *call)
{
    if (thread <= 0 || !mount->may_read_syscalls)
        return false;
    char text[256] = "";
    /* It says "running" until the thread has gone to sleep. */
    for (int tries = 0; tries < SYSCALL_TRIES; tries++, give_way(tries))
        if (read_proc(&mount->syscall_file, thread, "syscall", text, sizeof text) <= 0 ||
            text[0] != 'r')
            break;
    char *next;
    call->number = strtol(text, &next, 10);
    if (next == text)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(call->arguments); i++)
        call->arguments[i] = strtoul(next, &next, 16);
    return true;
}

/*
 * Only the thread's stack in the kernel tells the last name of a path from a directory on the way.
 * Reading that takes root, and a kernel with other functions merely costs a LOOKUP. The path itself
 * is out of reach: reading the thread's memory could wait for a READ of ours.
 */
enum path_place { PLACE_UNKNOWN, PLACE_ON_THE_WAY, PLACE_OPENED, PLACE_MADE };

static enum path_place place_in_path(struct kernel_mount *mount, pid_t thread)
{
    char stack[2048];
    if (geteuid() != 0 || read_proc(&mount->stack_file, thread, "stack", stack, sizeof stack) <= 0)
        return PLACE_UNKNOWN;
    if (strstr(stack, " link_path_walk"))
        return PLACE_ON_THE_WAY;
    if (strstr(stack, " fuse_atomic_open+"))
        return PLACE_OPENED;
    bool locked = strstr(stack, " lookup_one_qstr_excl") || strstr(stack, " __lookup_hash+");
    return locked && strstr(stack, " filename_create+") ? PLACE_MADE : PLACE_UNKNOWN;
}

bool caller_may_create(struct kernel *kernel, pid_t thread)
{
    struct syscall call;
    return !read_syscall(mount_of(kernel), thread, &call) ||
           (!only_finds(call.number, call.arguments) &&
            place_in_path(mount_of(kernel), thread) != PLACE_ON_THE_WAY);
}

static bool offers_to_create(const struct syscall *call)
{
#ifdef SYS_open
    if (call->number == SYS_creat || (call->number == SYS_open && call->arguments[1] & O_CREAT))
        return true;
#endif
    return call->number == SYS_openat && call->arguments[2] & O_CREAT;
}

bool caller_needs_name(struct kernel *kernel, pid_t thread, bool may_make)
{
    struct syscall call;
    if (!read_syscall(mount_of(kernel), thread, &call))
        return true;
    if (only_probes(call.number))
        return false;
    enum path_place place = may_make ? place_in_path(mount_of(kernel), thread) : PLACE_UNKNOWN;
    return place != PLACE_MADE && !(place == PLACE_OPENED && offers_to_create(&call));
}

bool caller_is_writing(fuse_req_t req)
{
    static const long writers[] = {SYS_write,    SYS_pwrite64, SYS_writev, SYS_pwritev,
                                   SYS_pwritev2, SYS_sendfile, SYS_splice, SYS_io_submit};
    struct syscall call;
    return read_syscall(fuse_req_userdata(req), fuse_req_ctx(req)->pid, &call) &&
           is_among(call.number, writers, ARRAY_LENGTH(writers));
}
