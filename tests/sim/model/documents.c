/*
 * Close-to-open and lock consistency. Processes take turns at a document, by a lock on the file or
 * by an agreement that the mounts cannot see. In its turn, each must find the last writer's size
 * and bytes by every way of reading, and an mtime that has been shown until somebody writes.
 */
#include "model.h"

#define SETTLE_POLL (50 * MILLISECOND)

enum { EACH_KIND = 2 };

static struct document {
    char path[PATH_BYTES];
    const struct object *object;
    bool locked; /* Turns go by a lock on the file. */
    struct rwlock turn;

    uint64_t size;
    char *bytes;
    bool durable;      /* A close, an fsync or an unlock has vouched for all of it. */
    nanos shown_mtime; /* 0 for none. */
    bool stored;       /* Through a mapping, which moves the mtime when it is written back. */

    /* A killed call may or may not have changed these bytes, and moved the size this far. */
    struct range unsure;
    struct range unsure_size;
    bool unsettled;
} documents[2 * EACH_KIND];

/* One process's turn. */
struct visit {
    struct document *document;
    struct process *process;
    struct file *file;
    bool writes;
};

void documents_start(struct object *dir)
{
    static char contents[ARRAY_LENGTH(documents)][FILE_BYTES_MAX];
    for (size_t i = 0; i < ARRAY_LENGTH(documents); i++) {
        struct document *document = &documents[i];
        *document = (struct document){.locked = i >= EACH_KIND, .bytes = contents[i]};
        memset(document->bytes, 0, extent);
        sprintf(document->path, "dir/%s%zu", document->locked ? "locked" : "plain", i);
        struct object *object = server_make(dir, strchr(document->path, '/') + 1, S_IFREG);
        /* An open can miss a change within one tick of the server's clock. A lock cannot. */
        object->tick = document->locked ? draw_tick() : 0;
        document->object = object;
    }
}

static struct document *draw_document(bool locked)
{
    return &documents[locked * EACH_KIND + one_in(4)];
}

bool locks_are_in_doubt(void)
{
    return server_forfeited_lock() || mounts[0].lost_lock || mounts[1].lost_lock;
}

static bool is_promised(const struct document *document)
{
    return !halted && (!document->locked || !locks_are_in_doubt());
}

static bool went_well(const struct document *document, int result, const char *call)
{
    return (result != -EIO || is_promised(document)) && succeeded(result, call, document->path);
}

static void expect_number(const struct document *document, const char *what, uint64_t found,
                          uint64_t expected)
{
    if (found != expected && is_promised(document))
        fail_seed("thread %d, %s: %s is %" PRIu64 " for %" PRIu64, current ? current->id : 0,
                  document->path, what, found, expected);
}

static void expect_bytes(const struct document *document, const char *where, uint64_t offset,
                         const char *bytes, uint64_t length)
{
    if (!is_promised(document))
        return;
    totals->checked_bytes += length;
    if (memcmp(bytes, document->bytes + offset, length) == 0)
        return;
    while (*bytes++ == document->bytes[offset])
        offset++;
    fail_seed("thread %d, %s: byte %" PRIu64 " is wrong in %s", current ? current->id : 0,
              document->path, offset, where);
}

static void check_disk(const struct document *document)
{
    const struct image *disk = &document->object->disk;
    expect_number(document, "the size on disk", disk->size, document->size);
    expect_bytes(document, "the server's disk", 0, disk->bytes, document->size);
}

void documents_check_disk(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(documents); i++)
        if (documents[i].durable)
            check_disk(&documents[i]);
}

static void note_durable(struct document *document)
{
    document->durable = true;
    document->stored = false;
    check_disk(document);
}

/* All that a killed writer had written must have arrived. The rest is as the server has it. */
static void settle(struct document *document)
{
    const struct image *disk = &document->object->disk;
    struct range unsure = document->unsure;
    memcpy(document->bytes + unsure.start, disk->bytes + unsure.start, range_length(unsure));
    if (disk->size >= document->unsure_size.start && disk->size <= document->unsure_size.end)
        document->size = disk->size;
    document->unsure = document->unsure_size = (struct range){document->size, document->size};
    document->unsettled = false;
    note_durable(document);
}

static void begin_change(struct document *document, struct range range, uint64_t size)
{
    document->unsure = range;
    document->unsure_size =
        (struct range){min_u64(size, document->size), max_u64(size, document->size)};
    document->durable = false;
    document->shown_mtime = 0;
}

static void end_change(struct document *document, uint64_t size)
{
    document->size = size;
    begin_change(document, (struct range){0, 0}, size);
}

