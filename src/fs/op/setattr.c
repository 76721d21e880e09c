#include "fs/op/setattr.h"

#include <errno.h>

#include "fs/op/access.h"
#include "fs/op/getattr.h"
#include "fs/open_file.h"
#include "fs/operations.h"
#include "fs/pages.h"

#define SETID_BITS (S_ISUID | S_ISGID)

static void attr_changed(struct request *request)
{
    struct attr_change *change = (struct attr_change *)request;
    struct node *node = change->node;
    bool resized = change->set.fields & SET_SIZE;
    if (change->set.fields & (SET_MODE | SET_UID | SET_GID))
        access_forget(node);
    if (node->file && resized && !request->call.error)
        file_truncated(node->file, change->set.size);
    if (node->usage && resized)
        node->usage->least_kernel_size = 0;
    if (change->paused) {
        file_resume(change->paused);
        file_release(change->paused);
    }
    if (resized && !request->req)
        pages_outdate(node); /* The kernel was told that it failed. */
    change->next(request);
}

static void attr_drained(struct request *request)
{
    struct attr_change *change = (struct attr_change *)request;
    struct node *node = change->node;
    request->call = (struct call){.op = OP_SETATTR, .set = change->set};
    /* A file that is opened and written meanwhile has to wait as well. */
    if (S_ISREG(node->attrs.server.mode) && !(change->paused = node_file(node))) {
        request->call.error = ENOMEM;
        change->next(request);
        return;
    }
    if (change->paused)
        file_pause(change->paused);
    request_call(request, node, NULL, attr_changed);
}

void attr_change_run(struct attr_change *change, struct node *node, request_step *next)
{
    change->node = node;
    change->next = next;
    request_flush_node(&change->request, node, attr_drained);
}

static nanos nanos_of(struct timespec time)
{
    return min_i64(max_i64(time.tv_sec, -1), INT64_MAX / SECOND - 1) * SECOND + time.tv_nsec;
}

static struct new_attr new_attr_of(const struct fs *fs, const struct stat *values, int to_set)
{
    static const struct {
        int fuse;
        unsigned ours;
    } fields[] = {
        {FUSE_SET_ATTR_MODE, SET_MODE},
        {FUSE_SET_ATTR_UID, SET_UID},
        {FUSE_SET_ATTR_GID, SET_GID},
        {FUSE_SET_ATTR_SIZE, SET_SIZE},
        {FUSE_SET_ATTR_ATIME, SET_ATIME},
        {FUSE_SET_ATTR_MTIME, SET_MTIME},
        {FUSE_SET_ATTR_ATIME_NOW, SET_ATIME_NOW},
        {FUSE_SET_ATTR_MTIME_NOW, SET_MTIME_NOW},
    };
    struct new_attr set = {.mode = values->st_mode & ALLPERMS,
                           .uid = idmap_to_server(&fs->uids, values->st_uid),
                           .gid = idmap_to_server(&fs->gids, values->st_gid),
                           .size = (uint64_t)values->st_size,
                           .atime = nanos_of(values->st_atim),
                           .mtime = nanos_of(values->st_mtim)};
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        if (to_set & fields[i].fuse)
            set.fields |= fields[i].ours;
    if (set.fields & SET_ATIME_NOW)
        set.fields &= ~(unsigned)SET_ATIME;
    /* A truncation stamps the time itself, and needs no right to set it. */
    if (set.fields & SET_MTIME_NOW)
        set.fields &= ~(unsigned)(set.fields & SET_SIZE ? SET_MTIME | SET_MTIME_NOW : SET_MTIME);
    return set;
}

/*
 * Ahead of a write, truncate or chown, older kernels and libraries clear the set-id bits with a
 * chmod in the caller's name, which the server refuses to all but the owner. It clears them itself.
 */
static bool is_kernels_chmod(const struct attr_change *change)
{
    const struct node *node = change->request.node;
    const struct new_attr *set = &change->set;
    mode_t mode = node->attrs.server.mode & ALLPERMS;
    if (!(set->fields & SET_MODE))
        return false;
    if (set->fields & (SET_SIZE | SET_UID | SET_GID))
        return true; /* No system call combines these with a mode. */
    uint32_t uid = change->request.cred.uid;
    bool only_clears = set->mode != mode && (set->mode | (mode & SETID_BITS)) == mode;
    return only_clears && uid != 0 && uid != node->attrs.server.uid && usage_has_writer(node, uid);
}

/* Paths through a directory that has just been closed must not outlive the chmod. */
static void answer_setattr(struct request *request)
{
    const struct node *node = request->node;
    bool closes = ((struct attr_change *)request)->set.fields & SET_MODE &&
                  !(node->attrs.server.mode & S_IXUSR);
    if (closes && node->entries_expire > fs_now(request->fs))
        request_sleep(request, node->entries_expire, attr_reply);
    else
        attr_reply(request);
}

static void change_if_allowed(struct request *request)
{
    if (request->call.error)
        attr_reply(request);
    else
        attr_change_run((struct attr_change *)request, request->node, answer_setattr);
}

/* Servers let an owner truncate whatever the mode, and trust the client to have checked at open. */
static bool truncates_unopened(const struct attr_change *change, const struct fuse_file_info *info)
{
    const struct request *request = &change->request;
    return change->set.fields & SET_SIZE && !info &&
           !usage_has_writer(request->node, request->cred.uid);
}

void op_setattr(fuse_req_t req, fuse_ino_t ino, struct stat *values, int to_set,
                struct fuse_file_info *info)
{
    struct attr_change *change = info && to_set & FUSE_SET_ATTR_SIZE
                                     ? request_start_open(req, open_of(info), sizeof *change)
                                     : request_start(req, ino, sizeof *change);
    if (!change)
        return;
    struct request *request = &change->request;
    change->set = new_attr_of(request->fs, values, to_set);
    if (is_kernels_chmod(change))
        change->set.fields &= ~(unsigned)SET_MODE;
    if (change->set.fields & SET_SIZE &&
        change->set.size > request->fs->tuning->limits.file_size_max)
        request_finish(request, EFBIG);
    else if (!change->set.fields)
        attr_reply(request);
    else if (truncates_unopened(change, info))
        access_check(request, request->node, RIGHT_MODIFY, ACCESS_MAY_BE_CACHED, change_if_allowed);
    /* Mapped pages go first too. During a truncation the kernel would not write them back. */
    else if (!(change->set.fields & SET_SIZE) && request->node->usage &&
             usage_may_be_dirtied(request->node->usage))
        pages_drop(request, WHOLE_FILE, change_if_allowed);
    else
        attr_change_run(change, request->node, answer_setattr);
}
