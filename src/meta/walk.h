/*
 * Follows one user through the kept listings, and names what is likely to be wanted next. It makes
 * no call and reads no clock.
 *
 * Guesses are paid for by visits. A visit earns one guess of its kind and, for a small file, its
 * bytes; one that was guessed earns them twice. So the lead doubles while the guesses are right,
 * and those that are wrong never come to more than what was really opened.
 */
#pragma once

#include "meta/dir_cache.h"

/* No larger file is fetched on a guess. */
#define SMALL_FILE (128 * KIB)

struct walk {
    struct cred cred;
    uint32_t id;     /* Not 0, and not that of a recent walk. */
    struct node *at; /* Held. What it last visited, or null. */
    bool unordered;  /* It has gone backwards in a listing. */
    int file_credit;
    int dir_credit;
    uint64_t byte_credit;
};

void walk_begin(struct walk *walk, const struct cred *cred, uint32_t id);
void walk_end(struct walk *walk);
/* Whether a visit to the node would mean anything: it is in one of that user's listings. */
bool walk_can_follow(const struct node *node, const struct cred *cred);
/* The user opens a file, or enters a directory. At most `most_bytes` are ever guessed ahead. */
void walk_visit(struct walk *walk, struct node *node, uint64_t most_bytes);

/* Whether there is anything to fetch for a directory or a small file. */
typedef bool walk_filter(const struct walk *walk, const struct node *node);
/* The nearest such node that it can pay for, and now has. Null if there is none. */
struct node *walk_next(struct walk *walk, walk_filter *wanted);
