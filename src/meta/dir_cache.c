#include "meta/dir_cache.h"

#include <stdlib.h>
#include <time.h>

#include "meta/name_cache.h"

/* For all directories together: about 15,000 entries with their nodes. */
#define DIR_CACHE_BYTES_MAX (8 * MIB)
/* The ticks of a server's clock, by whether its times show fractions of a second. */
#define FINE_TICK (50 * MILLISECOND)
#define COARSE_TICK (2 * SECOND)

enum { NODE_BYTES = 480, PAGE_ENTRIES = 256 };

static void drop_listing(struct dir_cache *cache)
{
    struct kept_listing *listing = &cache->listing;
    for (size_t i = 0; i < listing->count; i++) {
        if (listing->entries[i].node)
            node_release(listing->entries[i].node);
        free(listing->entries[i].name);
    }
    free(listing->entries);
    *listing = (struct kept_listing){0};
    cache->dir->meta->stats->count.prefetch_listings.wasted += cache->guessed;
    cache->guessed = false;
}

static void drop_names(struct dir_cache *cache)
{
    name_set_clear(&cache->names);
    cache->names_complete = false;
}

static void destroy(struct dir_cache *cache)
{
    struct node *dir = cache->dir;
    struct meta *meta = dir->meta;
    if (cache->doubted && cache->generation == dir->generation)
        node_forget_derived(dir);
    drop_listing(cache);
    drop_names(cache);
    waiters_wake(meta->timers, &cache->awaiting_page);
    timer_cancel(meta->timers, &cache->expiry);
    TAILQ_REMOVE(&meta->dir_caches, cache, link);
    meta->dir_cache_bytes -= cache->charged;
    dir->dir_cache = NULL;
    free(cache);
    node_release(dir);
}

/* Counts its present size and makes way for it. False if it does not fit even alone. */
static bool charge(struct dir_cache *cache)
{
    struct meta *meta = cache->dir->meta;
    meta->dir_cache_bytes -= cache->charged;
    cache->charged =
        sizeof *cache + NODE_BYTES + cache->listing.bytes + name_set_bytes(&cache->names);
    meta->dir_cache_bytes += cache->charged;
    TAILQ_REMOVE(&meta->dir_caches, cache, link);
    TAILQ_INSERT_TAIL(&meta->dir_caches, cache, link);
    struct dir_cache *oldest;
    struct dir_cache *next;
    TAILQ_FOREACH_SAFE(oldest, &meta->dir_caches, link, next) {
        if (meta->dir_cache_bytes <= DIR_CACHE_BYTES_MAX || oldest == cache)
            break;
        destroy(oldest);
    }
    return meta->dir_cache_bytes <= DIR_CACHE_BYTES_MAX;
}

static void forget_contents(struct dir_cache *cache)
{
    drop_listing(cache);
    drop_names(cache);
    charge(cache);
}

static void expire(struct timer *timer)
{
    destroy(CONTAINER_OF(timer, struct dir_cache, expiry));
}

/* A doubt is not put off. */
static void renew(struct dir_cache *cache, nanos since)
{
    struct meta *meta = cache->dir->meta;
    if (!cache->doubted)
        timer_arm(meta->timers, &cache->expiry, since + meta->times.dirmax);
}

struct dir_cache *dir_cache_obtain(struct node *dir)
{
    struct meta *meta = dir->meta;
    struct dir_cache *cache = dir->dir_cache;
    if (!cache) {
        if (!meta->keeps_directories || !(cache = dir->dir_cache = malloc(sizeof *cache)))
            return NULL;
        *cache = (struct dir_cache){.dir = node_hold(dir), .expiry.fire = expire};
        TAILQ_INIT(&cache->awaiting_page);
        TAILQ_INSERT_TAIL(&meta->dir_caches, cache, link);
    }
    if (cache->generation != dir->generation) {
        cache->generation = dir->generation;
        cache->doubted = false;
        forget_contents(cache);
        renew(cache, timers_now(meta->timers));
    }
    return cache;
}