static void begin_truncation(struct document *document, uint64_t size)
{
    begin_change(document, (struct range){min_u64(size, document->size), document->size}, size);
}

static void end_truncation(struct document *document, uint64_t size)
{
    memset(document->bytes + document->unsure.start, 0, range_length(document->unsure));
    end_change(document, size);
    totals->truncates++;
}

static bool is_mappable(const struct file *file)
{
    return file->paged && !(file->flags & O_DIRECT);
}

static bool read_some(const struct visit *visit)
{
    const struct document *document = visit->document;
    char *data = visit->process->buffer;
    uint64_t offset = one_in(2) ? document->size - draw_scaled(document->size) : draw(extent);
    uint64_t length = min_u64(1 + draw_scaled(extent), extent - offset);
    if (one_in(4)) {
        offset = 0;
        length = extent;
    }
    bool mapped = is_mappable(visit->file) && one_in(4);
    int count = (mapped ? sys_load : sys_read)(visit->file, offset, data, length);
    const char *call = mapped ? "a mapping" : "a read";
    if (!went_well(document, count, call))
        return false;
    expect_number(document, mapped ? "the end of a mapping" : "the end of a read",
                  offset + (uint64_t)count,
                  max_u64(offset, min_u64(offset + length, document->size)));
    expect_bytes(document, call, offset, data, (uint64_t)count);
    return true;
}

static bool write_some(const struct visit *visit)
{
    struct document *document = visit->document;
    struct file *file = visit->file;
    char *data = visit->process->buffer;
    bool mapped = is_mappable(file) && (file->flags & O_ACCMODE) == O_RDWR && one_in(6);
    bool appends = file->flags & O_APPEND && !mapped;
    uint64_t limit = mapped ? document->size : extent;
    uint64_t offset = appends ? document->size : draw(min_u64(document->size + page_size, extent));
    if (offset >= limit || (appends && !is_promised(document)))
        return true;
    uint64_t length = min_u64(1 + draw_scaled(extent / 4), limit - offset);
    uint64_t size = max_u64(document->size, offset + length);
    fill(data, length, draw(UINT64_MAX));
    begin_change(document, (struct range){offset, offset + length}, size);
    int count = (mapped ? sys_store : sys_write)(file, offset, data, length);
    if (!went_well(document, count, mapped ? "a store" : "a write"))
        return false;
    expect_number(document, "the count of a store", (uint64_t)count, length);
    if (appends)
        expect_number(document, "the offset after an append", file->position, size);
    memcpy(document->bytes + offset, data, length);
    end_change(document, size);
    document->stored |= mapped;
    if (file->flags & O_DSYNC && !document->stored)
        note_durable(document);
    return true;
}

static bool truncate_some(const struct visit *visit)
{
    uint64_t size = draw_scaled(extent);
    begin_truncation(visit->document, size);
    if (!went_well(visit->document, sys_ftruncate(visit->file, size), "ftruncate"))
        return false;
    end_truncation(visit->document, size);
    return true;
}

static bool look_at(const struct visit *visit)
{
    struct document *document = visit->document;
    struct attr attr;
    int result = one_in(4) ? sys_stat(visit->process->kernel, document->path, &attr)
                           : sys_fstat(visit->file, &attr);
    if (!went_well(document, result, "stat"))
        return false;
    expect_number(document, "the size", attr.size, document->size);
    if (document->shown_mtime)
        expect_number(document, "the mtime", (uint64_t)attr.mtime, (uint64_t)document->shown_mtime);
    if (!document->stored)
        document->shown_mtime = attr.mtime;
    return true;
}

static bool sync_all(const struct visit *visit)
{
    if (!went_well(visit->document, sys_fsync(visit->file), "fsync"))
        return false;
    note_durable(visit->document);
    return true;
}

/* A truncation that a killed process has sent may outlive its lock, so there is none under one. */
static bool act(const struct visit *visit)
{
    uint64_t choice = draw(visit->writes ? 20 : 8);
    if (one_in(4))
        think();
    if (choice < 6)
        return (visit->file->flags & O_ACCMODE) == O_WRONLY || read_some(visit);
    if (choice < 9)
        return look_at(visit);
    if (choice == 9)
        return sync_all(visit);
    if (choice == 10 && !visit->document->locked)
        return truncate_some(visit);
    return write_some(visit);
}

static bool take_turn(const struct visit *visit)
{
    for (uint64_t actions = 1 + draw(5); actions > 0; actions--)
        if (!act(visit))
            return false;
    return true;
}

