#include "backend/call.h"

const struct op_properties op_properties[OP_COUNT] = {
    [OP_GETATTR] = {.counted_as = PROC_GETATTR},
    [OP_SETATTR] = {.counted_as = PROC_SETATTR, .changes = true},
    [OP_LOOKUP] = {.counted_as = PROC_LOOKUP},
    [OP_ACCESS] = {.counted_as = PROC_ACCESS},
    [OP_READLINK] = {.counted_as = PROC_READLINK},
    [OP_OPEN] = {.counted_as = PROC_ACCESS},
    [OP_CREATE] = {.counted_as = PROC_CREATE, .changes = true, .creates = true},
    [OP_READ] = {.counted_as = PROC_READ},
    [OP_WRITE] = {.counted_as = PROC_WRITE, .changes = true},
    [OP_COMMIT] = {.counted_as = PROC_COMMIT},
    [OP_MKDIR] = {.counted_as = PROC_MKDIR, .changes = true, .creates = true},
    [OP_SYMLINK] = {.counted_as = PROC_SYMLINK, .changes = true, .creates = true},
    [OP_MKNOD] = {.counted_as = PROC_MKNOD, .changes = true, .creates = true},
    [OP_REMOVE] = {.counted_as = PROC_REMOVE, .changes = true},
    [OP_RMDIR] = {.counted_as = PROC_RMDIR, .changes = true},
    [OP_RENAME] = {.counted_as = PROC_RENAME, .changes = true},
    [OP_LINK] = {.counted_as = PROC_LINK, .changes = true},
    [OP_READDIR] = {.counted_as = PROC_READDIR},
    [OP_STATFS] = {.counted_as = PROC_FSSTAT},
    [OP_LOCK] = {.counted_as = PROC_LOCK, .locks = true},
    [OP_UNLOCK] = {.counted_as = PROC_UNLOCK, .locks = true},
    [OP_TESTLOCK] = {.counted_as = PROC_TESTLOCK, .locks = true},
    [OP_ALLOCATE] = {.counted_as = PROC_ALLOCATE, .changes = true, .extension = true},
    [OP_DEALLOCATE] = {.counted_as = PROC_DEALLOCATE, .changes = true, .extension = true},
    [OP_SEEK] = {.counted_as = PROC_SEEK, .extension = true},
    [OP_COPY] = {.counted_as = PROC_COPY, .changes = true, .extension = true},
    [OP_GETXATTR] = {.counted_as = PROC_GETXATTR, .extension = true},
    [OP_SETXATTR] = {.counted_as = PROC_SETXATTR, .changes = true, .extension = true},
    [OP_LISTXATTRS] = {.counted_as = PROC_LISTXATTRS, .extension = true},
    [OP_REMOVEXATTR] = {.counted_as = PROC_REMOVEXATTR, .changes = true, .extension = true},
};

enum proc call_proc(const struct call *call)
{
    if (call->sent_as)
        return call->sent_as;
    if (call->op == OP_READDIR && call->listing.plus)
        return PROC_READDIRPLUS;
    if (call->op == OP_MKNOD && S_ISREG(call->set.mode))
        return PROC_CREATE;
    return op_properties[call->op].counted_as;
}

struct timed_call call_timed(const struct call *call, enum proc proc, bool succeeded)
{
    bool transfers = succeeded && (proc == PROC_READ || proc == PROC_WRITE);
    return (struct timed_call){
        .proc = proc,
        .stable = transfers && proc == PROC_WRITE && call->io.committed != WRITE_UNSTABLE,
        .bytes = transfers ? call->io.count : 0,
    };
}
