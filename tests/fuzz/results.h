/* What backend/call.h promises of any version's results. Each check frees what it is given. */
#pragma once

#include <limits.h>

#include "backend/call.h"
#include "fuzz.h"

static inline void fuzz_check_listing(const struct listing *listing)
{
    assert(listing->count || listing->eof);
    for (size_t i = 0; i < listing->count; i++) {
        const struct dir_entry *entry = &listing->entries[i];
        assert(*entry->name && strlen(entry->name) <= NAME_MAX && !strchr(entry->name, '/'));
        assert(entry->cookie || (i == 0 && strcmp(entry->name, ".") == 0));
        assert(!entry->described || (entry->handle.length && entry->attr.mode & S_IFMT));
    }
    free(listing->entries);
}

static inline void fuzz_check_link_text(char *text)
{
    assert(*text && strlen(text) < PATH_MAX);
    free(text);
}
