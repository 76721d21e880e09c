#include "fs/op/lookup.h"

#include <errno.h>

#include "fs/op/access.h"
#include "fs/operations.h"
#include "meta/name_cache.h"

/* The kernel cannot be told cheaply that a directory has changed, so it soon asks again. */
#define KERNEL_ENTRY_TIME SECOND
/* It rounds that up to its clock's tick. */
#define KERNEL_TICKS (30 * MILLISECOND)

struct node *lookup_conclude(struct request *request, struct node *dir)
{
    struct call *call = &request->call;
    bool is_lookup = call->op == OP_LOOKUP;
    bool current = !is_lookup || !attrs_changed_since(&dir->attrs, call->submitted);
    if (current && (!call->error || (is_lookup && call->error == ENOENT)))
        access_note(dir, &request->cred, RIGHT_LOOKUP);

    struct node *child = NULL;
    if (!call->error) {
        child = node_obtain(request->fs, &call->found, &call->other.after, call->submitted);
        call->error = child ? 0 : ENOMEM;
    }
    if (current && (child || (is_lookup && call->error == ENOENT)))
        names_set(dir, call->name, child);
    else
        names_remove(dir, call->name);
    if (child)
        node_place(child, dir, call->name);
    return child;
}

struct fuse_entry_param entry_of(struct node *dir, struct node *child)
{
    /* The kernel would let any user through a cached entry, whatever the directory's mode. */
    const struct fs_options *options = &dir->fs->options;
    bool cacheable = !options->many_users && options->lookupcache != LOOKUPCACHE_NONE;
    nanos time = cacheable ? min_i64(node_time_left(dir), KERNEL_ENTRY_TIME) : 0;
    if (time > 0)
        dir->entries_expire = fs_now(dir->fs) + KERNEL_ENTRY_TIME + KERNEL_TICKS;
    return (struct fuse_entry_param){.ino = node_ino(child),
                                     .attr = node_stat(child),
                                     .attr_timeout = node_attr_timeout(child),
                                     .entry_timeout = (double)time / SECOND};
}

void entry_reply(struct request *request, struct node *dir, struct node *child)
{
    struct fuse_entry_param entry = entry_of(dir, child);
    fuse_req_t req = request_take(request);
    if (req && fuse_reply_entry(req, &entry) == 0)
        child->lookups++;
    request_finish(request, 0);
}

void lookup_reply(struct request *request)
{
    request->other = lookup_conclude(request, request->node);
    if (request->other)
        entry_reply(request, request->node, request->other);
    else
        request_finish(request, request->call.error);
}

static bool answer_from_cache(struct request *request, const char *name)
{
    enum lookupcache mode = request->fs->options.lookupcache;
    struct node *child;
    if (mode == LOOKUPCACHE_NONE || !names_find(request->node, name, &child) ||
        (!child && mode == LOOKUPCACHE_POSITIVE) ||
        !access_granted(request->node, &request->cred, RIGHT_LOOKUP))
        return false;
    request->fs->stats->count.name_hits++;
    if (child)
        entry_reply(request, request->node, child);
    else
        request_finish(request, ENOENT);
    return true;
}

void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    struct request *request = request_start_named(req, parent, name, sizeof *request);
    if (!request || answer_from_cache(request, name))
        return;
    request->fs->stats->count.name_misses++;
    request->call = (struct call){.op = OP_LOOKUP, .name = request->name};
    request_call(request, request->node, NULL, lookup_reply);
}

void op_forget(fuse_req_t req, fuse_ino_t ino, uint64_t lookups)
{
    node_forget(node_of(fs_of(req), ino), lookups);
    fuse_reply_none(req);
}
