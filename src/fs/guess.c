#include "fs/guess.h"

#include <stdlib.h>

#include "cache/read/prefetch.h"
#include "fs/open_file.h"
#include "fs/operation.h"
#include "fs/revalidate.h"
#include "meta/access_cache.h"

/* So little that a call which somebody waits for finds a slot, and no long queue before it. */
enum { GUESSES_MAX = 16, PAGE_BYTES = 32 * 1024 };
#define BYTES_IN_FLIGHT_MAX (256 * KIB)

struct guess {
    struct fs_op op;
    uint64_t bytes; /* That it may bring. */
    uint64_t cookie;
    bool with_rights;
};

bool guess_has_room(const struct fs *fs)
{
    uint64_t depth = min_u64(fs->tuning->values.rdepth, GUESSES_MAX);
    return fs->prefetcher.guesses < depth && fs->prefetcher.bytes < BYTES_IN_FLIGHT_MAX;
}

static struct guess *start(struct node *node, const struct cred *cred, uint64_t bytes)
{
    struct guess *guess = op_start_as(NULL, node, cred, sizeof *guess);
    if (!guess)
        return NULL;
    guess->bytes = bytes;
    guess->op.fs->prefetcher.guesses++;
    guess->op.fs->prefetcher.bytes += bytes;
    return guess;
}

static void finish(struct fs_op *op)
{
    op->fs->prefetcher.guesses--;
    op->fs->prefetcher.bytes -= ((struct guess *)op)->bytes;
    fs_wake_prefetcher(op->fs);
    op_finish(op, 0);
}

static unsigned rights_to_walk(const struct node *node)
{
    return node_is_dir(node) ? RIGHT_READ | RIGHT_LOOKUP : RIGHT_READ;
}

bool guess_lacks_rights(const struct node *node, const struct cred *cred)
{
    return !access_granted(node, cred, rights_to_walk(node));
}

void guess_rights(struct node *node, const struct cred *cred)
{
    struct guess *guess = start(node, cred, 0);
    if (guess)
        op_check_rights(&guess->op, rights_to_walk(node), finish);
}

bool guess_lacks_data(const struct node *file)
{
    return file->attrs.server.size > 0 && file->attrs.server.size <= SMALL_FILE &&
           !kernel_may_have_pages(file) && (!file->file || file_is_empty(file->file));
}

static void read_whole(struct fs_op *op)
{
    struct node *node = op->node;
    struct counters *count = &op->fs->stats->count;
    struct cached_file *file = !op->call.error && guess_lacks_data(node) ? node_file(node) : NULL;
    uint64_t bytes = file ? file_prefetch(file, op->call.state) : 0;
    if (bytes) {
        node_end_prefetch(node, false);
        node->prefetched = (uint32_t)bytes;
        count->prefetch_files.fetched++;
        count->prefetch_bytes.fetched += bytes;
    }
    if (file)
        file_release(file);
    if (op->call.state)
        open_state_release(op->call.state);
    if (((struct guess *)op)->with_rights)
        op_check_rights(op, rights_to_walk(node), finish);
    else
        finish(op);
}

/* A trusted open asks nothing of the server, which judges the READs themselves. */
void guess_data(struct node *file, const struct cred *cred, bool with_rights)
{
    struct guess *guess = start(file, cred, guess_lacks_data(file) ? file->attrs.server.size : 0);
    if (!guess)
        return;
    guess->with_rights = with_rights;
    guess->op.call = (struct call){.op = OP_OPEN, .open = {.rights = RIGHT_READ, .trusted = true}};
    op_call(&guess->op, file, NULL, read_whole);
}

static struct node *observe_entry(struct meta *meta, const struct dir_entry *entry, nanos submitted)
{
    struct node *known = node_find(meta, &entry->handle, &entry->attr);
    if (known)
        node_observe(known, &entry->attr, submitted, KERNEL_IS_UNAWARE);
    return listed_node(meta, entry, submitted);
}

static void listed(struct fs_op *op)
{
    struct node *dir = op->node;
    const struct call *call = &op->call;
    uint64_t cookie = ((struct guess *)op)->cookie;
    const struct kept_listing *kept = dir_cache_listing(dir, &op->cred);
    bool overtaken = !cookie && kept && kept->fetched >= call->submitted;
    bool taken =
        !call->error && !overtaken && dir_cache_take_page(dir, call, cookie, observe_entry);
    if (!call->error)
        free(call->listing.entries);
    struct dir_cache *cache = dir->dir_cache;
    if (cache) {
        cache->fetching = false;
        cache->guessed |= !cookie && taken;
        waiters_wake(op->fs->timers, &cache->awaiting_page);
    }
    op->fs->stats->count.prefetch_listings.wasted += !cookie && !taken;
    finish(op);
}

void guess_page(struct node *dir, const struct cred *cred)
{
    struct dir_cache *cache = dir_cache_obtain(dir);
    struct guess *guess = cache && !cache->fetching ? start(dir, cred, PAGE_BYTES) : NULL;
    if (!guess)
        return;
    struct fs_op *op = &guess->op;
    const struct kept_listing *kept = dir_cache_listing(dir, cred);
    op->call = (struct call){.op = OP_READDIR, .listing.plus = true};
    if (kept && kept->count && !kept->complete) {
        op->call.listing.cookie = guess->cookie = kept->entries[kept->count - 1].cookie;
        op->call.listing.verifier = kept->verifier;
    }
    cache->fetching = true;
    op->fs->stats->count.prefetch_listings.fetched += !guess->cookie;
    op_call(op, dir, NULL, listed);
}
