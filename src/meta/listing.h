/*
 * The way of one open directory through the server's listing. It keeps one reply's entries, and
 * positions are the server's cookies.
 *
 * A server may refuse a cookie once the directory has changed. The listing then starts again and
 * leaves out the names that it has given, so that none is missed or given twice.
 */
#pragma once

#include "meta/node.h"

/* Zero it, and set `meta`. */
struct listing_reader {
    struct meta *meta;
    struct listing page; /* Its cookie is the position that it follows. */
    size_t page_bytes;   /* 0 while there is no page. */
    nanos fetched;       /* When the page's call was submitted. */
    TAILQ_ENTRY(listing_reader) link;

    /* The cookies that pages have started from since the last seek. A server that hands one out
     * again would keep the listing going for ever. */
    struct spans visited;

    /* Kept only where the server has verifiers, as no other refuses a cookie. */
    struct given_entry *given; /* In the order of giving. */
    size_t given_count;
    size_t given_capacity;
    bool given_incomplete;
    uint64_t *skipped; /* The sorted hashes of the names given before the last new start. */
    size_t skipped_count;
};

void listing_close(struct listing_reader *reader);

/* Goes to `position`. False if a page must be fetched; else `*first` indexes what follows. */
bool listing_seek(struct listing_reader *reader, uint64_t position, size_t *first);
/* Takes over the entries that the server gave for `cookie`, as those after `position`. 0, ENOMEM,
 * ELOOP, or EAGAIN if all were given before: `*cookie` is then the one to go on from. */
int listing_take(struct listing_reader *reader, struct listing *page, uint64_t *cookie,
                 uint64_t position, nanos fetched);
void listing_note_given(struct listing_reader *reader, const struct dir_entry *entry);
/* Prepares for fetching from cookie 0 again. False if it is not known what was given. */
bool listing_restart(struct listing_reader *reader);
