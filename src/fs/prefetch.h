/*
 * Fetching ahead of a walk through a tree: rights, listings and small files, as the user who walks.
 *
 * It only fills caches. Whether anybody may be served from them is judged as for all they hold.
 */
#pragma once

#include "meta/walk.h"

/* So many users are followed at once. */
enum { WALKERS = 4 };

struct fs;

struct walker {
    struct walk walk;
    struct fs *fs;
    struct timer idle; /* Armed while it walks. */
    bool looks_up;     /* It finds its names by lookups, and not by listing. */
};

struct prefetcher {
    struct walker walkers[WALKERS];
    uint32_t last_walk;
    unsigned unread; /* Prefetched files in a row that were closed unread. */
    struct timer pump;
    unsigned guesses; /* Those on their way. */
    uint64_t bytes;   /* That they may bring. */
};

/* Starts or ends it all, as the settings and the filesystem's state now say. */
void prefetch_retune(struct fs *fs);
/* Forgets all walks and listings. */
void prefetch_forget(struct fs *fs);

/* The user opens the file to read it. Its first READ follows the open's own call, if there is one.
 */
void prefetch_note_open(struct node *file, const struct cred *cred, bool asks_server);
void prefetch_note_read(struct node *file, bool from_cache);
void prefetch_note_close(const struct node *file);
/* The server is being asked whether the user may open the directory. Its first page follows. */
void prefetch_note_opendir(struct node *dir, const struct cred *cred);
/* The user begins to list the directory. */
void prefetch_note_listing(struct node *dir, const struct cred *cred, bool from_cache);
/* A name in the directory, or the attributes of a child, came from the cache or had to be asked
 * for. A run of misses has it listed. */
void prefetch_note_hit(struct node *dir, const struct cred *cred);
void prefetch_note_miss(struct node *dir, const struct cred *cred);
