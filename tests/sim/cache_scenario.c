/* Applications that use the cache as the filesystem does, and the model that they are held to. */
#include <inttypes.h>
#include <stdlib.h>

#include "sim.h"

/* One file. A writer, a reader and a caller of fsync work on it at once. */
struct open_file {
    size_t index;
    struct attr_cache attrs;
    struct cached_file *file;
    struct reader *reader;

    struct image model;
    uint32_t changed_by[FILE_BYTES_MAX]; /* The step that last set each byte. */
    uint32_t resized_by;
    uint32_t acknowledged; /* An fsync has vouched for all steps up to this. */

    struct timer writer;
    struct waiter writer_wait;
    uint64_t write_position;
    struct call truncate;

    struct range read_range;
    uint32_t read_since;
    bool reading;

    struct waiter sync_wait;
    uint32_t sync_since;
    bool syncing;

    bool closed;
    struct handle handle;
};

static struct open_state users[] = {{.cred.uid = 1, .references = 1},
                                    {.cred.uid = 2, .references = 1}};
static struct open_file files[FILES];
static struct backend *backend;
static struct tuning tuning;
static struct cache *cache;
static uint64_t extent; /* How large this seed's files grow. */
static uint32_t step;
static unsigned operations_left;

static void compare(const struct open_file *open, const char *where, uint64_t offset,
                    const char *bytes, uint64_t length, uint32_t up_to_step)
{
    totals->checked_bytes += length;
    if (memcmp(bytes, open->model.bytes + offset, length) == 0)
        return;
    for (uint64_t at = offset; at < offset + length; at++)
        if (bytes[at - offset] != open->model.bytes[at] && open->changed_by[at] <= up_to_step)
            fail_seed("file %zu, byte %" PRIu64 " of step %" PRIu32 ": %s has %d for %d",
                      open->index, at, open->changed_by[at], where, bytes[at - offset],
                      open->model.bytes[at]);
}

static void check_disk(const struct open_file *open)
{
    const struct image *disk = server_disk(open->index);
    compare(open, "the disk", 0, disk->bytes, open->model.size, open->acknowledged);
    if (open->resized_by <= open->acknowledged && disk->size != open->model.size)
        fail_seed("file %zu: the disk has %" PRIu64 " bytes for %" PRIu64, open->index, disk->size,
                  open->model.size);
}

void app_check_acknowledged(void)
{
    for (size_t i = 0; i < FILES; i++)
        check_disk(&files[i]);
}

static void mark(struct open_file *open, struct range range, uint32_t by)
{
    for (uint64_t at = range.start; at < range.end; at++)
        open->changed_by[at] = by;
}

static void think(struct open_file *open)
{
    arm_after(&open->writer, one_in(3) ? (nanos)draw_scaled(200000) * MICROSECOND : 0);
}

static void writer_released(struct waiter *waiter)
{
    think(CONTAINER_OF(waiter, struct open_file, writer_wait));
}

static void write_some(struct open_file *open)
{
    uint64_t offset = open->write_position;
    if (offset >= extent || one_in(3))
        offset = one_in(2) ? draw(extent) : offset - min_u64(offset, 1 + draw_scaled(8192));
    uint64_t length = min_u64(1 + draw_scaled(extent / 2), extent - offset);
    char *bytes = open->model.bytes + offset;
    uint64_t noise = draw(UINT64_MAX);
    for (uint64_t i = 0; i < length; i++)
        bytes[i] = (char)((noise + i) * (noise | 1) >> 24);
    mark(open, (struct range){offset, offset + length}, step);
    open->write_position = offset + length;
    if (offset + length > open->model.size) {
        open->model.size = offset + length;
        open->resized_by = step;
    }
    struct open_state *writer = &users[one_in(10)];
    int error = file_write(open->file, writer, offset, bytes, length);
    if (error)
        fail_seed("write: %s", strerror(error));
    open->writer_wait.done = writer_released;
    if (file_congested(open->file))
        file_throttle(open->file, &open->writer_wait);
    else
        think(open);
}

