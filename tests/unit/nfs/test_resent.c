/* Calls that take several RPCs: resent calls, and results that the server leaves out. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/stat.h>

#include "fakes/retry_rig.h"

/* Far from the local clock, as nothing says that the two agree. */
#define SERVER_NOW (1700000000 * SECOND + 5)

static struct call call;
static const struct handle other_handle = {5, "other"};

static struct attr made_at(mode_t type, nanos time)
{
    return (struct attr){
        .mode = type, .uid = user.uid, .atime = time, .mtime = time, .ctime = time};
}

static void reply_attributes(enum proc proc, struct attr attr)
{
    assert_int_equal(last()->proc, proc);
    call_of(last()->rpc)->object = (struct change_info){.has_after = true, .after = attr};
    answer(last(), 0);
}

static void reply_found(enum proc proc, const struct handle *handle, struct attr attr)
{
    assert_int_equal(last()->proc, proc);
    call_of(last()->rpc)->found = *handle;
    call_of(last()->rpc)->other = (struct change_info){.has_after = true, .after = attr};
    answer(last(), 0);
}

/* Shows the client the server's clock, then loses the reply to `proc` and fails its repetition. */
static void resend(enum proc proc, int error)
{
    start_tcp(NFS_HARD);
    call = (struct call){0};
    submit(&call, PROC_GETATTR);
    reply_attributes(PROC_GETATTR, made_at(S_IFDIR, SERVER_NOW - 10 * SECOND));
    pass(10 * SECOND);
    call = (struct call){.link_text = "target", .set.mode = S_IFCHR, .rdev = 7};
    submit(&call, proc);
    cut(ECONNRESET);
    answer(last(), error);
}

static void expect(int error, void **state)
{
    assert_true(finished(&call));
    assert_int_equal(call.error, error);
    assert_int_equal(stop(state), 0);
}

static void an_error_stands_unless_the_call_was_resent(void **state)
{
    start_tcp(NFS_HARD);
    call = (struct call){0};
    submit(&call, PROC_MKDIR);
    answer(last(), EEXIST);
    expect(EEXIST, state);
}

static void a_new_directory_of_ours_is_forgiven(void **state)
{
    resend(PROC_MKDIR, EEXIST);
    reply_found(PROC_LOOKUP, &other_handle, made_at(S_IFDIR, SERVER_NOW));
    assert_true(handle_equal(&call.found, &other_handle));
    assert_true(call.other.has_after);
    expect(0, state);
}

static void any_other_object_is_not(void **state)
{
    struct attr others[] = {made_at(S_IFREG, SERVER_NOW), made_at(S_IFDIR, SERVER_NOW - SECOND),
                            made_at(S_IFDIR, SERVER_NOW), made_at(S_IFDIR, SERVER_NOW)};
    others[2].uid++;
    others[3].atime -= SECOND; /* An old directory that has just gained a file. */
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++) {
        resend(PROC_MKDIR, EEXIST);
        reply_found(PROC_LOOKUP, &other_handle, others[i]);
        expect(EEXIST, state);
    }
}

static void a_device_must_have_our_number(void **state)
{
    for (dev_t rdev = 7; rdev <= 8; rdev++) {
        struct attr device = made_at(S_IFCHR, SERVER_NOW);
        device.rdev = rdev;
        resend(PROC_MKNOD, EEXIST);
        reply_found(PROC_LOOKUP, &other_handle, device);
        expect(rdev == 7 ? 0 : EEXIST, state);
    }
}

static void a_symbolic_link_must_have_our_text(void **state)
{
    for (int ours = 0; ours < 2; ours++) {
        resend(PROC_SYMLINK, EEXIST);
        reply_found(PROC_LOOKUP, &other_handle, made_at(S_IFLNK, SERVER_NOW));
        assert_int_equal(last()->proc, PROC_READLINK);
        call_of(last()->rpc)->text = strdup(ours ? "target" : "elsewhere");
        answer(last(), 0);
        expect(ours ? 0 : EEXIST, state);
    }
}

static void links_and_renames_must_have_led_to_our_handle(void **state)
{
    for (int ours = 0; ours < 2; ours++) {
        const struct handle *there = ours ? &some_handle : &other_handle;
        resend(PROC_LINK, EEXIST);
        reply_found(PROC_LOOKUP, there, made_at(S_IFREG, 0));
        expect(ours ? 0 : EEXIST, state);

        resend(PROC_RENAME, ENOENT);
        call.moved = &some_handle;
        reply_found(PROC_LOOKUP, there, made_at(S_IFREG, 0));
        expect(ours ? 0 : ENOENT, state);
    }
}

static void a_removal_must_have_changed_the_directory(void **state)
{
    for (int changed = 0; changed < 2; changed++) {
        resend(PROC_REMOVE, ENOENT);
        reply_attributes(PROC_GETATTR, made_at(S_IFDIR, SERVER_NOW - (changed ? 0 : SECOND)));
        expect(changed ? 0 : ENOENT, state);
    }
}

