/* A server that keeps NFSv3's promises and no more. */
#include <sys/stat.h>

#include "../sim.h"

enum { SECTOR = 512 };

static struct stored {
    struct image memory;
    struct image disk;
    nanos ctime;
} files[FILES];

static uint64_t verifier;
static nanos tick;       /* Of its file times. */
static uint64_t caprice; /* One reply in this many is short, or lacks attributes. */

static void resize(struct image *image, uint64_t size)
{
    if (size < image->size)
        memset(image->bytes + size, 0, image->size - size);
    image->size = size;
}

static void copy_image(struct image *to, const struct image *from)
{
    resize(to, from->size);
    memcpy(to->bytes, from->bytes, from->size);
}

void server_start(void)
{
    for (struct stored *file = files; file < files + FILES; file++) {
        resize(&file->memory, 0);
        resize(&file->disk, 0);
        file->ctime = 0;
    }
    verifier = 1;
    tick = one_in(2) ? 1 : one_in(2) ? 4 * MILLISECOND : SECOND;
    caprice = one_in(2) ? 8 : 1000;
}

struct attr server_attr(size_t file)
{
    nanos time = files[file].ctime;
    return (struct attr){.mode = S_IFREG,
                         .size = files[file].memory.size,
                         .mtime = time,
                         .ctime = time,
                         .change = time};
}

const struct image *server_disk(size_t file)
{
    return &files[file].disk;
}

static uint32_t perhaps_fewer(uint64_t count)
{
    return (uint32_t)(count && one_in(caprice) ? 1 + draw(count) : count);
}

static void read_file(const struct image *image, struct io *io)
{
    uint64_t offset = min_u64(io->offset, image->size);
    io->count = perhaps_fewer(min_u64(io->length, image->size - offset));
    io->eof = offset + io->count == image->size && (io->count == 0 || !one_in(caprice));
    memcpy(io->data, image->bytes + offset, io->count);
}

static void store(struct image *image, const struct io *io)
{
    memcpy(image->bytes + io->offset, io->data, io->count);
    image->size = max_u64(image->size, io->offset + io->count);
}

static void write_file(struct stored *file, struct io *io)
{
    io->count = perhaps_fewer(io->length);
    io->committed = one_in(caprice) ? WRITE_FILE_SYNC : io->stable;
    io->verifier = verifier;
    store(&file->memory, io);
    if (io->committed != WRITE_UNSTABLE)
        store(&file->disk, io);
}

int server_execute(struct call *call)
{
    size_t index = call->handle->bytes[0];
    struct stored *file = &files[index];
    bool changes = call->op == OP_WRITE || call->op == OP_SETATTR;
    call->object.has_before = changes && !one_in(caprice);
    call->object.change_before = file->ctime;
    if (changes)
        file->ctime = timers.fake_now / tick * tick;

    if (call->op == OP_READ) {
        read_file(&file->memory, &call->io);
    } else if (call->op == OP_WRITE) {
        write_file(file, &call->io);
    } else if (call->op == OP_COMMIT) {
        copy_image(&file->disk, &file->memory);
        call->io.verifier = verifier;
    } else if (call->op == OP_SETATTR) {
        resize(&file->memory, call->set.size);
        resize(&file->disk, call->set.size);
    }
    call->object.has_after = call->op == OP_GETATTR || !one_in(caprice);
    call->object.after = server_attr(index);
    return 0;
}

void server_crash(void)
{
    for (struct stored *file = files; file < files + FILES; file++) {
        uint64_t odds = one_in(2) ? 2 : UINT64_MAX;
        for (uint64_t start = 0; start < file->memory.size; start += SECTOR) {
            struct io sector = {.offset = start,
                                .count = (uint32_t)min_u64(SECTOR, file->memory.size - start),
                                .data = file->memory.bytes + start};
            if (one_in(odds))
                store(&file->disk, &sector);
        }
        copy_image(&file->memory, &file->disk);
    }
    verifier++;
}
