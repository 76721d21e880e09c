#include <limits.h>
#include <sys/statvfs.h>

#include "fs/operation.h"
#include "fs/operations.h"

enum { STATFS_BLOCK = 4096 };

static void send_statfs(struct request *request, const struct space *space)
{
    struct statvfs answer = {.f_bsize = STATFS_BLOCK,
                             .f_frsize = STATFS_BLOCK,
                             .f_blocks = space->total_bytes / STATFS_BLOCK,
                             .f_bfree = space->free_bytes / STATFS_BLOCK,
                             .f_bavail = space->available_bytes / STATFS_BLOCK,
                             .f_files = space->total_files,
                             .f_ffree = space->available_files,
                             .f_namemax = min_u64(request->fs->tuning->limits.name_max, NAME_MAX)};
    fuse_req_t req = request_take(request);
    if (req)
        fuse_reply_statfs(req, &answer);
}

static void answer_statfs(struct request *request)
{
    if (!request->call.error) {
        request->fs->space = request->call.space;
        send_statfs(request, &request->call.space);
    }
    request_finish(request, request->call.error);
}

/* umount and df ask too, and should not hang for a server that is known to be away. */
static void answer_stalled_statfs(struct request *request)
{
    if (request->fs->stats->now.server_down)
        send_statfs(request, &request->fs->space);
}

void op_statfs(fuse_req_t req, fuse_ino_t ino)
{
    struct request *request = request_start(req, ino, sizeof *request);
    if (!request)
        return;
    if (ino == FUSE_ROOT_ID)
        request->when_stalled = answer_stalled_statfs;
    request->call.op = OP_STATFS;
    request_call(request, request->node, NULL, answer_statfs);
}
