/* The server's objects, their attributes and their data. */
#include "server.h"

#define CLOCK_SKEW (1000 * SECOND)

enum { OBJECTS = 128, SECTOR = 512 };

static struct object objects[OBJECTS];
static char contents[OBJECTS][2][FILE_BYTES_MAX];
static uint64_t last_fileid;
static uint64_t verifier;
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

void files_start(void)
{
    for (struct object *object = objects; object < objects + OBJECTS; object++)
        object->attr.nlink = 0;
    last_fileid = 0;
    verifier = 1;
    caprice = one_in(2) ? 8 : 1000;
}

bool server_is_capricious(void)
{
    return one_in(caprice);
}

nanos draw_tick(void)
{
    return one_in(2) ? 1 : one_in(2) ? 4 * MILLISECOND : SECOND;
}

void object_touch(struct object *object, bool modified)
{
    struct attr *attr = &object->attr;
    nanos now = timers.fake_now + CLOCK_SKEW;
    nanos time = object->tick ? now / object->tick * object->tick : max_i64(now, attr->ctime + 1);
    attr->change = attr->ctime = time;
    if (modified)
        attr->mtime = time;
}

struct object *object_create(mode_t type, uint32_t uid)
{
    size_t index = 0;
    while (objects[index].attr.nlink)
        if (++index == OBJECTS)
            fail_seed("the server has too many objects");
    struct object *object = &objects[index];
    resize(&object->memory, 0);
    resize(&object->disk, 0);
    *object = (struct object){
        .attr = {.mode = type | ACCESSPERMS, .nlink = 1, .uid = uid, .fileid = ++last_fileid},
        .memory.bytes = contents[index][0],
        .disk.bytes = contents[index][1],
    };
    TAILQ_INIT(&object->locks);
    object_touch(object, true);
    object->attr.atime = object->attr.mtime;
    return object;
}

struct handle object_handle(const struct object *object)
{
    uint64_t fileid = object->attr.fileid;
    return (struct handle){3,
                           {(uint8_t)fileid, (uint8_t)(fileid >> 8), (uint8_t)(object - objects)}};
}

struct object *object_by_handle(const struct handle *handle)
{
    struct object *object = &objects[handle->bytes[2]];
    uint64_t fileid = handle->bytes[0] | (uint64_t)handle->bytes[1] << 8;
    return object->attr.nlink && object->attr.fileid == fileid ? object : NULL;
}

struct object *object_next(struct object *object)
{
    for (object = object ? object + 1 : objects; object < objects + OBJECTS; object++)
        if (object->attr.nlink)
            return object;
    return NULL;
}

struct object *object_by_number(uint64_t fileid)
{
    struct object *object = NULL;
    while ((object = object_next(object)) && object->attr.fileid != fileid)
        continue;
    return object;
}

static uint32_t perhaps_fewer(uint64_t count)
{
    return (uint32_t)(count && server_is_capricious() ? 1 + draw(count) : count);
}

static void read_file(const struct image *image, struct io *io, char *data)
{
    uint64_t offset = min_u64(io->offset, image->size);
    io->count = perhaps_fewer(min_u64(io->length, image->size - offset));
    io->eof = offset + io->count == image->size && (io->count == 0 || !server_is_capricious());
    memcpy(data, image->bytes + offset, io->count);
}

static void store(struct image *image, uint64_t offset, const char *data, uint64_t length)
{
    memcpy(image->bytes + offset, data, length);
    image->size = max_u64(image->size, offset + length);
}

void object_preset(struct object *file, const char *data, uint64_t length)
{
    store(&file->memory, 0, data, length);
    store(&file->disk, 0, data, length);
    file->attr.size = length;
}

static int write_file(struct object *file, struct io *io, const char *data)
{
    if (file->refusal_odds && one_in(file->refusal_odds)) {
        totals->refused_writes++;
        return ENOSPC;
    }
    if (io->offset + io->length > FILE_BYTES_MAX)
        return EFBIG;
    io->count = perhaps_fewer(io->length);
    io->committed = server_is_capricious() ? WRITE_FILE_SYNC : io->stable;
    io->verifier = verifier;
    store(&file->memory, io->offset, data, io->count);
    if (io->committed != WRITE_UNSTABLE)
        store(&file->disk, io->offset, data, io->count);
    object_touch(file, true);
    return 0;
}

static void set_attributes(struct object *object, const struct new_attr *set)
{
    if (set->fields & SET_SIZE) {
        resize(&object->memory, set->size);
        resize(&object->disk, set->size);
    }
    object->create_verifier = 0;
    object_touch(object, set->fields & (SET_SIZE | SET_MTIME_NOW));
    if (set->fields & SET_MTIME)
        object->attr.mtime = set->mtime;
}

int files_execute(struct server_call *sent, struct object *object, char *data)
{
    struct call *call = &sent->call;
    int outcome = 0;
    if (sent->proc == PROC_READ) {
        read_file(&object->memory, &call->io, data);
    } else if (sent->proc == PROC_WRITE) {
        outcome = write_file(object, &call->io, data);
    } else if (sent->proc == PROC_COMMIT) {
        copy_image(&object->disk, &object->memory);
        call->io.verifier = verifier;
    } else if (sent->proc == PROC_SETATTR) {
        set_attributes(object, &call->set);
    } else if (sent->proc == PROC_ACCESS) {
        call->rights = 2 * RIGHT_EXECUTE - 1;
    }
    object->attr.size = object->memory.size;
    return outcome;
}

void files_crash(void)
{
    for (struct object *file = NULL; (file = object_next(file));) {
        struct image *memory = &file->memory;
        bool keeps_some = one_in(2);
        for (uint64_t at = 0; keeps_some && at < memory->size; at += SECTOR)
            if (one_in(2))
                store(&file->disk, at, memory->bytes + at, min_u64(SECTOR, memory->size - at));
        copy_image(memory, &file->disk);
        file->attr.size = memory->size;
    }
    verifier++;
}