/* What the truncation touches is unknown until it is answered. */
static void mark_truncation(struct open_file *open, uint32_t by)
{
    mark(open, (struct range){open->truncate.set.size, open->model.size}, by);
    open->resized_by = by;
}

static void truncated(struct call *call)
{
    struct open_file *open = call->context;
    uint64_t size = call->set.size;
    if (call->error)
        fail_seed("truncate: %s", strerror(call->error));
    if (attrs_end_change(&open->attrs, &call->object, call->submitted, timers.fake_now) == FOREIGN)
        file_invalidate(open->file);
    file_truncated(open->file, size);
    file_resume(open->file);
    mark_truncation(open, ++step);
    if (size < open->model.size)
        memset(open->model.bytes + size, 0, open->model.size - size);
    open->model.size = size;
    open->acknowledged = step;
    check_disk(open);
    totals->truncates++;
    think(open);
}

static void flushed_for_truncation(struct waiter *waiter)
{
    struct open_file *open = CONTAINER_OF(waiter, struct open_file, writer_wait);
    open->truncate = (struct call){
        .op = OP_SETATTR,
        .cred = &users->cred,
        .handle = &open->handle,
        .set = {.fields = SET_SIZE, .size = one_in(4) ? 0 : draw(extent)},
        .done = truncated,
        .context = open,
        .submitted = timers.fake_now,
    };
    mark_truncation(open, UINT32_MAX);
    file_pause(open->file);
    attrs_begin_change(&open->attrs);
    backend->submit(backend, &open->truncate);
}

static void read_arrived(void *context, int error, const struct iovec *pieces, size_t count)
{
    struct open_file *open = context;
    uint64_t offset = open->read_range.start;
    if (error)
        fail_seed("read: %s", strerror(error));
    for (size_t i = 0; i < count; offset += pieces[i++].iov_len)
        compare(open, "a read", offset, pieces[i].iov_base, pieces[i].iov_len, open->read_since);
    uint64_t end = max_u64(open->read_range.start, min_u64(open->read_range.end, open->model.size));
    if (open->resized_by <= open->read_since && offset != end)
        fail_seed("file %zu: a read ends at %" PRIu64 " for %" PRIu64, open->index, offset, end);
    open->reading = false;
}

static void start_read(struct open_file *open)
{
    uint64_t offset = open->read_range.end;
    if (offset >= open->model.size || one_in(4))
        offset = one_in(3) ? 0 : draw(extent);
    open->read_range = (struct range){offset, min_u64(offset + 1 + draw_scaled(extent), extent)};
    open->read_since = step;
    open->reading = true;
    reader_read(open->reader, open->read_range, read_arrived, open);
}

static void synced(struct waiter *waiter)
{
    struct open_file *open = CONTAINER_OF(waiter, struct open_file, sync_wait);
    open->acknowledged = (uint32_t)max_u64(open->acknowledged, open->sync_since);
    open->syncing = false;
    check_disk(open);
}

static void start_fsync(struct open_file *open)
{
    open->sync_since = step;
    open->syncing = true;
    open->sync_wait.done = synced;
    file_flush(open->file, &open->sync_wait);
}

static void retune(struct tunables *values)
{
    static const uint64_t sizes[] = {512, 1234, 4096, 8192, 49152, MIB};
    size_t smallest = extent > 64 * KIB ? 2 : 0; /* Keeps the number of RPCs in bounds. */
    values->rsize = sizes[smallest + draw(ARRAY_LENGTH(sizes) - smallest)];
    values->wsize = sizes[smallest + draw(ARRAY_LENGTH(sizes) - smallest)];
    values->readahead = one_in(2) ? AUTO : draw_scaled(extent);
    values->rcluster = (enum auto_switch)draw(3);
    values->wcluster = one_in(2) ? WCLUSTER_ON : (enum wcluster)draw(3);
    values->rdepth = one_in(2) ? AUTO : 1 + draw_scaled(64);
    values->wdepth = one_in(2) ? AUTO : 1 + draw_scaled(64);
    values->stable = one_in(4) ? (enum stable)draw(3) : STABLE_OFF;
    values->cache_size = one_in(4) ? 256 * MIB : MIB;
    values->dirty_age = (nanos)draw_scaled(5000) * MILLISECOND;
}

