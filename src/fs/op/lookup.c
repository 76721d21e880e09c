#include "fs/op/lookup.h"

#include <errno.h>

#include "fs/bar.h"
#include "fs/open_file.h"
#include "fs/open_retry.h"
#include "fs/revalidate.h"
#include "fs/silly_rename.h"
#include "meta/access_cache.h"
#include "meta/name_cache.h"

/* A file that is replaced within every round trip can never be opened. */
enum { ATTEMPTS_MAX = 32 };

struct lookup {
    struct fs_op op;
    bool retrying; /* See open_retry.h. */
    unsigned attempts;
};

struct node *lookup_conclude(struct fs_op *op, struct node *dir)
{
    struct call *call = &op->call;
    bool is_lookup = call->op == OP_LOOKUP;
    bool current =
        is_lookup ? !attrs_changed_since(&dir->attrs, call->submitted) : op_holds_names(op);
    bool missing = is_lookup && call->error == ENOENT;
    if (current && (!call->error || missing))
        access_add(dir, &op->cred, RIGHT_LOOKUP);

    struct node *child = NULL;
    if (!call->error) {
        child = node_obtain(op->fs, &call->found, &call->other.after, call->submitted);
        call->error = child ? 0 : ENOMEM;
    }
    if (child)
        node_place(child, dir, call->name);
    if (current && (child || missing))
        names_set(dir, call->name, child);
    else if (call->error != EACCES) /* That says nothing of the name. */
        names_remove(dir, call->name);
    return child;
}

void lookup_reply(struct fs_op *op, struct node *child)
{
    /* Making the entry records the size as the kernel's, which a killed caller never brings it. */
    if (op->request)
        child->lookups +=
            op_reply(op, &(struct fs_reply){.kind = REPLY_ENTRY,
                                            .entry = kernel_entry(op->node, child, op->caller)});
    op_finish(op, 0);
}

static void admit(struct fs_op *op, struct node *child)
{
    access_unbar(child, op->cred.uid);
    lookup_reply(op, child);
}

/* Where an error would take other users' working directories and mounts with it, the lookup
 * succeeds, and whatever this user then asks of the node is refused instead. Special files are
 * opened without asking. */
static void refuse(struct fs_op *op, int error)
{
    const struct fs *fs = op->fs;
    if (((struct lookup *)op)->retrying)
        retry_end(op->fs, op->caller);
    bool harmful = error == EACCES && fs->options.many_users && fs->kernel->drops_refused_entries;
    struct node *child = harmful ? node_placed_at(op->node, op->name) : NULL;
    if (child && (node_is_dir(child) || node_is_file(child)) &&
        access_bar(child, op->cred.uid, op->caller))
        lookup_reply(op, child);
    else
        op_finish(op, error);
}

static void ask_server(struct fs_op *op);

static void opened_for_retry(struct fs_op *op)
{
    struct node *child = op->other;
    const struct call *call = &op->call;
    op->open->state = call->state;
    bool gone = call->error == ESTALE || (!call->error && child->attrs.server.nlink == 0);
    if (gone && ++((struct lookup *)op)->attempts < ATTEMPTS_MAX) {
        open_release(op->open);
        node_release(child);
        op->open = NULL;
        op->other = NULL;
        ask_server(op);
        return;
    }
    retry_end_lookup(op->fs, op->caller, call->error || gone ? NULL : op->open, call->rights);
    admit(op, child);
}

static void open_for_retry(struct fs_op *op)
{
    if (removal_postpones(op, op->other, open_for_retry))
        return;
    op->call = (struct call){.op = OP_OPEN};
    op_call(op, op->other, NULL, opened_for_retry);
}

static void looked_up(struct fs_op *op)
{
    bool retrying = ((struct lookup *)op)->retrying;
    struct node *child = op->other = lookup_conclude(op, op->node);
    /* It was replaced before the attributes that the server had left out could be fetched. */
    bool replaced = op->call.error == ESTALE && op->call.found.length > 0;
    if (replaced && ++((struct lookup *)op)->attempts < ATTEMPTS_MAX) {
        ask_server(op);
    } else if (!child) {
        refuse(op, op->call.error);
    } else if (retrying && node_is_file(child) && (op->open = open_create(child, &op->cred))) {
        open_for_retry(op);
    } else {
        if (retrying)
            retry_end_lookup(op->fs, op->caller, NULL, 0);
        admit(op, child);
    }
}

static void ask_server(struct fs_op *op)
{
    op->call = (struct call){.op = OP_LOOKUP, .name = op->name};
    op_call(op, op->node, NULL, looked_up);
}

/* With cto, an open or a create is to find what another client has made since the listing, be it a
 * directory on the way. */
static bool is_known_to_lack(const struct fs_op *op)
{
    struct kernel *kernel = op->fs->kernel;
    bool may_make = !op->fs->options.kernel_checks_modes ||
                    rights_by_mode(&op->cred, &op->node->attrs.server) & RIGHT_EXTEND;
    return dir_cache_lacks(op->node, &op->cred, op->name) &&
           !(fs_keeps_cto(op->fs) && kernel->caller_needs_name(kernel, op->caller, may_make));
}

enum cache_answer { CACHED, UNCACHED, UNUSABLE };

/* The kernel fails an exclusive creation on our word that the name exists, so that word must be
 * fresh. It does not say that this is why it asks. */
static enum cache_answer ask_cache(const struct fs_op *op, struct node **child)
{
    enum lookupcache mode = op->fs->tuning->values.lookupcache;
    struct kernel *kernel = op->fs->kernel;
    if (mode == LOOKUPCACHE_NONE)
        return UNUSABLE;
    if (!access_granted(op->node, &op->cred, RIGHT_LOOKUP))
        return UNCACHED;
    if (names_find(op->node, op->name, child)) {
        bool usable =
            *child ? !kernel->caller_may_create(kernel, op->caller) : mode == LOOKUPCACHE_ALL;
        return usable ? CACHED : UNUSABLE;
    }
    if (mode == LOOKUPCACHE_ALL && is_known_to_lack(op))
        return CACHED;
    return dir_cache_lacks(op->node, &op->cred, op->name) ? UNUSABLE : UNCACHED;
}

static void look_up(struct fs_op *op)
{
    struct node *dir = op->node;
    struct counters *count = &op->fs->stats->count;
    if (access_barred(dir, op->cred.uid)) {
        refuse(op, EACCES);
        return;
    }
    struct node *child = NULL;
    enum cache_answer answer = ((struct lookup *)op)->retrying ? UNUSABLE : ask_cache(op, &child);
    if (answer != CACHED) {
        count->name_misses++;
        struct cred cred = op->cred;
        ask_server(op);
        if (answer == UNCACHED)
            prefetch_note_miss(dir, &cred);
        return;
    }
    count->name_hits++;
    op->other = child ? node_hold(child) : NULL;
    prefetch_note_hit(dir, &op->cred);
    if (child)
        admit(op, child);
    else
        op_finish(op, ENOENT);
}

void fs_lookup(const struct fs_caller *caller, struct node *dir, const char *name)
{
    struct lookup *lookup = op_start_lookup(caller, dir, name, sizeof *lookup);
    if (!lookup)
        return;
    lookup->retrying = retry_begin_lookup(lookup->op.fs, lookup->op.caller);
    op_review_bars(&lookup->op, look_up);
}

void fs_forget(struct node *node, uint64_t lookups)
{
    node_forget(node, lookups);
}
