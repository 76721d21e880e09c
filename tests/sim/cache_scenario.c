/*
 * One client's cache, used as the filesystem uses it, with large files and a crash every few calls.
 * Each byte that is read or acknowledged is compared with a model.
 */
#include "cache/cache.h"
#include "nfs/stateless/client.h"
#include "server/network.h"
#include "server/server.h"
#include "v4_client.h"

enum { FILES = 3, USERS = 2, OPERATIONS = 300 };

/* One file. A writer, a reader and a caller of fsync work on it at once. */
struct app_file {
    size_t index;
    struct object *object;
    struct attr_cache attrs;
    struct cached_file *file;
    struct reader *reader;
    struct call opens[USERS];

    struct {
        uint64_t size;
        char *bytes;
    } model;
    uint32_t *changed_by; /* The step that last set each byte. */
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

static const struct cred users[USERS] = {{.uid = 1}, {.uid = 2}};
static struct app_file files[FILES];
static struct nfs_client client;
static struct backend *v4;
static struct tuning tuning;
static struct cache *cache;
static uint64_t extent; /* How large this seed's files grow. */
static uint32_t step;
static unsigned operations_left;

static void submit(struct backend *backend, struct call *call)
{
    (void)backend;
    if (speaks_v4)
        v4->submit(v4, call);
    else
        nfs_client_submit(&client, call);
}

static void compare(const struct app_file *open, const char *where, uint64_t offset,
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

static void check_disk(const struct app_file *open)
{
    const struct image *disk = &open->object->disk;
    compare(open, "the disk", 0, disk->bytes, open->model.size, open->acknowledged);
    if (open->resized_by <= open->acknowledged && disk->size != open->model.size)
        fail_seed("file %zu: the disk has %" PRIu64 " bytes for %" PRIu64, open->index, disk->size,
                  open->model.size);
}

/* Every byte that an fsync has acknowledged must be on the server's disk. */
static void check_acknowledged(void)
{
    for (size_t i = 0; i < FILES; i++)
        check_disk(&files[i]);
}

static void mark(struct app_file *open, struct range range, uint32_t by)
{
    for (uint64_t at = range.start; at < range.end; at++)
        open->changed_by[at] = by;
}

static void think(struct app_file *open)
{
    arm_after(&open->writer, one_in(3) ? (nanos)draw_scaled(200000) * MICROSECOND : 0);
}

static void writer_released(struct waiter *waiter)
{
    think(CONTAINER_OF(waiter, struct app_file, writer_wait));
}

static void write_some(struct app_file *open)
{
    uint64_t offset = open->write_position;
    if (offset >= extent || one_in(3))
        offset = one_in(2) ? draw(extent) : offset - min_u64(offset, 1 + draw_scaled(8192));
    uint64_t length = min_u64(1 + draw_scaled(extent / 2), extent - offset);
    char *bytes = open->model.bytes + offset;
    fill(bytes, length, draw(UINT64_MAX));
    mark(open, (struct range){offset, offset + length}, step);
    open->write_position = offset + length;
    if (offset + length > open->model.size) {
        open->model.size = offset + length;
        open->resized_by = step;
    }
    struct open_state *writer = open->opens[one_in(10)].state;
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
static void mark_truncation(struct app_file *open, uint32_t by)
{
    mark(open, (struct range){open->truncate.set.size, open->model.size}, by);
    open->resized_by = by;
}

static void truncated(struct call *call)
{
    struct app_file *open = call->context;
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
    struct app_file *open = CONTAINER_OF(waiter, struct app_file, writer_wait);
    open->truncate = (struct call){
        .op = OP_SETATTR,
        .cred = users,
        .handle = &open->handle,
        .set = {.fields = SET_SIZE, .size = one_in(4) ? 0 : draw(extent)},
        .done = truncated,
        .context = open,
        .submitted = timers.fake_now,
    };
    mark_truncation(open, UINT32_MAX);
    file_pause(open->file);
    attrs_begin_change(&open->attrs);
    submit(NULL, &open->truncate);
}

static void read_arrived(void *context, int error, const struct iovec *pieces, size_t count)
{
    struct app_file *open = context;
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

static void start_read(struct app_file *open)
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
    struct app_file *open = CONTAINER_OF(waiter, struct app_file, sync_wait);
    open->acknowledged = (uint32_t)max_u64(open->acknowledged, open->sync_since);
    open->syncing = false;
    check_disk(open);
}

static void start_fsync(struct app_file *open)
{
    open->sync_since = step;
    open->syncing = true;
    open->sync_wait.done = synced;
    file_flush(open->file, &open->sync_wait);
}

static void retune_live(void)
{
    struct tunables values = tuning.values;
    struct error error;
    draw_tunables(&values, extent);
    if (!tuning_apply(&tuning, &values, &error))
        fail_seed("%s", error.text);
    totals->retunes++;
}

/* All but writing and truncating goes on in the background. */
static void start_background(struct app_file *open, uint64_t choice)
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

static void wind_down(struct app_file *open)
{
    open->closed = !open->syncing;
    if (open->closed)
        start_fsync(open);
    else
        arm_after(&open->writer, 10 * MILLISECOND);
}

static void operate(struct timer *timer)
{
    struct app_file *open = CONTAINER_OF(timer, struct app_file, writer);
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
    fail_seed("file %zu lost %" PRIu64 " bytes: %s", ((struct app_file *)owner)->index,
              range_length(range), strerror(error));
}

static void opened(struct call *call)
{
    struct app_file *open = call->context;
    if (call->error)
        fail_seed("open: %s", strerror(call->error));
    call->done = NULL;
    if (open->opens[0].done || open->opens[1].done)
        return;
    open->reader = reader_create(open->file, open->opens->state);
    think(open);
}

static void open_app_file(struct app_file *open, size_t index)
{
    *open = (struct app_file){.index = index,
                              .object = object_create(S_IFREG, 0),
                              .model.bytes = calloc(extent, 1),
                              .changed_by = calloc(extent, sizeof *open->changed_by)};
    open->object->tick = draw_tick();
    open->handle = object_handle(open->object);
    struct attr attr = open->object->attr;
    attrs_init(&open->attrs, &attr, timers.fake_now);
    open->file = file_create(cache, &open->handle, &open->attrs, open);
    open->writer.fire = operate;
    for (size_t i = 0; i < USERS; i++) {
        open->opens[i] =
            (struct call){.op = OP_OPEN,
                          .cred = &users[i],
                          .handle = &open->handle,
                          .open = {.rights = RIGHT_READ | RIGHT_MODIFY, .trusted = one_in(8)},
                          .done = opened,
                          .context = open};
        submit(NULL, &open->opens[i]);
    }
}

static void start(struct stats *stats)
{
    static const struct file_events events = {ignore_outdated, lost, ignore_idle};
    static const struct server_limits limits = {MIB, MIB, MIB, MIB, INT64_MAX, 255};
    static struct backend backend = {.submit = submit};
    bool datagrams = !speaks_v4 && one_in(4);
    struct rpc_retry_policy policy = draw_policy(datagrams);
    server_start();
    network_start(&(struct fault_plan){
        .lossy = datagrams, .spacing = 30, .crashes = UINT32_MAX, .crashed = check_acknowledged});
    if (speaks_v4)
        v4 = v4_client_start(0, stats);
    else
        nfs_client_init(&client, 3, &policy, network_dialer(0, datagrams), &timers, stats);

    struct tunables asked = tunables_default();
    extent = one_in(8) ? FILE_BYTES_MAX : 4 * KIB << draw(5);
    step = 0;
    operations_left = OPERATIONS;
    draw_tunables(&asked, extent);
    tuning_init(&tuning, &asked, &limits);
    cache = cache_create(&backend, &timers, &tuning, stats, &events);
    for (size_t i = 0; i < FILES; i++)
        open_app_file(&files[i], i);
}

/* All operations are over, and a last fsync of each file too. */
static bool finished(void)
{
    for (const struct app_file *open = files; open < files + FILES; open++)
        if (!open->closed || open->syncing || open->reading)
            return false;
    return cache_quiet(cache);
}

void run_cache_scenario(void)
{
    static struct stats stats;
    stats_init(&stats, timers.fake_now);
    start(&stats);
    while (!finished()) {
        if (!advance())
            fail_seed("stalled with %" PRIu64 " calls unfinished", stats.now.rpcs_in_flight);
        if (operations_left == 0)
            network_heal();
    }
    network_stop();
    server_crash();
    check_acknowledged();

    for (struct app_file *open = files; open < files + FILES; open++) {
        reader_destroy(open->reader);
        file_release(open->file);
        file_destroy(open->file);
        for (size_t i = 0; i < USERS; i++)
            open_state_release(open->opens[i].state);
        free(open->model.bytes);
        free(open->changed_by);
    }
    cache_destroy(cache);
    if (speaks_v4)
        v4_client_close(v4);
    else
        nfs_client_close(&client);
    if ((!speaks_v4 && stats.now.rpcs_in_flight) || stats.now.cache_bytes)
        fail_seed("calls or memory are left over");
    totals->rewritten_bytes += stats.count.rewritten_bytes;
}
