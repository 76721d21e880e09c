/* The operations that take a name away: unlink, rmdir and rename. */
#include <errno.h>
#include <limits.h>

#include "fs/op/access.h"
#include "fs/op/lookup.h"
#include "fs/open_file.h"
#include "fs/operations.h"
#include "fs/reprieve.h"
#include "fs/silly_rename.h"
#include "meta/name_cache.h"

/* A name, and what it stands for. */
struct place {
    struct node *dir;
    const char *name;
    struct node *child; /* Held; null if the name does not exist. */
};

struct removal {
    struct request request;
    enum backend_op op;
    struct place from;
    struct place to;      /* For a rename. */
    struct place *sought; /* What the LOOKUP in flight is for. */
    request_step *when_found;
    struct silly *silly; /* For the file that loses its name, if it is open. */
    bool moved_aside;    /* It has the silly name instead of its own, not beside it. */
    bool unguarded;      /* That file is not open, and gets no silly name. */
    int error;
    char to_name[NAME_MAX + 1];
};

static struct removal *removal_of(struct request *request)
{
    return (struct removal *)request;
}

static struct place *victim_of(struct removal *removal)
{
    return removal->op == OP_RENAME ? &removal->to : &removal->from;
}

static void finish(struct removal *removal, int error)
{
    if (removal->silly)
        silly_discard(removal->silly);
    if (removal->unguarded)
        reprieve_end_removal(removal->request.fs);
    if (removal->from.child)
        node_release(removal->from.child);
    if (removal->to.child)
        node_release(removal->to.child);
    request_finish(&removal->request, error);
}

static void looked_up(struct request *request)
{
    struct removal *removal = removal_of(request);
    removal->sought->child = lookup_conclude(request, removal->sought->dir);
    if (request->call.error && request->call.error != ENOENT)
        finish(removal, request->call.error);
    else
        removal->when_found(request);
}

/* The kernel has just looked the name up, so it is nearly always cached. */
static void find_child(struct removal *removal, struct place *place, request_step *next)
{
    if (names_find(place->dir, place->name, &place->child)) {
        if (place->child)
            node_hold(place->child);
        next(&removal->request);
        return;
    }
    removal->sought = place;
    removal->when_found = next;
    removal->request.call = (struct call){.op = OP_LOOKUP, .name = place->name};
    request_call(&removal->request, place->dir, NULL, looked_up);
}

/* The reply says nothing of the children, whose link count and ctime change. */
static void call_on_children(struct removal *removal, struct node *dir, struct node *to_dir,
                             request_step *next)
{
    if (removal->from.child)
        attrs_begin_change(&removal->from.child->attrs);
    if (removal->to.child)
        attrs_begin_change(&removal->to.child->attrs);
    request_call(&removal->request, dir, to_dir, next);
}

static void note_outcome(struct removal *removal, struct place *place, struct node *now_there)
{
    const struct call *call = &removal->request.call;
    if (place->child)
        node_end_change(place->child, &(struct change_info){0}, call->submitted);
    if (call->error) {
        names_remove(place->dir, place->name);
        return;
    }
    names_set(place->dir, place->name, now_there);
    access_note(place->dir, &removal->request.cred, RIGHT_LOOKUP);
}

/* The silly name exists: it is the file's until the last close, which may have come already. */
static void hand_over_silly(struct removal *removal, bool needed)
{
    struct node *victim = victim_of(removal)->child;
    struct silly *silly = removal->silly;
    removal->silly = NULL;
    silly->request.other = node_hold(victim);
    if (needed && victim->usage && !victim->usage->silly)
        victim->usage->silly = silly;
    else
        silly_remove(silly);
}

static bool is_silly_name(const struct place *place)
{
    const struct open_node *usage = place->child ? place->child->usage : NULL;
    return usage && usage->silly && usage->silly->request.node == place->dir &&
           strcmp(usage->silly->name, place->name) == 0;
}

/* 0 or an error. It leaves `silly` null if the file needs no such name. */
static int prepare_silly(struct removal *removal)
{
    if (is_silly_name(&removal->from) || is_silly_name(&removal->to))
        return EBUSY;
    const struct place *victim = victim_of(removal);
    if (!victim->child)
        return 0;
    reprieve_consider(victim->child, &removal->request.cred);
    removal->unguarded = !victim->child->usage && S_ISREG(victim->child->attrs.server.mode);
    if (removal->unguarded)
        reprieve_begin_removal(victim->child);
    if (!victim->child->usage || victim->child->usage->silly)
        return 0;
    removal->silly = silly_prepare(victim->dir, &removal->request.cred);
    return removal->silly ? 0 : ENOMEM;
}

static struct call call_to_rename(const char *name, const char *to_name, const struct node *moved)
{
    return (struct call){
        .op = OP_RENAME, .name = name, .to_name = to_name, .moved = moved ? &moved->handle : NULL};
}

