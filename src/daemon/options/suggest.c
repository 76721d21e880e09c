#include "daemon/options/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Letters inserted, dropped, replaced, or swapped with a neighbour. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[SUGGESTION_MAX + 1][SUGGESTION_MAX + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            uint64_t least = min_u64(min_u64(cost[i - 1][j], cost[i][j - 1]) + 1,
                                     cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                least = min_u64(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (size_t)least;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *word, size_t length)
{
    size_t typed_length = strlen(suggestion->typed);
    if (typed_length > SUGGESTION_MAX || length > SUGGESTION_MAX)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_length, word, length);
    /* With more than a third of it changed, it is another word. */
    if (distance > max_u64(typed_length, length) / 3)
        return;
    if (!suggestion->best[0] || distance < suggestion->distance) {
        snprintf(suggestion->best, sizeof suggestion->best, "%.*s", (int)length, word);
        suggestion->distance = distance;
    }
}