static int draw_flags(bool writes)
{
    int flags = one_in(8) ? O_DIRECT : 0;
    if (!writes)
        return flags;
    flags |= one_in(3) ? O_WRONLY : O_RDWR;
    flags |= one_in(2) ? O_APPEND : 0;
    return flags | (one_in(16) ? O_DSYNC : 0);
}

/* Another process of the killed writer's mount vouches for what that has left. */
static void settle_for_killed(struct process *process, struct document *document)
{
    struct file *file;
    process->mortal = false;
    thread_renew();
    while (mount_is_truncating(process->mount))
        thread_sleep(SETTLE_POLL);
    if (!succeeded(sys_open(process->kernel, document->path, O_RDONLY, &file), "open",
                   document->path))
        return;
    succeeded(sys_fsync(file), "fsync", document->path);
    succeeded(sys_close(file), "close", document->path);
    settle(document);
}

void use_document_in_turn(struct process *process)
{
    struct document *document = draw_document(false);
    struct visit visit = {document, process, NULL, one_in(2)};
    int flags = draw_flags(visit.writes);
    flags |= visit.writes && one_in(6) ? O_TRUNC : 0;
    flags |= one_in(8) ? O_CREAT : 0;
    rwlock_take(&document->turn, visit.writes);
    if (flags & O_TRUNC)
        begin_truncation(document, 0);
    if (went_well(document, sys_open(process->kernel, document->path, flags, &visit.file),
                  "open")) {
        if (flags & O_TRUNC)
            end_truncation(document, 0);
        take_turn(&visit);
        went_well(document, sys_close(visit.file), "close");
    }
    if (visit.writes && current->killed_at)
        settle_for_killed(process, document);
    else if (visit.writes)
        note_durable(document);
    rwlock_release(&document->turn);
}

/* Nothing is promised of what it sees, but it leaves the kernel pages and a size to go stale. */
static bool glance(struct process *process, const struct document *document, struct file *file)
{
    struct attr attr;
    think();
    if (one_in(4) || (file->flags & O_ACCMODE) == O_WRONLY)
        return went_well(document, sys_fstat(file, &attr), "stat");
    return went_well(document, sys_read(file, draw_scaled(extent / 2), process->buffer, extent / 2),
                     "a read");
}

void watch_document(struct process *process)
{
    const struct document *document = draw_document(one_in(2));
    struct file *file;
    if (!succeeded(sys_open(process->kernel, document->path, O_RDONLY, &file), "open",
                   document->path))
        return;
    for (uint64_t glances = draw(10); glances > 0 && glance(process, document, file);)
        glances--;
    succeeded(sys_close(file), "close", document->path);
}

/* An empty range stands for flock. All others share their first byte. */
static int set_lock(struct file *file, enum fs_lock_type type, struct range range, bool blocking)
{
    return range_empty(range) ? sys_flock(file, type, blocking)
                              : sys_setlk(file, type, range, blocking);
}

/* False if the file is to be closed. */
static bool take_locked_turn(struct visit *visit, struct range range)
{
    struct document *document = visit->document;
    bool blocking = !one_in(4);
    int result = set_lock(visit->file, visit->writes ? FS_EXCLUSIVE : FS_SHARED, range, blocking);
    if (result == -EINTR || (result == -EAGAIN && !blocking))
        return !current->killed_at;
    if (!went_well(document, result, "a lock"))
        return false;
    if (is_promised(document) &&
        (document->turn.writer || (visit->writes && document->turn.readers)))
        fail_seed("thread %d gets a lock on %s that another holds", current->id, document->path);
    rwlock_take(&document->turn, visit->writes);
    totals->locks += is_promised(document);
    if (document->unsettled)
        settle(document);
    bool whole = take_turn(visit);
    document->unsettled = visit->writes; /* Unlocking must deliver all. */
    rwlock_release(&document->turn);
    return whole && !one_in(4) &&
           went_well(document, set_lock(visit->file, FS_UNLOCKED, range, false), "an unlock");
}

void use_document_under_lock(struct process *process)
{
    struct document *document = draw_document(true);
    struct visit visit = {.document = document, .process = process};
    struct range range = {0, one_in(2) ? 0 : one_in(2) ? UINT64_MAX : 1 + draw(extent)};
    bool may_write = !one_in(4);
    if (!succeeded(sys_open(process->kernel, document->path, draw_flags(may_write), &visit.file),
                   "open", document->path))
        return;
    do
        visit.writes = may_write && !one_in(4);
    while ((one_in(2) || glance(process, document, visit.file)) && take_locked_turn(&visit, range));
    went_well(document, sys_close(visit.file), "close");
}
