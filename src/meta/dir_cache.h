/*
 * What is known of a directory as a whole: its listing, and which names it lacks. Both are one
 * user's, as a server may show each user other names.
 *
 *   knowledge       outlasts our own changes   ends with
 *   the listing     no                         another client's change, acdirmax, or want of room
 *   what it lacks   yes                        the same
 *
 * A record holds its directory and the nodes in its listing. So whatever here is not `const` may
 * free nodes that nobody else holds.
 */
#pragma once

#include "base/waiter.h"
#include "meta/name_set.h"
#include "meta/node.h"

struct listed_entry {
    struct node *node; /* Held. Null if the server did not describe it. */
    char *name;
    uint64_t fileid;
    uint64_t cookie;
    uint32_t walk; /* The last that came by it or fetched it. See meta/walk.h. */
    bool visited;  /* By that walk. */
};

struct kept_listing {
    struct listed_entry *entries;
    size_t count;
    size_t capacity;
    size_t bytes;
    unsigned pages; /* The server's replies that made it; 0 if there is no listing. */
    uint64_t verifier;
    nanos fetched; /* When the first page's call was submitted. */
    bool complete;
    bool settled; /* Any later change to the directory shows in its attributes. */
};

/* The requests for a directory's children that had to go to the server. For fs/prefetch.c. */
struct miss_run {
    nanos latest;
    unsigned length;
    unsigned hits;     /* Since a listing was fetched on a guess. */
    unsigned failures; /* Such listings in a row that did not pay. */
};

struct dir_cache {
    struct node *dir;
    TAILQ_ENTRY(dir_cache) link;
    struct timer expiry;
    size_t charged;

    uint64_t generation; /* The directory's, for which the next five hold. */
    struct cred cred;
    struct kept_listing listing;
    struct name_set names;
    bool names_complete;
    bool doubted; /* Another client's change may hide behind ours, so its names end with this. */

    struct miss_run run;
    bool fetching; /* A page is on its way on a guess. */
    struct waiter_queue awaiting_page;
    bool guessed; /* Nobody has yet used the listing that came so. */
};

/* The directory's record, made if need be. Null if none is to be kept. */
struct dir_cache *dir_cache_obtain(struct node *dir);
void dir_caches_clear(struct meta *meta);
void dir_cache_drop(struct node *dir);

/* The listing, whole or not, if it is that user's and no change has been seen since. Else null. */
struct kept_listing *dir_cache_listing(const struct node *dir, const struct cred *cred);
/* The same, even if it is out of date. Only to guess by. */
struct kept_listing *dir_cache_last_listing(const struct node *dir, const struct cred *cred);
/* Whether the name is known not to exist. How far the directory can be trusted is the caller's
 * concern. */
bool dir_cache_lacks(const struct node *dir, const struct cred *cred, const char *name);

/* The node of a described entry, with a hold, or null. */
typedef struct node *entry_node(struct meta *meta, const struct dir_entry *entry, nanos submitted);
/* One that leaves the attributes of a known node alone. */
entry_node listed_node;
/* Keeps the page that a READDIR has brought for `cookie`, if it starts a listing or continues it.
 * The directory must have taken the reply's attributes in. False if it is not kept. */
bool dir_cache_take_page(struct node *dir, const struct call *call, uint64_t cookie,
                         entry_node *node_of);
/* The part of a complete listing after `cookie`, as the server would give it. False if the cookie
 * is not there, or memory ran out. */
bool kept_listing_page(const struct kept_listing *listing, uint64_t cookie, struct listing *page);

/* The user has just made it. False if that is not kept. */
bool dir_cache_note_empty(struct node *dir, const struct cred *cred);
/* At the end of each call of ours that may have made or found the name. */
void dir_cache_note_name(struct node *dir, const char *name);
/* We have changed it, and it looks as if nobody else had, but the server does not vouch for that.
 * What is known of its names may then stay for acdirmin. False if it must go now. */
bool dir_cache_doubt(struct node *dir);
