#include "chunk/read_cut.h"

static uint64_t block_start(const struct read_grid *grid, uint64_t offset)
{
    uint64_t into_block = (offset + grid->rsize - grid->anchor % grid->rsize) % grid->rsize;
    return offset - min_u64(into_block, offset);
}

struct cut cut_read(const struct read_grid *grid, struct range hole, struct range wanted)
{
    uint64_t start = wanted.start;
    if (!grid->unclustered)
        start = max_u64(block_start(grid, start), hole.start);

    const struct {
        uint64_t end;
        enum short_reason reason;
    } limits[] = {
        {grid->file_size, SHORT_EOF},
        {grid->unclustered ? wanted.end : UINT64_MAX, grid->unclustered},
        {hole.end, SHORT_GAP},
    };
    struct cut cut = {{start, start + grid->rsize}, SHORT_NONE};
    for (size_t i = 0; i < ARRAY_LENGTH(limits); i++)
        if (limits[i].end < cut.range.end)
            cut = (struct cut){{start, limits[i].end}, limits[i].reason};
    return cut;
}
