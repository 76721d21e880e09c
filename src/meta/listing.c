#include "meta/listing.h"

#include <errno.h>
#include <stdlib.h>

/* For all open directories together. A page that has gone is fetched again. */
#define PAGE_BYTES_MAX (4 * MIB)

/* A reader remembers no more names while the others together have room for this many. */
enum { OTHERS_GIVEN_MAX = 128 * 1024 };

struct given_entry {
    uint64_t cookie;
    uint64_t name_hash;
};

/* FNV-1a. uthash's 32 bits would mistake one name for another in a large directory. */
static uint64_t hash_name(const char *name)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    while (*name)
        hash = (hash ^ (unsigned char)*name++) * UINT64_C(0x100000001b3);
    return hash;
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void drop_page(struct listing_reader *reader)
{
    if (!reader->page_bytes)
        return;
    TAILQ_REMOVE(&reader->meta->pages, reader, link);
    reader->meta->page_bytes -= reader->page_bytes;
    reader->page_bytes = 0;
    free(reader->page.entries);
}

static void forget_visited(struct listing_reader *reader)
{
    while (!spans_empty(&reader->visited)) {
        struct span *span = RB_ROOT(&reader->visited);
        spans_remove(&reader->visited, span);
        free(span);
    }
}

void listing_close(struct listing_reader *reader)
{
    drop_page(reader);
    forget_visited(reader);
    reader->meta->given_capacity -= reader->given_capacity;
    free(reader->given);
    free(reader->skipped);
}

/* The kernel comes back with the position of the last entry that its caller had room for. */
static void take_back_after(struct listing_reader *reader, uint64_t position)
{
    size_t count = position ? reader->given_count : 0;
    while (count > 0 && reader->given[count - 1].cookie != position)
        count--;
    reader->given_incomplete = position && (reader->given_incomplete || count == 0);
    reader->given_count = count;
    if (count < reader->skipped_count) {
        reader->skipped_count = 0;
        drop_page(reader);
    }
}

/* The index of the entry that follows `position`, or SIZE_MAX if the page does not reach there. */
static size_t index_after(const struct listing *page, uint64_t position)
{
    for (size_t next = page->count; next > 0; next--)
        if (page->entries[next - 1].cookie == position)
            return next;
    return page->cookie == position ? 0 : SIZE_MAX;
}

bool listing_seek(struct listing_reader *reader, uint64_t position, size_t *first)
{
    take_back_after(reader, position);
    /* A rewind must show the directory as it is now. */
    *first = position && reader->page_bytes ? index_after(&reader->page, position) : SIZE_MAX;
    if (*first == SIZE_MAX) {
        forget_visited(reader);
        return false;
    }
    TAILQ_REMOVE(&reader->meta->pages, reader, link);
    TAILQ_INSERT_TAIL(&reader->meta->pages, reader, link);
    return *first < reader->page.count || reader->page.eof;
}

/* 0, ELOOP or ENOMEM. Each cookie is kept as the byte before it, so that the largest fits too. */
static int visit(struct listing_reader *reader, const struct listing *page, uint64_t cookie)
{
    if (cookie && !spans_at(&reader->visited, cookie - 1)) {
        struct span *span = malloc(sizeof *span);
        if (!span)
            return ENOMEM;
        span->range = (struct range){cookie - 1, cookie};
        spans_insert(&reader->visited, span);
    }
    for (size_t i = 0; i < page->count; i++)
        if (page->entries[i].cookie && spans_at(&reader->visited, page->entries[i].cookie - 1))
            return ELOOP;
    return 0;
}

static bool was_given(const struct listing_reader *reader, const char *name)
{
    uint64_t hash = hash_name(name);
    return bsearch(&hash, reader->skipped, reader->skipped_count, sizeof hash, compare_hashes);
}

/* Returns the page's size in memory. */
static size_t sift(const struct listing_reader *reader, struct listing *page)
{
    /* To the kernel, position 0 is a rewind. A "." that has it shares the position of "..". */
    if (page->count > 1 && !page->entries[0].cookie && strcmp(page->entries[1].name, "..") == 0)
        page->entries[0].cookie = page->entries[1].cookie;
    size_t bytes = sizeof *page;
    size_t kept = 0;
    for (const struct dir_entry *entry = page->entries; entry < page->entries + page->count;
         entry++) {
        bytes += sizeof *entry + strlen(entry->name);
        if (entry->cookie && !(reader->skipped_count && was_given(reader, entry->name)))
            page->entries[kept++] = *entry;
    }
    page->count = kept;
    return bytes;
}

int listing_take(struct listing_reader *reader, struct listing *page, uint64_t *cookie,
                 uint64_t position, nanos fetched)
{
    struct meta *meta = reader->meta;
    int error = visit(reader, page, *cookie);
    if (page->count)
        *cookie = page->entries[page->count - 1].cookie;
    size_t bytes = sift(reader, page);
    drop_page(reader);
    reader->page = *page;
    if (error || (page->count == 0 && !page->eof)) {
        free(page->entries);
        return error ? error : EAGAIN;
    }
    while (meta->page_bytes + bytes > PAGE_BYTES_MAX && !TAILQ_EMPTY(&meta->pages))
        drop_page(TAILQ_FIRST(&meta->pages));
    reader->page.cookie = position;
    reader->page_bytes = bytes;
    reader->fetched = fetched;
    meta->page_bytes += bytes;
    TAILQ_INSERT_TAIL(&meta->pages, reader, link);
    return 0;
}

static bool make_room_for_given(struct listing_reader *reader)
{
    if (reader->given_count < reader->given_capacity)
        return true;
    if (reader->meta->given_capacity - reader->given_capacity > OTHERS_GIVEN_MAX)
        return false;
    size_t capacity = reader->given_capacity + max_u64(reader->given_capacity / 4, 32);
    struct given_entry *given = reallocarray(reader->given, capacity, sizeof *given);
    if (given) {
        reader->given = given;
        reader->meta->given_capacity += capacity - reader->given_capacity;
        reader->given_capacity = capacity;
    }
    return given != NULL;
}

void listing_note_given(struct listing_reader *reader, const struct dir_entry *entry)
{
    if (reader->page.verifier && make_room_for_given(reader))
        reader->given[reader->given_count++] =
            (struct given_entry){entry->cookie, hash_name(entry->name)};
    else
        reader->given_incomplete = true;
}

bool listing_restart(struct listing_reader *reader)
{
    size_t count = reader->given_count;
    if (reader->given_incomplete || count == 0)
        return false;
    uint64_t *skipped = reallocarray(reader->skipped, count, sizeof *skipped);
    if (!skipped)
        return false;
    for (size_t i = 0; i < count; i++)
        skipped[i] = reader->given[i].name_hash;
    qsort(skipped, count, sizeof *skipped, compare_hashes);
    reader->skipped = skipped;
    reader->skipped_count = count;
    forget_visited(reader);
    return true;
}
