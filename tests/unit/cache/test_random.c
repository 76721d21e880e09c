/* Random operations against a plain byte array, while settings change and the server misbehaves.
 * `test_cache_random FIRST LAST` runs those seeds. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "fakes/cache_rig.h"

#define SPAN (2 * MIB)
enum { OPERATIONS = 300 };

static uint64_t first_seed = 1;
static uint64_t last_seed = 60;
static uint64_t running_seed;   /* 0 between runs. */
static struct rig *failing_rig; /* While set, one allocation in 30 fails. */

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *old, size_t count, size_t size);
void *__real_pool_alloc(struct buffer_pool *pool, size_t size);

static bool allocation_fails(void)
{
    return failing_rig && fake_random(&failing_rig->fake, 30) == 0;
}

void *__wrap_malloc(size_t size)
{
    return allocation_fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_reallocarray(old, count, size);
}

void *__wrap_pool_alloc(struct buffer_pool *pool, size_t size)
{
    return allocation_fails() ? NULL : __real_pool_alloc(pool, size);
}

struct model {
    struct rig *rig;
    char bytes[SPAN];
    uint64_t size;
    uint64_t cursor; /* The end of the last operation, which the next often continues. */
};

static uint64_t draw(struct model *model, uint64_t bound)
{
    return fake_random(&model->rig->fake, bound);
}

static struct range draw_range(struct model *model)
{
    uint64_t start = draw(model, 3) ? model->cursor : draw(model, SPAN);
    if (draw(model, 4) == 0)
        start -= draw(model, min_u64(start, 20000) + 1);
    start %= SPAN;
    model->cursor = min_u64(start + 1 + draw(model, UINT64_C(1) << draw(model, 18)), SPAN);
    return (struct range){start, model->cursor};
}

static void do_write(struct model *model)
{
    static char data[SPAN];
    struct range range = draw_range(model);
    rig_fill(model->rig, data, range_length(range));
    /* A direct write that fails may have done a part, which the array cannot show. */
    bool direct = !failing_rig && draw(model, 10) == 0;
    int error =
        (direct ? rig_write_direct : rig_write)(model->rig, range.start, data, range_length(range));
    if (failing_rig && error == ENOMEM)
        return;
    assert_int_equal(error, 0);
    memcpy(model->bytes + range.start, data, range_length(range));
    model->size = max_u64(model->size, range.end);
}

static void do_read(struct model *model)
{
    struct range range = draw_range(model);
    int64_t count = (draw(model, 10) ? rig_read : rig_read_direct)(model->rig, range.start,
                                                                   range_length(range));
    if (model->rig->lost_bytes || (failing_rig && count == -ENOMEM))
        return;
    assert_int_equal(count, min_u64(range.end, model->size) - min_u64(range.start, model->size));
    assert_true(memcmp(model->rig->result, model->bytes + range.start, count) == 0);
}

static void do_flush(struct model *model)
{
    rig_flush(model->rig);
    if (model->rig->lost_bytes)
        return;
    assert_int_equal(model->rig->fake.durable_size, model->size);
    assert_true(memcmp(model->rig->fake.durable, model->bytes, model->size) == 0);
}

static void do_truncate(struct model *model)
{
    model->size = draw(model, SPAN);
    memset(model->bytes + model->size, 0, SPAN - model->size);
    rig_truncate(model->rig, model->size);
}

static void do_retune(struct model *model)
{
    static const char *const settings[] = {
        "rsize=512",      "rsize=4097",     "rsize=64k",     "rsize=1M",      "wsize=700",
        "wsize=4096",     "wsize=49152",    "wsize=1M",      "readahead=0",   "readahead=100k",
        "readahead=auto", "rcluster=on",    "rcluster=off",  "rcluster=auto", "wcluster=on",
        "wcluster=off",   "wcluster=whole", "rdepth=1",      "rdepth=auto",   "wdepth=2",
        "wdepth=auto",    "stable=off",     "stable=data",   "stable=off",    "cache_size=1M",
        "cache_size=16M", "dirty_age=0",    "dirty_age=3ms", "dirty_age=5s",
    };
    rig_set(model->rig, settings[draw(model, ARRAY_LENGTH(settings))]);
}

static void operate(struct model *model)
{
    struct rig *rig = model->rig;
    uint64_t choice = draw(model, 100);
    if (choice < 40)
        do_write(model);
    else if (choice < 70)
        do_read(model);
    else if (choice < 80)
        do_retune(model);
    else if (choice < 83)
        do_flush(model);
    else if (choice < 85)
        do_truncate(model);
    else if (choice < 88)
        fake_crash(&rig->fake);
    else if (choice < 90)
        file_invalidate(rig->file);
    else if (choice < 92)
        rig->state = rig_user(1000 + draw(model, 2));
    for (uint64_t steps = draw(model, 4) * draw(model, 20); steps > 0; steps--)
        rig_step(rig);
}

static void run_seeds(bool with_failing_allocations)
{
    static struct model model;
    for (running_seed = first_seed; running_seed <= last_seed; running_seed++) {
        struct rig *rig =
            rig_create(running_seed, running_seed % 3 * SPAN / 3, "wsize=8k rsize=8k");
        rig->fake.short_percent = running_seed % 2 * 20;
        model.rig = rig;
        model.size = rig->fake.attr.size;
        model.cursor = 0;
        memcpy(model.bytes, rig->fake.data, SPAN);

        failing_rig = with_failing_allocations ? rig : NULL;
        for (int i = 0; i < OPERATIONS && !rig->lost_bytes; i++) {
            assert_int_equal(file_attr(rig->file).size, model.size);
            operate(&model);
        }
        do_flush(&model);
        /* Data may go missing only for lack of memory, and never in silence. */
        assert_true(!rig->lost_bytes || (failing_rig && rig->lost_error == ENOMEM));
        failing_rig = NULL;
        rig_destroy(rig);
    }
    running_seed = 0;
}

static void the_file_matches_a_byte_array(void **state)
{
    (void)state;
    run_seeds(false);
}

static void running_out_of_memory_is_an_error_and_no_more(void **state)
{
    (void)state;
    run_seeds(true);
}

static int name_failed_seed(void **state)
{
    (void)state;
    failing_rig = NULL;
    if (running_seed)
        print_error("failed with seed %" PRIu64 "\n", running_seed);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 3 && !(parse_count(argv[1], &first_seed) && parse_count(argv[2], &last_seed)))
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_file_matches_a_byte_array, name_failed_seed),
        cmocka_unit_test_teardown(running_out_of_memory_is_an_error_and_no_more, name_failed_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
