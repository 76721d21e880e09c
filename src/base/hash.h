/* uthash, set up so that a table that cannot grow leaves its new item out, with a null `hh.tbl`. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
