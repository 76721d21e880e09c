/* The operations that take a name away: unlink, rmdir and rename. */
#include <errno.h>
#include <limits.h>

#include "fs/bar.h"
#include "fs/op/lookup.h"
#include "fs/revalidate.h"
#include "fs/silly_rename.h"
#include "meta/access_cache.h"
#include "meta/name_cache.h"

/* A name, and what it stands for. */
struct place {
    struct node *dir;
    const char *name;
    struct node *child; /* Held; null if the name does not exist. */
};

struct removal {
    struct fs_op op;
    enum backend_op what;
    struct place from;
    struct place to;      /* For a rename. */
    struct place *sought; /* What the LOOKUP in flight is for. */
    op_step *when_found;
    struct silly_name *silly; /* For the file that loses its name, if it is open. */
    bool moved_aside;         /* It has the silly name instead of its own, not beside it. */
    bool unguarded;           /* That file is not open, and gets no silly name. */
    int error;
    char to_name[NAME_MAX + 1];
};

static struct removal *removal_of(struct fs_op *op)
{
    return (struct removal *)op;
}

static struct place *victim_of(struct removal *removal)
{
    return removal->what == OP_RENAME ? &removal->to : &removal->from;
}

static void finish(struct removal *removal, int error)
{
    if (removal->silly)
        silly_discard(removal->silly);
    if (removal->unguarded)
        removal_end(victim_of(removal)->child);
    if (removal->from.child)
        node_release(removal->from.child);
    if (removal->to.child)
        node_release(removal->to.child);
    op_finish(&removal->op, error);
}

static void looked_up(struct fs_op *op)
{
    struct removal *removal = removal_of(op);
    removal->sought->child = lookup_conclude(op, removal->sought->dir);
    if (op->call.error && op->call.error != ENOENT)
        finish(removal, op->call.error);
    else
        removal->when_found(op);
}

/* The kernel has just looked the name up, so it is nearly always cached. */
static void find_child(struct removal *removal, struct place *place, op_step *next)
{
    if (names_find(place->dir, place->name, &place->child) ||
        dir_cache_lacks(place->dir, &removal->op.cred, place->name)) {
        if (place->child)
            node_hold(place->child);
        next(&removal->op);
        return;
    }
    removal->sought = place;
    removal->when_found = next;
    removal->op.call = (struct call){.op = OP_LOOKUP, .name = place->name};
    op_call(&removal->op, place->dir, NULL, looked_up);
}

/* The reply says nothing of the children, whose link count and ctime change. */
static void call_on_children(struct removal *removal, struct node *dir, struct node *to_dir,
                             op_step *next)
{
    if (removal->from.child)
        attrs_begin_change(&removal->from.child->attrs);
    if (removal->to.child)
        attrs_begin_change(&removal->to.child->attrs);
    op_call(&removal->op, dir, to_dir, next);
}

static void note_outcome(struct removal *removal, struct place *place, struct node *now_there)
{
    const struct call *call = &removal->op.call;
    if (place->child)
        node_end_change(place->child, &(struct change_info){0}, call->submitted);
    if (call->error || !op_holds_names(&removal->op)) {
        names_remove(place->dir, place->name);
        return;
    }
    if (now_there)
        node_place(now_there, place->dir, place->name);
    names_set(place->dir, place->name, now_there);
    access_add(place->dir, &removal->op.cred, RIGHT_LOOKUP);
}

static void hand_over_silly(struct removal *removal, bool needed)
{
    silly_hand_over(removal->silly, victim_of(removal)->child, needed);
    removal->silly = NULL;
}

static bool is_silly_name(const struct place *place)
{
    const struct open_node *open = place->child ? place->child->open : NULL;
    return open && open->silly && open->silly->op.node == place->dir &&
           strcmp(open->silly->name, place->name) == 0;
}

/* 0 or an error. It leaves `silly` null if the file needs no such name. */
static int prepare_silly(struct removal *removal)
{
    if (is_silly_name(&removal->from) || is_silly_name(&removal->to))
        return EBUSY;
    const struct place *victim = victim_of(removal);
    if (!victim->child)
        return 0;
    removal->unguarded = !victim->child->open;
    if (removal->unguarded)
        removal_begin(victim->child);
    if (!victim->child->open || victim->child->open->silly)
        return 0;
    removal->silly = silly_prepare(victim->dir, &removal->op.cred);
    return removal->silly ? 0 : ENOMEM;
}

static struct call call_to_rename(const char *name, const char *to_name, const struct node *moved)
{
    return (struct call){
        .op = OP_RENAME, .name = name, .to_name = to_name, .moved = moved ? &moved->handle : NULL};
}

/* Nobody else uses the silly name, so whatever is found there proves that a resent call has run. */
static struct call call_to_move_aside(const char *name, const struct silly_name *silly)
{
    return call_to_rename(name, silly->name, NULL);
}

static void removed(struct fs_op *op)
{
    struct removal *removal = removal_of(op);
    note_outcome(removal, &removal->from, NULL);
    if (removal->silly && !op->call.error)
        hand_over_silly(removal, true);
    finish(removal, op->call.error);
}

