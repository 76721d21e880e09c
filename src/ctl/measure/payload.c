#include "ctl/measure/payload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/random.h"
#include "ctl/util/alloc.h"

/* Longer than the window of any filesystem's or link's compression. */
#define POOL_MIN (4 * MIB)

enum { PAGE = 4096 };

void payload_reserve(struct payload *payload, size_t block_size)
{
    size_t size = (size_t)max_u64(POOL_MIN, block_size + PAGE) / PAGE * PAGE;
    if (size <= payload->size)
        return;
    payload_free(payload);
    payload->memory = allocate(size + PAGE);
    payload->pool = payload->memory + (PAGE - (uintptr_t)payload->memory % PAGE);
    payload->size = size;
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        uint64_t value = random_u64();
        memcpy(payload->pool + i, &value, sizeof value);
    }
}

void payload_free(struct payload *payload)
{
    free(payload->memory);
    *payload = (struct payload){0};
}

/*
 * New random bytes would cost more than writing them. So the pool is used again and again, with a
 * fresh stamp in each page against deduplication. Blocks of whole pages stay aligned, or the kernel
 * would cut the largest in two.
 */
const void *payload_next(struct payload *payload, size_t length)
{
    if (length % PAGE == 0)
        payload->cursor = (payload->cursor + PAGE - 1) / PAGE * PAGE;
    if (payload->cursor + length > payload->size)
        payload->cursor = 0;
    unsigned char *block = payload->pool + payload->cursor;
    for (size_t i = 0; i < length; i += PAGE) {
        uint64_t stamp = random_u64();
        memcpy(block + i, &stamp, (size_t)min_u64(sizeof stamp, length - i));
    }
    payload->cursor += length;
    return block;
}

static bool advance(ssize_t result, size_t *done)
{
    if (result == 0)
        errno = ENODATA;
    if (result > 0)
        *done += (size_t)result;
    return result > 0 || errno == EINTR;
}

bool write_fully(int fd, const void *data, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;)
        if (!advance(pwrite(fd, (const char *)data + done, length - done, (off_t)(offset + done)),
                     &done))
            return false;
    return true;
}

bool read_fully(int fd, void *data, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;)
        if (!advance(pread(fd, (char *)data + done, length - done, (off_t)(offset + done)), &done))
            return false;
    return true;
}