void dir_caches_clear(struct meta *meta)
{
    struct dir_cache *cache;
    struct dir_cache *next;
    TAILQ_FOREACH_SAFE(cache, &meta->dir_caches, link, next)
        destroy(cache);
}

void dir_cache_drop(struct node *dir)
{
    if (dir->dir_cache)
        destroy(dir->dir_cache);
}

static struct dir_cache *current(const struct node *dir)
{
    struct dir_cache *cache = dir->dir_cache;
    return cache && cache->generation == dir->generation ? cache : NULL;
}

struct kept_listing *dir_cache_last_listing(const struct node *dir, const struct cred *cred)
{
    struct dir_cache *cache = dir->dir_cache;
    return cache && cache->listing.pages && cred_equal(&cache->cred, cred) ? &cache->listing : NULL;
}

struct kept_listing *dir_cache_listing(const struct node *dir, const struct cred *cred)
{
    struct kept_listing *listing = current(dir) ? dir_cache_last_listing(dir, cred) : NULL;
    return listing && !attrs_changed_since(&dir->attrs, listing->fetched) ? listing : NULL;
}

bool dir_cache_lacks(const struct node *dir, const struct cred *cred, const char *name)
{
    const struct dir_cache *cache = current(dir);
    return cache && cache->names_complete && cred_equal(&cache->cred, cred) &&
           name_set_excludes(&cache->names, name);
}

/* A change within the tick of the one before leaves the attributes as they are. Where the server's
 * clock is behind ours, that can go unnoticed, as it does for a file. */
static bool was_settled(const struct node *dir, nanos when)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    nanos then = wall.tv_sec * SECOND + wall.tv_nsec - (timers_now(dir->meta->timers) - when);
    nanos ctime = dir->attrs.server.ctime;
    nanos tick = ctime % SECOND ? FINE_TICK : COARSE_TICK;
    return ctime < then - tick || dir->attrs.steady_since < when - COARSE_TICK;
}

static bool make_room(struct kept_listing *listing, size_t count)
{
    if (listing->count + count <= listing->capacity)
        return true;
    size_t capacity = max_u64(listing->count + count, listing->capacity * 5 / 4);
    struct listed_entry *entries = reallocarray(listing->entries, capacity, sizeof *entries);
    if (!entries)
        return false;
    listing->bytes += (capacity - listing->capacity) * sizeof *entries;
    listing->entries = entries;
    listing->capacity = capacity;
    return true;
}

struct node *listed_node(struct meta *meta, const struct dir_entry *entry, nanos submitted)
{
    struct node *node = node_find(meta, &entry->handle, &entry->attr);
    if (!node)
        node = node_create(meta, &entry->handle, &entry->attr, submitted);
    return node ? node_hold(node) : NULL;
}

static bool append(struct dir_cache *cache, const struct dir_entry *entry, nanos submitted,
                   entry_node *node_of)
{
    struct node *dir = cache->dir;
    struct kept_listing *listing = &cache->listing;
    char *name = name_set_add(&cache->names, entry->name) ? strdup(entry->name) : NULL;
    if (!name)
        return false;
    /* During a change to the directory, the entry could bring a removed name back. */
    bool usable = entry->described && !dir_entry_is_dot(entry) && !dir->attrs.changing;
    struct node *child = usable ? node_of(dir->meta, entry, submitted) : NULL;
    if (child) {
        node_name(child, dir, name);
        child->listed_at = (uint32_t)listing->count;
    }
    listing->entries[listing->count++] = (struct listed_entry){
        .node = child, .name = name, .fileid = entry->fileid, .cookie = entry->cookie};
    listing->bytes += strlen(name) + (child ? NODE_BYTES : 2 * sizeof name);
    return true;
}

static bool continues(const struct dir_cache *cache, const struct cred *cred, uint64_t cookie)
{
    const struct kept_listing *listing = &cache->listing;
    return listing->count && !listing->complete && cred_equal(&cache->cred, cred) &&
           listing->entries[listing->count - 1].cookie == cookie;
}

/* A change of ours that is still in flight will add its name when it ends. But it could move the
 * entries between one page and the next. */