static void remove_found(struct fs_op *op)
{
    struct removal *removal = removal_of(op);
    int error = prepare_silly(removal);
    if (error) {
        finish(removal, error);
        return;
    }
    if (removal->silly)
        op->call = call_to_move_aside(op->name, removal->silly);
    else
        op->call = (struct call){.op = removal->what, .name = op->name};
    call_on_children(removal, op->node, removal->silly ? op->node : NULL, removed);
}

/* A directory must be empty to go. */
static void await_emptying(struct fs_op *op, op_step *next)
{
    struct node *victim = victim_of(removal_of(op))->child;
    if (victim && node_is_dir(victim))
        silly_await_removals(op, victim, next);
    else
        next(op);
}

static void remove_when_empty(struct fs_op *op)
{
    await_emptying(op, remove_found);
}

static struct removal *start(const struct fs_caller *caller, enum backend_op what, struct node *dir,
                             const char *name)
{
    struct removal *removal = op_start_named(caller, dir, name, sizeof *removal);
    if (removal) {
        removal->what = what;
        removal->from = (struct place){dir, removal->op.name, NULL};
    }
    return removal;
}

void fs_unlink(const struct fs_caller *caller, struct node *dir, const char *name)
{
    struct removal *removal = start(caller, OP_REMOVE, dir, name);
    if (removal)
        find_child(removal, &removal->from, remove_found);
}

void fs_rmdir(const struct fs_caller *caller, struct node *dir, const char *name)
{
    struct removal *removal = start(caller, OP_RMDIR, dir, name);
    if (removal)
        find_child(removal, &removal->from, remove_when_empty);
}

static void target_restored(struct fs_op *op)
{
    finish(removal_of(op), removal_of(op)->error);
}

static void renamed(struct fs_op *op)
{
    struct removal *removal = removal_of(op);
    struct place *to = &removal->to;
    removal->error = op->call.error;
    note_outcome(removal, &removal->from, NULL);
    note_outcome(removal, to, removal->from.child);
    if (!removal->from.child || removal->from.child == to->child) {
        names_remove(removal->from.dir, removal->from.name);
        names_remove(to->dir, to->name);
    }
    if (removal->moved_aside && removal->error) {
        op->housekeeping = true;
        op->call = call_to_rename(removal->silly->name, to->name, to->child);
        op_call(op, to->dir, to->dir, target_restored);
        return;
    }
    /* After a timeout the target may have been replaced all the same. */
    if (removal->silly)
        hand_over_silly(removal,
                        !removal->error || removal->error == EIO || removal->error == ETIMEDOUT);
    finish(removal, removal->error);
}

static void send_rename(struct fs_op *op)
{
    struct removal *removal = removal_of(op);
    op->call = call_to_rename(removal->from.name, removal->to.name, removal->from.child);
    call_on_children(removal, removal->from.dir, removal->to.dir, renamed);
}

static void target_moved_aside(struct fs_op *op)
{
    struct removal *removal = removal_of(op);
    removal->moved_aside = !op->call.error;
    if (op->call.error == ENOENT) {
        silly_discard(removal->silly);
        removal->silly = NULL;
    }
    if (op->call.error && op->call.error != ENOENT)
        finish(removal, op->call.error);
    else
        send_rename(op);
}

static void target_linked(struct fs_op *op)
{
    struct removal *removal = removal_of(op);
    const struct place *to = &removal->to;
    /* Another client has replaced it, and what has its name now is not ours to move. */
    bool gone = op->call.error == ESTALE || op->call.error == ENOENT;
    if (gone) {
        silly_discard(removal->silly);
        removal->silly = NULL;
    }
    if (gone || !op->call.error) {
        send_rename(op);
        return;
    }
    op->call = call_to_move_aside(to->name, removal->silly);
    op_call(op, to->dir, to->dir, target_moved_aside);
}

/* A second link keeps the rename atomic. Only where that is refused is the target moved aside. */
static void protect_target(struct fs_op *op)
{
    struct removal *removal = removal_of(op);
    int error = prepare_silly(removal);
    if (error) {
        finish(removal, error);
    } else if (removal->silly) {
        op->call = (struct call){.op = OP_LINK, .to_name = removal->silly->name};
        op_call(op, removal->to.child, removal->to.dir, target_linked);
    } else {
        send_rename(op);
    }
}

/* Renaming is how programs publish a file, so its data goes first. */
static void drain_source(struct fs_op *op)
{
    struct node *source = removal_of(op)->from.child;
    if (source && node_is_file(source))
        op_flush(op, source, protect_target);
    else
        await_emptying(op, protect_target);
}

static void find_target(struct fs_op *op)
{
    find_child(removal_of(op), &removal_of(op)->to, drain_source);
}

void fs_rename(const struct fs_caller *caller, struct node *dir, const char *name,
               struct node *to_dir, const char *to_name)
{
    struct removal *removal = start(caller, OP_RENAME, dir, name);
    if (!removal)
        return;
    struct fs_op *op = &removal->op;
    op->other = node_hold(to_dir);
    snprintf(removal->to_name, sizeof removal->to_name, "%s", to_name);
    removal->to = (struct place){to_dir, removal->to_name, NULL};
    if (name_too_long(op->fs, to_name))
        finish(removal, ENAMETOOLONG);
    else if (access_barred(to_dir, op->cred.uid))
        finish(removal, EACCES);
    else
        find_child(removal, &removal->from, find_target);
}
