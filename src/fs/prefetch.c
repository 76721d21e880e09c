#include "fs/prefetch.h"

#include "cache/read/prefetch.h"
#include "fs/guess.h"
#include "fs/revalidate.h"

/* A walk or a run of misses that pauses this long is over. */
#define PAUSE (3 * SECOND)
#define BYTES_AHEAD_MAX (4 * MIB)

/* A listing is tried after so many misses, and one more for about each page that it will take. It
 * has paid once it has spared as many calls, and each that has not doubles the run for the next. */
enum { SHORTEST_RUN = 3, FAILURES_MAX = 16 };
#define DIRECTORY_BYTES_PER_PAGE (12 * KIB)
/* The listing of a larger one would not be kept. */
#define LARGEST_DIRECTORY (512 * KIB)

/* Some programs open each file only to lock it or to change its mode. */
enum { UNREAD_MAX = 4 };

static bool is_on(const struct fs *fs)
{
    return fs->meta.keeps_directories;
}

static bool fetches_files(const struct fs *fs)
{
    return is_on(fs) && fs->prefetcher.unread < UNREAD_MAX && cache_may_prefetch(fs->cache);
}

/* Otherwise all that a guess brings would have to be asked for again. */
static bool caches_children(const struct fs *fs)
{
    return fs->options.rdirplus && fs->meta.times.regmin > 0 && fs->meta.times.dirmin > 0 &&
           fs->tuning->values.lookupcache != LOOKUPCACHE_NONE;
}

/* With cto, each open asks the server, and a READ or a listing takes no longer than that. */
static bool lacks_listing(const struct walker *walker, const struct node *dir)
{
    return (walker->looks_up || !fs_keeps_cto(walker->fs)) &&
           dir->attrs.server.size <= LARGEST_DIRECTORY &&
           !dir_cache_listing(dir, &walker->walk.cred);
}

static bool is_wanted(const struct walk *walk, const struct node *node)
{
    const struct walker *walker = CONTAINER_OF(walk, struct walker, walk);
    if (node_is_dir(node))
        return guess_lacks_rights(node, &walk->cred) || lacks_listing(walker, node);
    return !fs_keeps_cto(walker->fs) && !node->open && fetches_files(walker->fs) &&
           (guess_lacks_rights(node, &walk->cred) || guess_lacks_data(node));
}

static bool guess_next(struct walker *walker)
{
    const struct cred *cred = &walker->walk.cred;
    struct node *node = guess_has_room(walker->fs) ? walk_next(&walker->walk, is_wanted) : NULL;
    if (!node)
        return false;
    node_hold(node);
    if (!node_is_dir(node))
        guess_data(node, cred, true);
    else if (guess_lacks_rights(node, cred))
        guess_rights(node, cred);
    if (node_is_dir(node) && lacks_listing(walker, node))
        guess_page(node, cred);
    node_release(node);
    return true;
}

static void pump(struct timer *timer)
{
    struct prefetcher *prefetcher = CONTAINER_OF(timer, struct prefetcher, pump);
    for (bool guessed = true; guessed;) {
        guessed = false;
        for (size_t i = 0; i < WALKERS; i++)
            guessed |= prefetcher->walkers[i].walk.at && guess_next(&prefetcher->walkers[i]);
    }
}

static void stop_following(struct timer *timer)
{
    walk_end(&CONTAINER_OF(timer, struct walker, idle)->walk);
}

void prefetch_forget(struct fs *fs)
{
    for (struct walker *walker = fs->prefetcher.walkers; walker < fs->prefetcher.walkers + WALKERS;
         walker++) {
        timer_cancel(fs->timers, &walker->idle);
        walk_end(&walker->walk);
    }
    timer_cancel(fs->timers, &fs->prefetcher.pump);
    dir_caches_clear(&fs->meta);
}

void prefetch_retune(struct fs *fs)
{
    fs->prefetcher.pump.fire = pump;
    fs->meta.keeps_directories =
        fs->tuning->values.prefetch == PREFETCH_AUTO && fs->state == FS_SERVING;
    if (!is_on(fs))
        prefetch_forget(fs);
}