static bool is_up_to_date(const struct node *dir, const struct call *call, nanos began)
{
    const struct attr_cache *attrs = &dir->attrs;
    return call->object.has_after && call->object.after.change >= attrs->accounted &&
           attrs->changed < began && attrs->steady_since <= began &&
           (!attrs->changing || began == call->submitted);
}

bool dir_cache_take_page(struct node *dir, const struct call *call, uint64_t cookie,
                         entry_node *node_of)
{
    const struct listing *page = &call->listing;
    nanos submitted = call->submitted;
    struct dir_cache *cache = cookie ? current(dir) : dir_cache_obtain(dir);
    if (!cache || (cookie && !continues(cache, call->cred, cookie)) ||
        !is_up_to_date(dir, call, cookie ? cache->listing.fetched : submitted))
        return false;
    struct kept_listing *listing = &cache->listing;
    if (!cookie) {
        drop_listing(cache);
        drop_names(cache);
        cache->cred = *call->cred;
        listing->fetched = submitted;
        listing->settled = was_settled(dir, submitted);
        renew(cache, submitted);
    }
    bool kept = make_room(listing, page->count);
    for (size_t i = 0; kept && i < page->count; i++)
        kept = append(cache, &page->entries[i], submitted, node_of);
    listing->pages++;
    listing->verifier = page->verifier;
    listing->complete = cache->names_complete = page->eof;
    if (kept && charge(cache))
        return true;
    forget_contents(cache);
    return false;
}

/* SIZE_MAX if no entry has the cookie. */
static size_t index_after(const struct kept_listing *listing, uint64_t cookie)
{
    for (size_t next = listing->count; cookie && next > 0; next--)
        if (listing->entries[next - 1].cookie == cookie)
            return next;
    return cookie ? SIZE_MAX : 0;
}

bool kept_listing_page(const struct kept_listing *listing, uint64_t cookie, struct listing *page)
{
    size_t first = index_after(listing, cookie);
    if (first == SIZE_MAX)
        return false;
    size_t end = min_u64(first + PAGE_ENTRIES, listing->count);
    while (end < listing->count && listing->entries[end].cookie == listing->entries[end - 1].cookie)
        end++;
    size_t bytes = 1;
    for (size_t i = first; i < end; i++)
        bytes += sizeof(struct dir_entry) + strlen(listing->entries[i].name) + 1;
    *page = (struct listing){.cookie = cookie,
                             .verifier = listing->verifier,
                             .entries = calloc(1, bytes),
                             .count = end - first,
                             .eof = end == listing->count};
    if (!page->entries)
        return false;
    char *names = (char *)(page->entries + page->count);
    for (size_t i = first; i < end; i++) {
        const struct listed_entry *kept = &listing->entries[i];
        struct dir_entry *entry = &page->entries[i - first];
        *entry = (struct dir_entry){.name = names, .fileid = kept->fileid, .cookie = kept->cookie};
        names = stpcpy(names, kept->name) + 1;
        if ((entry->described = kept->node != NULL)) {
            handle_copy(&entry->handle, &kept->node->handle);
            entry->attr = kept->node->attrs.server;
        }
    }
    return true;
}

/* Its attributes were taken after it was made, and somebody may have been quicker. */
bool dir_cache_note_empty(struct node *dir, const struct cred *cred)
{
    if (dir->lookups || dir->dir_cache || !dir_cache_doubt(dir))
        return false;
    dir->dir_cache->cred = *cred;
    dir->dir_cache->names_complete = true;
    return true;
}

void dir_cache_note_name(struct node *dir, const char *name)
{
    struct dir_cache *cache = current(dir);
    if (!cache || !(cache->names_complete || cache->listing.pages))
        return;
    if (!name_set_add(&cache->names, name) || !charge(cache))
        forget_contents(cache);
}

bool dir_cache_doubt(struct node *dir)
{
    struct meta *meta = dir->meta;
    struct dir_cache *cache = meta->times.dirmin ? dir_cache_obtain(dir) : NULL;
    if (!cache)
        return false;
    timer_arm(meta->timers, &cache->expiry,
              min_i64(cache->expiry.due, dir->attrs.confirmed + meta->times.dirmin));
    cache->doubted = true;
    return true;
}
