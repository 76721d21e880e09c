/* Data to write, which neither compresses nor repeats, and whole reads and writes. */
#pragma once

#include "base/units.h"

#define BLOCK_SIZE_MAX (64 * MIB)

struct payload {
    unsigned char *memory;
    unsigned char *pool; /* Within `memory`, on a page boundary. */
    size_t size;
    size_t cursor;
};

/* All zero is empty. Makes room for blocks of that size. */
void payload_reserve(struct payload *payload, size_t block_size);
void payload_free(struct payload *payload);
/* Fresh data, valid until the next call. */
const void *payload_next(struct payload *payload, size_t length);

/* These set errno when they fail. An early end of file is ENODATA. */
bool write_fully(int fd, const void *data, size_t length, uint64_t offset);
bool read_fully(int fd, void *data, size_t length, uint64_t offset);
