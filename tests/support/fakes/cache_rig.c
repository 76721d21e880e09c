#include "fakes/cache_rig.h"

#include <stdlib.h>
#include <sys/mman.h>

/* Far more than any test needs: running out means that the cache is stuck. */
enum { STEPS_MAX = 2000000 };

static void outdated(void *owner)
{
    ((struct rig *)owner)->outdated++;
}

static void lost(void *owner, struct range range, int error)
{
    struct rig *rig = owner;
    rig->lost_bytes += range_length(range);
    rig->lost_error = error;
}

static void idle(void *owner, bool empty)
{
    (void)empty;
    struct rig *rig = owner;
    if (rig->other && !file_held(rig->other)) {
        file_destroy(rig->other);
        rig->other = NULL;
        return;
    }
    file_destroy(rig->file);
    rig->file = NULL;
}

void rig_fill(struct rig *rig, char *data, size_t length)
{
    uint64_t state = fake_random(&rig->fake, UINT32_MAX);
    for (size_t i = 0; i < length; i += sizeof state) {
        state = state * 6364136223846793005U + 1;
        uint64_t mixed = state ^ state >> 29;
        memcpy(data + i, &mixed, min_u64(sizeof mixed, length - i));
    }
}

void rig_set(struct rig *rig, const char *settings)
{
    char copy[256];
    snprintf(copy, sizeof copy, "%s", settings);
    struct tunables staged = rig->tuning.values;
    struct error error;
    for (char *rest = copy; rest && *rest;) {
        const char *name = strsep(&rest, "=");
        assert_true(tuning_stage(&rig->tuning, &staged, name, strsep(&rest, " "), &error));
    }
    assert_true(tuning_apply(&rig->tuning, &staged, &error));
}

struct open_state *rig_user(uint32_t uid)
{
    static struct open_state states[1024];
    assert_in_range(uid, 0, ARRAY_LENGTH(states) - 1);
    states[uid].cred.uid = uid;
    states[uid].references |= 1 << 30;
    return &states[uid];
}

