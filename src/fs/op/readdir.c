/* Open directories, and listing them. */
#include "fs/op/readdir.h"

#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "fs/bar.h"
#include "fs/revalidate.h"
#include "fs/silly_rename.h"
#include "meta/access_cache.h"
#include "meta/listing.h"

/* A directory that changes between any two calls may never be listed past its first page. */
enum { RESTARTS_MAX = 50 };

struct open_directory {
    LIST_ENTRY(open_directory) link;
    struct node *node; /* Held. */
    struct cred cred;
    unsigned holds; /* One is the kernel's. */
    struct listing_reader listing;
    nanos opened_at; /* Until it is first read. */
    bool from_cache; /* Its pages come from the kept listing. */
};

struct dir_reading {
    struct fs_op op;
    struct open_directory *directory;
    uint64_t position; /* The kernel's. */
    uint64_t cookie;   /* The one to fetch from, which differs after a new start. */
    uint64_t verifier;
    nanos asked_at; /* With cto, a listing shows the directory as it was then, or later. */
    size_t room;
    bool plus;
    unsigned restarts;
};

static void release(struct open_directory *directory)
{
    if (--directory->holds > 0)
        return;
    listing_close(&directory->listing);
    node_release(directory->node);
    free(directory);
}

void fs_releasedir(struct open_directory *directory)
{
    LIST_REMOVE(directory, link);
    release(directory);
}

void directories_release_all(struct fs *fs)
{
    struct open_directory *directory;
    struct open_directory *next;
    LIST_FOREACH_SAFE(directory, &fs->directories, link, next)
        fs_releasedir(directory);
}

static void answer_opendir(struct fs_op *op)
{
    struct open_directory *directory = op->call.error ? NULL : malloc(sizeof *directory);
    if (directory) {
        *directory = (struct open_directory){.node = node_hold(op->node),
                                             .cred = op->cred,
                                             .holds = 1,
                                             .opened_at = op->started,
                                             .listing.meta = &op->fs->meta};
        LIST_INSERT_HEAD(&op->fs->directories, directory, link);
        if (!op_reply(op, &(struct fs_reply){.kind = REPLY_DIRECTORY, .directory = directory}))
            fs_releasedir(directory);
    }
    op_finish(op, op->call.error ? op->call.error : ENOMEM);
}

void fs_opendir(const struct fs_caller *caller, struct node *dir)
{
    struct fs_op *op = op_start(caller, dir, sizeof *op);
    if (!op)
        return;
    /* The control ioctl needs the root even in an outage. Listing it still asks the server. */
    if (dir == op->fs->meta.root) {
        answer_opendir(op);
        return;
    }
    bool asks_server = !access_granted(dir, &op->cred, RIGHT_READ);
    op_check_rights(op, RIGHT_READ, answer_opendir);
    if (asks_server)
        prefetch_note_opendir(dir, &caller->cred);
}

static void finish(struct dir_reading *reading, int error)
{
    release(reading->directory);
    op_finish(&reading->op, error);
}

/* The attributes in a page that was made from the kept listing are no news. */
static struct node *node_of(const struct dir_reading *reading, const struct dir_entry *entry)
{
    struct fs *fs = reading->op.fs;
    nanos fetched = reading->directory->listing.fetched;
    return reading->directory->from_cache ? listed_node(&fs->meta, entry, fetched)
                                          : node_obtain(fs, &entry->handle, &entry->attr, fetched);
}

