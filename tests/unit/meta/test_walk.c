#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "meta/walk.h"

enum { FILE_BYTES = 1000, ENTRIES_MAX = 400 };

static struct timers timers;
static struct stats stats;
static struct meta meta;
static struct walk walk;
static const struct cred user = {.uid = 1000};
static uint32_t last_handle;

static bool let_go(struct node *node)
{
    (void)node;
    return true;
}

static struct handle next_handle(void)
{
    struct handle handle = {.length = sizeof last_handle};
    last_handle++;
    memcpy(handle.bytes, &last_handle, sizeof last_handle);
    return handle;
}

static int set_up(void **state)
{
    (void)state;
    timers = (struct timers){.fake = true, .fake_now = SECOND};
    meta = (struct meta){.timers = &timers,
                         .stats = &stats,
                         .times = {3 * SECOND, 60 * SECOND, 30 * SECOND, 60 * SECOND},
                         .evict = let_go,
                         .keeps_directories = true};
    TAILQ_INIT(&meta.dir_caches);
    struct handle handle = next_handle();
    meta.root = node_hold(node_create(&meta, &handle, &(struct attr){.mode = S_IFDIR}, 0));
    walk_begin(&walk, &user, 1);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    walk_end(&walk);
    dir_caches_clear(&meta);
    assert_int_equal(stats.now.nodes, 1);
    assert_int_equal(meta.dir_cache_bytes, 0);
    meta_clear(&meta);
    return 0;
}

/* Its children are named n0, n1 and so on. */
static void list(struct node *dir, size_t count, mode_t type)
{
    static struct dir_entry entries[ENTRIES_MAX];
    static char names[ENTRIES_MAX][24];
    for (size_t i = 0; i < count; i++) {
        snprintf(names[i], sizeof names[i], "n%zu", i);
        entries[i] = (struct dir_entry){.name = names[i],
                                        .cookie = i + 1,
                                        .described = true,
                                        .handle = next_handle(),
                                        .attr = {.mode = type, .size = FILE_BYTES}};
    }
    struct call call = {.cred = &user,
                        .listing = {.entries = entries, .count = count, .eof = true},
                        .object = {.has_after = true, .after = dir->attrs.server},
                        .submitted = timers.fake_now};
    assert_true(dir_cache_take_page(dir, &call, 0, listed_node));
}

static struct node *child(const struct node *dir, size_t index)
{
    return dir_cache_listing(dir, &user)->entries[index].node;
}

static bool anything(const struct walk *asking, const struct node *node)
{
    return asking && node;
}

static size_t visit_and_guess(struct node *node, uint64_t most_bytes)
{
    size_t guesses = 0;
    walk_visit(&walk, node, most_bytes);
    while (walk_next(&walk, anything))
        guesses++;
    return guesses;
}

static void right_guesses_lengthen_the_lead_up_to_its_bound(void **state)
{
    (void)state;
    list(meta.root, 100, S_IFREG);
    assert_int_equal(visit_and_guess(child(meta.root, 0), MIB), 0);
    assert_int_equal(visit_and_guess(child(meta.root, 1), MIB), 1);
    for (size_t i = 2; i < 10; i++)
        assert_int_equal(visit_and_guess(child(meta.root, i), MIB), 2);
    assert_int_equal(visit_and_guess(child(meta.root, 9), MIB), 0);
    assert_int_equal(visit_and_guess(child(meta.root, 10), FILE_BYTES), 1);
}

static void wrong_guesses_come_to_no_more_than_the_visits(void **state)
{
    (void)state;
    list(meta.root, 400, S_IFREG);
    size_t guesses = 0;
    for (size_t visits = 1; visits <= 8; visits++) {
        guesses += visit_and_guess(child(meta.root, visits * 40), MIB);
        assert_int_equal(guesses, visits - 1);
    }
}

static void a_walk_goes_on_into_the_next_directory(void **state)
{
    (void)state;
    list(meta.root, 2, S_IFDIR);
    list(child(meta.root, 0), 2, S_IFREG);
    list(child(meta.root, 1), 2, S_IFREG);
    walk_visit(&walk, child(child(meta.root, 0), 0), MIB);
    walk_visit(&walk, child(child(meta.root, 0), 1), MIB);
    assert_ptr_equal(walk_next(&walk, anything), child(child(meta.root, 1), 0));
}

static void one_that_goes_backwards_gets_the_earlier_files_too(void **state)
{
    (void)state;
    list(meta.root, 3, S_IFREG);
    walk_visit(&walk, child(meta.root, 2), MIB);
    walk_visit(&walk, child(meta.root, 1), MIB);
    assert_ptr_equal(walk_next(&walk, anything), child(meta.root, 0));
}

static void a_listing_is_one_users_and_ends_with_a_change_or_its_time(void **state)
{
    (void)state;
    const struct cred other = {.uid = 1001};
    list(meta.root, 3, S_IFREG);
    assert_true(dir_cache_lacks(meta.root, &user, "n3"));
    assert_false(dir_cache_lacks(meta.root, &user, "n2"));
    assert_false(dir_cache_lacks(meta.root, &other, "n3"));
    assert_null(dir_cache_listing(meta.root, &other));
    dir_cache_note_name(meta.root, "n3");
    assert_false(dir_cache_lacks(meta.root, &user, "n3"));
    node_forget_derived(meta.root);
    assert_false(dir_cache_lacks(meta.root, &user, "n4"));

    list(meta.root, 3, S_IFREG);
    timers_advance(&timers, timers.fake_now + meta.times.dirmax);
    assert_null(dir_cache_listing(meta.root, &user));
    assert_int_equal(stats.now.nodes, 1);
}

static void old_listings_make_way_for_new_ones(void **state)
{
    (void)state;
    enum { FOLDERS = 100 };
    struct node *folders[FOLDERS];
    list(meta.root, FOLDERS, S_IFDIR);
    for (size_t i = 0; i < FOLDERS; i++)
        folders[i] = node_hold(child(meta.root, i));
    for (size_t i = 0; i < FOLDERS; i++)
        list(folders[i], ENTRIES_MAX, S_IFREG);
    assert_in_range(stats.now.nodes, 10000, 17000);
    assert_null(dir_cache_listing(folders[0], &user));
    assert_non_null(dir_cache_listing(folders[FOLDERS - 1], &user));
    for (size_t i = 0; i < FOLDERS; i++)
        node_release(folders[i]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(right_guesses_lengthen_the_lead_up_to_its_bound),
        TEST(wrong_guesses_come_to_no_more_than_the_visits),
        TEST(a_walk_goes_on_into_the_next_directory),
        TEST(one_that_goes_backwards_gets_the_earlier_files_too),
        TEST(a_listing_is_one_users_and_ends_with_a_change_or_its_time),
        TEST(old_listings_make_way_for_new_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