struct rig *rig_create(uint64_t seed, uint64_t size, const char *settings)
{
    static const struct file_events events = {outdated, lost, idle};
    struct rig *rig =
        mmap(NULL, sizeof *rig, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(rig, MAP_FAILED);
    fake_init(&rig->fake, seed);
    fake_truncate(&rig->fake, size);
    rig_fill(rig, rig->fake.data, size);
    memcpy(rig->fake.durable, rig->fake.data, size);

    rig->timers = (struct timers){.fake = true, .fake_now = SECOND};
    struct tunables defaults = tunables_default();
    tuning_init(&rig->tuning, &defaults,
                &(struct server_limits){MIB, MIB, MIB, MIB, FAKE_FILE_MAX, 255});
    rig_set(rig, settings);
    attrs_init(&rig->attrs, &rig->fake.attr, 0);
    rig->cache = cache_create(&rig->fake.backend, &rig->timers, &rig->tuning, &rig->stats, &events);
    rig->file = file_create(rig->cache, &rig->handle, &rig->attrs, rig);
    rig->state = rig_user(1000);
    rig->reader = reader_create(rig->file, rig->state);
    return rig;
}

void rig_destroy(struct rig *rig)
{
    rig_flush(rig);
    reader_destroy(rig->reader);
    file_release(rig->file);
    rig_run_until_idle(rig);
    assert_null(rig->file);
    assert_true(cache_quiet(rig->cache));
    assert_int_equal(rig->stats.now.cache_bytes, 0);
    assert_int_equal(rig->stats.now.dirty_bytes + rig->stats.now.unstable_bytes, 0);
    cache_destroy(rig->cache);
    assert_int_equal(timers_next_due(&rig->timers), NEVER);
    munmap(rig, sizeof *rig);
}

bool rig_step(struct rig *rig)
{
    timers_advance(&rig->timers, rig->timers.fake_now + 10 * MICROSECOND);
    return fake_step(&rig->fake);
}

void rig_run_until_idle(struct rig *rig)
{
    for (int steps = 0; rig_step(rig); steps++)
        assert_in_range(steps, 0, STEPS_MAX);
}

struct wait {
    struct waiter waiter;
    struct rig *rig;
    bool over;
    int64_t result;
};

static void await(struct wait *wait)
{
    for (int steps = 0; timers_run(&wait->rig->timers), !wait->over; steps++) {
        assert_in_range(steps, 0, STEPS_MAX);
        rig_step(wait->rig);
    }
}

static void woken(struct waiter *waiter)
{
    CONTAINER_OF(waiter, struct wait, waiter)->over = true;
}

int rig_write(struct rig *rig, uint64_t offset, const char *data, size_t length)
{
    /* As the kernel's requests are read: into the room of a write that may not be this one. */
    struct iovec room =
        length >= 32 * KIB ? cache_lend_room(rig->cache, length) : (struct iovec){0};
    if (room.iov_len)
        data = memcpy(room.iov_base, data, length);
    int error = file_write(rig->file, rig->state, offset, data, length);
    cache_take_room_back(rig->cache);
    struct wait wait = {.waiter.done = woken, .rig = rig, .over = true};
    if (!error && file_congested(rig->file)) {
        wait.over = false;
        file_throttle(rig->file, &wait.waiter);
    }
    await(&wait);
    return error;
}

static void read_over(void *context, int error, const struct iovec *pieces, size_t count)
{
    struct wait *wait = context;
    wait->over = true;
    wait->result = -error;
    for (size_t i = 0; i < count; i++) {
        memcpy(wait->rig->result + wait->result, pieces[i].iov_base, pieces[i].iov_len);
        wait->result += (int64_t)pieces[i].iov_len;
    }
}

int64_t rig_read(struct rig *rig, uint64_t offset, size_t length)
{
    struct wait wait = {.rig = rig};
    reader_read(rig->reader, (struct range){offset, offset + length}, read_over, &wait);
    await(&wait);
    return wait.result;
}

static void write_over(void *context, int error)
{
    struct wait *wait = context;
    wait->over = true;
    wait->result = error;
}

int rig_write_direct(struct rig *rig, uint64_t offset, const char *data, size_t length)
{
    struct wait wait = {.rig = rig};
    file_write_direct(rig->file, rig->state, offset, data, length, write_over, &wait);
    await(&wait);
    return (int)wait.result;
}

int64_t rig_read_direct(struct rig *rig, uint64_t offset, size_t length)
{
    struct wait wait = {.rig = rig};
    file_read_direct(rig->file, rig->state, (struct range){offset, offset + length}, read_over,
                     &wait);
    await(&wait);
    return wait.result;
}

void rig_flush(struct rig *rig)
{
    struct wait wait = {.waiter.done = woken, .rig = rig};
    file_flush(rig->file, &wait.waiter);
    await(&wait);
}

/* READs sent earlier get to run, and to be answered, on either side of the truncation. */
void rig_truncate(struct rig *rig, uint64_t size)
{
    rig_flush(rig);
    file_pause(rig->file);
    attrs_begin_change(&rig->attrs);
    nanos submitted = rig->timers.fake_now;
    rig_step(rig);
    struct change_info report = {
        .has_before = true, .has_after = true, .change_before = rig->fake.attr.change};
    fake_truncate(&rig->fake, size);
    report.after = rig->fake.attr;
    for (int i = 0; i < 3; i++)
        rig_step(rig);
    attrs_end_change(&rig->attrs, &report, submitted, rig->timers.fake_now);
    file_truncated(rig->file, size);
    file_resume(rig->file);
}

size_t rig_calls(const struct rig *rig, enum backend_op op)
{
    size_t count = 0;
    for (size_t i = 0; i < rig->fake.log_count; i++)
        count += rig->fake.log[i].op == op;
    return count;
}

void rig_assert_exact(const struct rig *rig, enum backend_op op, struct range range, uint64_t size)
{
    uint64_t next = range.start;
    for (size_t i = 0; i < rig->fake.log_count; i++) {
        const struct logged_call *call = &rig->fake.log[i];
        if (call->op != op)
            continue;
        assert_int_equal(call->offset, next);
        assert_int_equal(call->length, min_u64(size, range.end - next));
        next += call->length;
    }
    assert_int_equal(next, range.end);
}