/* With the entry's node, held, if the kernel may be given it. */
static struct kernel_entry describe(const struct dir_reading *reading,
                                    const struct dir_entry *entry)
{
    const struct fs_op *op = &reading->op;
    struct node *dir = op->node;
    nanos fetched = reading->directory->listing.fetched;
    bool is_dot = dir_entry_is_dot(entry);
    /* After a change to the directory, the entry could bring a removed name back. */
    struct node *child =
        reading->plus && entry->described && !is_dot && !attrs_changed_since(&dir->attrs, fetched)
            ? node_of(reading, entry)
            : NULL;
    if (is_dot && !entry->fileid) {
        const struct attr *attr =
            &(entry->name[1] && dir->parent ? dir->parent : dir)->attrs.server;
        return (struct kernel_entry){
            .attr.attr = {.fileid = inode_number(dir->meta, attr->fsid, attr->fileid),
                          .mode = S_IFDIR}};
    }
    if (!child) {
        uint64_t number = entry->described
                              ? inode_number(dir->meta, entry->attr.fsid, entry->attr.fileid)
                              : inode_number(dir->meta, dir->attrs.server.fsid, entry->fileid);
        return (struct kernel_entry){
            .attr.attr = {.fileid = number, .mode = entry->described ? entry->attr.mode : 0}};
    }
    node_name(child, dir, entry->name);
    struct kernel_entry described = kernel_entry(dir, child, op->caller);
    /* One may have the right to list a directory and not to search it. */
    if (!access_granted(dir, &op->cred, RIGHT_LOOKUP))
        described.timeout = 0;
    return described;
}

static void answer_from_page(struct dir_reading *reading, size_t first)
{
    struct fs_op *op = &reading->op;
    struct listing_reader *listing = &reading->directory->listing;
    const struct dir_entry *page = listing->page.entries + first;
    size_t count = 0;
    for (size_t used = 0; op->request && first + count < listing->page.count; count++)
        if ((used += op->fs->kernel->entry_size(page[count].name, reading->plus)) > reading->room)
            break;
    struct kernel_dir_entry *entries = calloc(count + 1, sizeof *entries);
    if (!entries) {
        finish(reading, ENOMEM);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        entries[i] =
            (struct kernel_dir_entry){page[i].name, page[i].cookie, describe(reading, &page[i])};
        listing_note_given(listing, &page[i]);
    }
    bool taken = op_reply(
        op, &(struct fs_reply){.kind = REPLY_LISTING, .listing = {entries, count, reading->plus}});
    for (size_t i = 0; i < count; i++) {
        struct node *child = entries[i].entry.node;
        if (child) {
            child->lookups += taken;
            node_release(child);
        }
    }
    free(entries);
    finish(reading, 0);
}

/* Not knowing what was given, we can only hope that the cookie is good without its verifier. */
static bool recover_from_bad_cookie(struct dir_reading *reading)
{
    bool had_verifier = reading->verifier != 0;
    reading->verifier = 0;
    if (reading->restarts++ == RESTARTS_MAX)
        return false;
    if (!listing_restart(&reading->directory->listing))
        return had_verifier || reading->restarts == 1;
    reading->cookie = 0;
    return true;
}

static void fetch_page(struct fs_op *op);

static void page_fetched(struct fs_op *op)
{
    struct dir_reading *reading = (struct dir_reading *)op;
    struct call *call = &op->call;
    int error = call->error;
    if (!error) {
        reading->verifier = call->listing.verifier;
        reading->directory->from_cache = false;
        dir_cache_take_page(op->node, call, reading->cookie, listed_node);
        fs_wake_prefetcher(op->fs);
        error = listing_take(&reading->directory->listing, &call->listing, &reading->cookie,
                             reading->position, call->submitted);
    }
    if (error == EAGAIN || (error == ESPIPE && recover_from_bad_cookie(reading))) {
        fetch_page(op);
        return;
    }
    if (error)
        dir_cache_drop(op->node);
    if (error == ELOOP || error == ESPIPE)
        log_error("%s%s: %s", op->fs->options.mountpoint, node_path(op->node).text,
                  error == ELOOP ? "the server's listing runs in a circle"
                                 : "the server will not continue a listing that has changed");
    if (error)
        finish(reading, error == ESPIPE ? EIO : error);
    else
        answer_from_page(reading, 0);
}

