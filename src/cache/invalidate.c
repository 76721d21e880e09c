/* Drops what is out of date. */
#include "cache/internal.h"

void file_drop_clean(struct cached_file *file, struct range range)
{
    uint64_t offset = range.start;
    EXTENTS_IN(extent, file, range) {
        if (extent_unsettled(extent))
            continue;
        if (extent->span.range.start < offset)
            extent_resize(extent, offset);
        else
            extent_remove(extent);
    }
    readers_rewind(file, offset);
}

void file_invalidate(struct cached_file *file)
{
    file->store.in_doubt = false;
    file_drop_clean(file, WHOLE_FILE);
}

bool file_take_doubt(struct cached_file *file)
{
    bool in_doubt = file->store.in_doubt || file->attrs->changing > 0;
    file->store.in_doubt = false;
    return in_doubt;
}

void file_note_author(struct cached_file *file, enum authorship author)
{
    if (author == UNPROVEN)
        file->store.in_doubt = true;
    if (author == FOREIGN) {
        file_invalidate(file);
        file->cache->events->outdated(file->owner);
    }
}

/* Unsettled data stays: it was written after the flush, so it comes after the truncation too. */
void file_truncated(struct cached_file *file, uint64_t size)
{
    file->attrs->server.size = size;
    file_drop_clean(file, (struct range){size, UINT64_MAX});
}