static void an_exclusive_create_keeps_its_verifier_and_is_never_forgiven(void **state)
{
    start_tcp(NFS_HARD);
    call = (struct call){.open.exclusive = true};
    submit(&call, PROC_CREATE);
    uint64_t verifier = nfs_call_of(last()->rpc)->create_verifier;
    assert_int_not_equal(verifier, 0);
    cut(ECONNRESET);
    assert_int_equal(nfs_call_of(last()->rpc)->create_verifier, verifier);
    answer(last(), EEXIST);
    expect(EEXIST, state);
}

static void an_exclusive_create_is_completed_from_a_bare_reply(void **state)
{
    start_tcp(NFS_HARD);
    call = (struct call){.open.exclusive = true, .set.mode = 0640};
    submit(&call, PROC_CREATE);
    answer(last(), 0);
    reply_found(PROC_LOOKUP, &other_handle, made_at(S_IFREG, 0));
    assert_int_equal(last()->proc, PROC_SETATTR);
    assert_int_equal(call_of(last()->rpc)->set.mode, 0640);
    assert_int_equal(call_of(last()->rpc)->set.fields, SET_MODE | SET_ATIME_NOW | SET_MTIME_NOW);
    answer(last(), 0);
    reply_attributes(PROC_GETATTR, made_at(S_IFREG | 0640, SERVER_NOW));
    assert_int_equal(call.other.after.mode, S_IFREG | 0640);
    expect(0, state);
}

static void a_server_without_readdirplus_is_asked_for_it_once(void **state)
{
    start_tcp(NFS_HARD);
    call = (struct call){0};
    submit(&call, PROC_READDIRPLUS);
    answer(last(), EOPNOTSUPP);
    answer(last(), 0);
    submit(&call, PROC_READDIRPLUS);
    answer(last(), 0);
    assert_int_equal(stats.count.procs[PROC_READDIRPLUS].calls, 1);
    assert_int_equal(stats.count.procs[PROC_READDIR].calls, 2);
    expect(0, state);
}

static void version_2_creates_exclusively_by_a_link(void **state)
{
    for (int ours = 0; ours < 2; ours++) {
        start_version(2, true, (struct rpc_retry_policy){0});
        call = (struct call){.open.exclusive = true, .name = "wanted"};
        submit(&call, PROC_CREATE);
        assert_string_not_equal(call_of(last()->rpc)->name, "wanted");
        reply_found(PROC_CREATE, &other_handle, made_at(S_IFREG, 0));
        pass(SECOND);
        assert_int_equal(stats.count.procs[PROC_LINK].retrans, 1);
        answer(last(), EEXIST);
        reply_found(PROC_LOOKUP, ours ? &other_handle : &some_handle, made_at(S_IFREG, 0));
        assert_int_equal(last()->proc, PROC_REMOVE);
        assert_string_not_equal(call_of(last()->rpc)->name, "wanted");
        answer(last(), 0);
        if (ours)
            reply_attributes(PROC_GETATTR, made_at(S_IFREG, 0));
        expect(ours ? 0 : EEXIST, state);
    }
}

static void a_create_ends_though_the_server_contradicts_itself(void **state)
{
    start_tcp(NFS_HARD);
    call = (struct call){.op = OP_CREATE};
    submit(&call, PROC_CREATE);
    for (int i = 0; i < 1000 && !finished(&call); i++)
        answer(last(), last()->proc == PROC_CREATE ? EEXIST : ENOENT);
    expect(ESTALE, state);
}

static void version_2_checks_the_rights_to_a_file_that_create_has_found(void **state)
{
    for (mode_t found = 0; found <= 0400; found += 0400) {
        start_version(2, true, (struct rpc_retry_policy){0});
        call = (struct call){.op = OP_CREATE, .set.mode = 0400, .open.rights = RIGHT_MODIFY};
        submit(&call, PROC_CREATE);
        reply_found(PROC_CREATE, &other_handle, made_at(S_IFREG | found, 0));
        assert_int_equal(call.open.created, found != 0);
        if (found)
            open_state_release(call.state);
        expect(found ? 0 : EACCES, state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_error_stands_unless_the_call_was_resent),
        TEST(a_new_directory_of_ours_is_forgiven),
        TEST(any_other_object_is_not),
        TEST(a_device_must_have_our_number),
        TEST(a_symbolic_link_must_have_our_text),
        TEST(links_and_renames_must_have_led_to_our_handle),
        TEST(a_removal_must_have_changed_the_directory),
        TEST(an_exclusive_create_keeps_its_verifier_and_is_never_forgiven),
        TEST(an_exclusive_create_is_completed_from_a_bare_reply),
        TEST(a_server_without_readdirplus_is_asked_for_it_once),
        TEST(version_2_creates_exclusively_by_a_link),
        TEST(a_create_ends_though_the_server_contradicts_itself),
        TEST(version_2_checks_the_rights_to_a_file_that_create_has_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