static void removed(struct request *request)
{
    struct removal *removal = removal_of(request);
    note_outcome(removal, &removal->from, NULL);
    if (removal->silly && !request->call.error)
        hand_over_silly(removal, true);
    finish(removal, request->call.error);
}

static void remove_found(struct request *request)
{
    struct removal *removal = removal_of(request);
    int error = prepare_silly(removal);
    if (error) {
        finish(removal, error);
        return;
    }
    if (removal->silly)
        request->call = call_to_rename(request->name, removal->silly->name, removal->from.child);
    else
        request->call = (struct call){.op = removal->op, .name = request->name};
    call_on_children(removal, request->node, removal->silly ? request->node : NULL, removed);
}

static void find_removed(struct request *request)
{
    find_child(removal_of(request), &removal_of(request)->from, remove_found);
}

static struct removal *start(fuse_req_t req, enum backend_op op, fuse_ino_t parent,
                             const char *name)
{
    struct removal *removal = request_start_named(req, parent, name, sizeof *removal);
    if (removal) {
        removal->op = op;
        removal->from = (struct place){removal->request.node, removal->request.name, NULL};
    }
    return removal;
}

void op_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    struct removal *removal = start(req, OP_REMOVE, parent, name);
    if (removal)
        find_removed(&removal->request);
}

void op_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    struct removal *removal = start(req, OP_RMDIR, parent, name);
    if (removal)
        silly_await_removals(&removal->request, find_removed);
}

static void target_restored(struct request *request)
{
    finish(removal_of(request), removal_of(request)->error);
}

static void renamed(struct request *request)
{
    struct removal *removal = removal_of(request);
    struct place *to = &removal->to;
    removal->error = request->call.error;
    note_outcome(removal, &removal->from, NULL);
    note_outcome(removal, to, removal->from.child);
    if (!removal->from.child || removal->from.child == to->child) {
        names_remove(removal->from.dir, removal->from.name);
        names_remove(to->dir, to->name);
    }
    if (removal->moved_aside && removal->error) {
        request->housekeeping = true;
        request->call = call_to_rename(removal->silly->name, to->name, to->child);
        request_call(request, to->dir, to->dir, target_restored);
        return;
    }
    /* After a timeout the target may have been replaced all the same. */
    if (removal->silly)
        hand_over_silly(removal,
                        !removal->error || removal->error == EIO || removal->error == ETIMEDOUT);
    finish(removal, removal->error);
}

static void send_rename(struct request *request)
{
    struct removal *removal = removal_of(request);
    request->call = call_to_rename(removal->from.name, removal->to.name, removal->from.child);
    call_on_children(removal, removal->from.dir, removal->to.dir, renamed);
}

static void target_moved_aside(struct request *request)
{
    struct removal *removal = removal_of(request);
    removal->moved_aside = !request->call.error;
    if (request->call.error == ENOENT) {
        silly_discard(removal->silly);
        removal->silly = NULL;
    }
    if (request->call.error && request->call.error != ENOENT)
        finish(removal, request->call.error);
    else
        send_rename(request);
}

static void target_linked(struct request *request)
{
    struct removal *removal = removal_of(request);
    const struct place *to = &removal->to;
    if (!request->call.error) {
        send_rename(request);
        return;
    }
    request->call = call_to_rename(to->name, removal->silly->name, to->child);
    request_call(request, to->dir, to->dir, target_moved_aside);
}

/* A second link keeps the rename atomic. Only where that is refused is the target moved aside. */
static void protect_target(struct request *request)
{
    struct removal *removal = removal_of(request);
    int error = prepare_silly(removal);
    if (error) {
        finish(removal, error);
    } else if (removal->silly) {
        request->call = (struct call){.op = OP_LINK, .to_name = removal->silly->name};
        request_call(request, removal->to.child, removal->to.dir, target_linked);
    } else {
        send_rename(request);
    }
}

/* Renaming is how programs publish a file, so its data goes first. */
static void drain_source(struct request *request)
{
    struct node *source = removal_of(request)->from.child;
    if (source && node_is_dir(source))
        silly_await_removals(request, protect_target); /* A target directory must be empty. */
    else if (source)
        request_flush_node(request, source, protect_target);
    else
        protect_target(request);
}

static void find_target(struct request *request)
{
    find_child(removal_of(request), &removal_of(request)->to, drain_source);
}

void op_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t to_parent,
               const char *to_name, unsigned flags)
{
    /* NFS can neither exchange names nor refuse to replace one. */
    if (flags || name_too_long(fs_of(req), to_name)) {
        fuse_reply_err(req, flags ? EINVAL : ENAMETOOLONG);
        return;
    }
    struct removal *removal = start(req, OP_RENAME, parent, name);
    if (!removal)
        return;
    struct request *request = &removal->request;
    request->other = node_hold(node_of(request->fs, to_parent));
    snprintf(removal->to_name, sizeof removal->to_name, "%s", to_name);
    removal->to = (struct place){request->other, removal->to_name, NULL};
    find_child(removal, &removal->from, find_target);
}