/* The user's, or else the one that has been idle longest, with a new walk. */
static struct walker *walker_for(struct fs *fs, const struct cred *cred)
{
    struct prefetcher *prefetcher = &fs->prefetcher;
    struct walker *idlest = prefetcher->walkers;
    for (struct walker *walker = idlest; walker < prefetcher->walkers + WALKERS; walker++) {
        if (walker->walk.at && cred_equal(&walker->walk.cred, cred))
            return walker;
        if (walker->idle.due < idlest->idle.due)
            idlest = walker;
    }
    prefetcher->last_walk = prefetcher->last_walk % UINT32_MAX + 1;
    walk_end(&idlest->walk);
    walk_begin(&idlest->walk, cred, prefetcher->last_walk);
    idlest->fs = fs;
    idlest->idle.fire = stop_following;
    idlest->looks_up = false;
    return idlest;
}

static void visit(struct node *node, const struct cred *cred, bool by_lookups)
{
    struct fs *fs = fs_of(node);
    if (!caches_children(fs) || !walk_can_follow(node, cred))
        return;
    struct walker *walker = walker_for(fs, cred);
    if (node_is_dir(node))
        walker->looks_up = by_lookups;
    walk_visit(&walker->walk, node, min_u64(BYTES_AHEAD_MAX, fs->tuning->values.cache_size / 8));
    timer_arm(fs->timers, &walker->idle, fs_now(fs) + PAUSE);
    fs_wake_prefetcher(fs);
}

void prefetch_note_open(struct node *file, const struct cred *cred, bool asks_server)
{
    struct fs *fs = fs_of(file);
    if (asks_server && fetches_files(fs) && guess_lacks_data(file))
        guess_data(file, cred, false);
    if (!fs_keeps_cto(fs))
        visit(file, cred, false);
}

void prefetch_note_read(struct node *file, bool from_cache)
{
    node_end_prefetch(file, from_cache);
    if (from_cache && file->attrs.server.size <= SMALL_FILE)
        fs_of(file)->prefetcher.unread = 0;
}

void prefetch_note_close(const struct node *file)
{
    struct prefetcher *prefetcher = &fs_of(file)->prefetcher;
    prefetcher->unread += file->prefetched && prefetcher->unread < UNREAD_MAX;
}

void prefetch_note_opendir(struct node *dir, const struct cred *cred)
{
    struct fs *fs = fs_of(dir);
    if (caches_children(fs) && dir->attrs.server.size <= DIRECTORY_BYTES_PER_PAGE &&
        walk_can_follow(dir, cred) && !dir_cache_listing(dir, cred))
        guess_page(dir, cred);
}

/* True if the listing had come on a guess, and this is its first use. */
static bool use_listing(const struct node *dir, const struct cred *cred)
{
    struct dir_cache *cache = dir->dir_cache;
    if (!cache || !cache->guessed || cache->generation != dir->generation ||
        !cred_equal(&cache->cred, cred))
        return false;
    cache->guessed = false;
    fs_of(dir)->stats->count.prefetch_listings.used++;
    return true;
}

void prefetch_note_listing(struct node *dir, const struct cred *cred, bool from_cache)
{
    if (from_cache)
        use_listing(dir, cred);
    visit(dir, cred, false);
}

void prefetch_note_hit(struct node *dir, const struct cred *cred)
{
    if (dir->dir_cache && ++dir->dir_cache->run.hits == SHORTEST_RUN)
        dir->dir_cache->run.failures = 0;
    if (use_listing(dir, cred))
        visit(dir, cred, true);
}

void prefetch_note_miss(struct node *dir, const struct cred *cred)
{
    struct fs *fs = fs_of(dir);
    uint64_t size = dir->attrs.server.size;
    struct dir_cache *cache =
        caches_children(fs) && size <= LARGEST_DIRECTORY ? dir_cache_obtain(dir) : NULL;
    if (!cache || cache->fetching)
        return;
    struct miss_run *run = &cache->run;
    const struct kept_listing *kept = dir_cache_listing(dir, cred);
    bool running = fs_now(fs) - run->latest < PAUSE;
    bool unfinished = running && !run->length && kept && !kept->complete;
    run->latest = fs_now(fs);
    if (!unfinished)
        run->length = running ? run->length + 1 : 1;
    if (!guess_has_room(fs) ||
        (!unfinished && run->length < (SHORTEST_RUN + size / DIRECTORY_BYTES_PER_PAGE)
                                          << run->failures))
        return;
    if (!unfinished)
        *run = (struct miss_run){.latest = run->latest,
                                 .failures = (unsigned)min_u64(run->failures + 1, FAILURES_MAX)};
    guess_page(dir, cred);
}
