/* Reading a small file whole, before anybody asks for it. */
#pragma once

#include "cache/cache.h"

/* Whether the settings allow it, and nothing that somebody waits for needs the room. */
bool cache_may_prefetch(const struct cache *cache);
/* Whether nothing of it is cached or on its way. */
bool file_is_empty(const struct cached_file *file);
/* Sends the READs for an empty file as far as depth and memory allow, and gives their bytes. */
uint64_t file_prefetch(struct cached_file *file, struct open_state *state);