static void fetch_page(struct fs_op *op)
{
    const struct dir_reading *reading = (struct dir_reading *)op;
    op->call = (struct call){.op = OP_READDIR,
                             .listing = {.cookie = reading->cookie,
                                         .verifier = reading->verifier,
                                         .plus = op->fs->options.rdirplus}};
    op_call(op, op->node, NULL, page_fetched);
}

/* False if the kept listing has no such page. */
static bool answer_from_cache(struct dir_reading *reading)
{
    struct open_directory *directory = reading->directory;
    const struct kept_listing *kept = dir_cache_listing(directory->node, &directory->cred);
    struct listing page;
    uint64_t cookie = reading->position;
    if (!kept || !kept->complete || !kept_listing_page(kept, cookie, &page) ||
        listing_take(&directory->listing, &page, &cookie, reading->position, kept->fetched))
        return false;
    directory->from_cache = true;
    answer_from_page(reading, 0);
    return true;
}

static void continue_listing(struct fs_op *op)
{
    struct dir_reading *reading = (struct dir_reading *)op;
    if (!reading->directory->from_cache || !answer_from_cache(reading))
        fetch_page(op);
}

static bool children_are_fresh(const struct kept_listing *kept)
{
    for (size_t i = 0; i < kept->count; i++)
        if (kept->entries[i].node && node_time_left(kept->entries[i].node) == 0)
            return false;
    return true;
}

/* A single page costs no more than the GETATTR that would vouch for it, and renews the children. */
static bool is_worth_using(const struct fs_op *op)
{
    const struct kept_listing *kept = dir_cache_listing(op->node, &op->cred);
    if (kept && kept->complete && kept->fetched >= ((const struct dir_reading *)op)->asked_at)
        return true;
    return kept && kept->complete && (kept->settled || !fs_keeps_cto(op->fs)) &&
           op->fs->tuning->values.lookupcache != LOOKUPCACHE_NONE &&
           (kept->pages > 1 || children_are_fresh(kept));
}

static void begin_listing(struct fs_op *op)
{
    struct dir_reading *reading = (struct dir_reading *)op;
    struct counters *count = &op->fs->stats->count;
    if (op->call.error) {
        finish(reading, op->call.error);
        return;
    }
    bool from_cache = is_worth_using(op);
    *(from_cache ? &count->listing_hits : &count->listing_misses) += 1;
    prefetch_note_listing(op->node, &op->cred, from_cache);
    if (!from_cache || !answer_from_cache(reading))
        fetch_page(op);
}

static void revalidate_listing(struct fs_op *op)
{
    const struct node *dir = op->node;
    bool vouched = dir->attrs.confirmed >= ((struct dir_reading *)op)->asked_at ||
                   (!fs_keeps_cto(op->fs) && node_time_left(dir) > 0);
    op->call = (struct call){.op = OP_GETATTR};
    if (vouched || !is_worth_using(op))
        begin_listing(op);
    else
        op_call(op, op->node, NULL, begin_listing);
}

/* A first page that is already on its way comes sooner than any other. */
static void await_guess(struct fs_op *op)
{
    struct dir_cache *cache = op->node->dir_cache;
    if (cache && cache->fetching)
        waiter_enqueue(&cache->awaiting_page, op_wait(op, revalidate_listing));
    else
        revalidate_listing(op);
}

void fs_readdir(const struct fs_caller *caller, struct open_directory *directory, uint64_t position,
                size_t room, bool plus)
{
    struct dir_reading *reading =
        op_start_as(caller, directory->node, &directory->cred, sizeof *reading);
    if (!reading)
        return;
    directory->holds++;
    reading->directory = directory;
    reading->position = reading->cookie = position;
    reading->verifier = position ? directory->listing.page.verifier : 0;
    reading->asked_at = min_i64(directory->opened_at, reading->op.started);
    directory->opened_at = NEVER;
    reading->room = room;
    reading->plus = plus;
    size_t first;
    if (listing_seek(&directory->listing, position, &first))
        answer_from_page(reading, first);
    else
        silly_await_removals(&reading->op, directory->node,
                             position ? continue_listing : await_guess);
}