static void retune_live(void)
{
    struct tunables values = tuning.values;
    struct error error;
    retune(&values);
    if (!tuning_apply(&tuning, &values, &error))
        fail_seed("%s", error.text);
    totals->retunes++;
}

/* All but writing and truncating goes on in the background. */
static void start_background(struct open_file *open, uint64_t choice)
{
    if (choice < 30 && !open->reading)
        start_read(open);
    else if (choice >= 30 && choice < 37 && !open->syncing)
        start_fsync(open);
    else if (choice >= 37 && choice < 40)
        retune_live();
    else if (choice == 40)
        cache_drop_clean(cache);
    else if (choice == 41)
        file_invalidate(open->file);
    think(open);
}

static void wind_down(struct open_file *open)
{
    open->closed = !open->syncing;
    if (open->closed)
        start_fsync(open);
    else
        arm_after(&open->writer, 10 * MILLISECOND);
}

static void operate(struct timer *timer)
{
    struct open_file *open = CONTAINER_OF(timer, struct open_file, writer);
    if (file_attr(open->file).size != open->model.size)
        fail_seed("file %zu has size %" PRIu64 " for %" PRIu64, open->index,
                  file_attr(open->file).size, open->model.size);
    if (operations_left == 0) {
        wind_down(open);
        return;
    }
    operations_left--;
    totals->operations++;
    step++;
    uint64_t choice = draw(100);
    if (choice < 42) {
        start_background(open, choice);
    } else if (choice < 45) {
        open->writer_wait.done = flushed_for_truncation;
        file_flush(open->file, &open->writer_wait);
    } else {
        write_some(open);
    }
}

static void ignore_outdated(void *owner)
{
    (void)owner;
}

static void ignore_idle(void *owner, bool empty)
{
    (void)owner;
    (void)empty;
}

static void lost(void *owner, struct range range, int error)
{
    fail_seed("file %zu lost %" PRIu64 " bytes: %s", ((struct open_file *)owner)->index,
              range_length(range), strerror(error));
}

static void open_file(struct open_file *open, size_t index)
{
    struct attr attr = server_attr(index);
    open->index = index;
    open->handle = (struct handle){1, {(uint8_t)index}};
    attrs_init(&open->attrs, &attr, timers.fake_now);
    open->file = file_create(cache, &open->handle, &open->attrs, open);
    open->reader = reader_create(open->file, users);
    open->writer.fire = operate;
    think(open);
}

void app_start(struct backend *server, struct stats *stats, unsigned operations)
{
    static const struct file_events events = {ignore_outdated, lost, ignore_idle};
    static const struct server_limits limits = {MIB, MIB, MIB, MIB, INT64_MAX, 255};
    struct tunables asked = tunables_default();
    memset(files, 0, sizeof files);
    backend = server;
    extent = one_in(8) ? FILE_BYTES_MAX : 4 * KIB << draw(5);
    step = 0;
    operations_left = operations;
    retune(&asked);
    tuning_init(&tuning, &asked, &limits);
    cache = cache_create(backend, &timers, &tuning, stats, &events);
    for (size_t i = 0; i < FILES; i++)
        open_file(&files[i], i);
}

bool app_winding_down(void)
{
    return operations_left == 0;
}

bool app_finished(void)
{
    for (const struct open_file *open = files; open < files + FILES; open++)
        if (!open->closed || open->syncing || open->reading)
            return false;
    return cache_quiet(cache);
}

void app_stop(void)
{
    for (struct open_file *open = files; open < files + FILES; open++) {
        reader_destroy(open->reader);
        file_release(open->file);
        file_destroy(open->file);
    }
    cache_destroy(cache);
}
