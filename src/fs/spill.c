#include "fs/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

static bool store(struct spill *spill, const char *data, size_t length)
{
    if (spill->count == 0) {
        char path[] = "/var/tmp/nfschunkfs.XXXXXX"; /* Not /tmp, which is often in memory. */
        spill->fd = mkostemp(path, O_CLOEXEC);
        if (spill->fd >= 0)
            unlink(path);
        spill->end = 0;
    }
    bool stored = pwrite(spill->fd, data, length, (off_t)spill->end) == (ssize_t)length;
    if (!stored && spill->count == 0 && spill->fd >= 0)
        close(spill->fd);
    return stored;
}

bool spill_put(struct spill *spill, struct spilled *spilled, const char *data, size_t length)
{
    *spilled = (struct spilled){.length = length};
    if (store(spill, data, length)) {
        spilled->offset = spill->end;
        spill->end += length;
        spill->count++;
        return true;
    }
    if (!spill->warned)
        log_warning(
            "cannot keep waiting writes in /var/tmp, so they take memory beyond cache_size");
    spill->warned = true;
    spilled->memory = malloc(length);
    return spilled->memory && memcpy(spilled->memory, data, length);
}

char *spill_take(struct spill *spill, struct spilled *spilled)
{
    if (spilled->memory)
        return spilled->memory;
    char *data = malloc(spilled->length);
    int error = data ? 0 : ENOMEM;
    if (data &&
        pread(spill->fd, data, spilled->length, (off_t)spilled->offset) != (ssize_t)spilled->length)
        error = EIO;
    spill_discard(spill, spilled);
    if (!error)
        return data;
    free(data);
    errno = error;
    return NULL;
}

void spill_discard(struct spill *spill, struct spilled *spilled)
{
    if (spilled->memory)
        free(spilled->memory);
    else if (--spill->count == 0)
        close(spill->fd);
    else
        fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)spilled->offset,
                  (off_t)spilled->length);
}
