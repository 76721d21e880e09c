/* Finds the word that a misspelt one was meant to be. */
#pragma once

#include "base/util.h"

enum { SUGGESTION_MAX = 31 };

/* Set `typed` and zero the rest. */
struct suggestion {
    const char *typed;
    char best[SUGGESTION_MAX + 1]; /* Empty while no word is close enough. */
    size_t distance;
};

/* Considers the first `length` bytes of `word`. Of equally close words, the first stays. */
void suggestion_offer(struct suggestion *suggestion, const char *word, size_t length);
