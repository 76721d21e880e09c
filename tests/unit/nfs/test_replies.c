/* Malformed replies, through libnfs's decoders and then our checks. Most telling under ASan. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "nfs/decode.h"
#include "nfs/nlm/service.h"
#include "rpc/message.h"

enum { ASKED = 64, HEADER_WORDS = 6, WORDS_MAX = 80 };

static struct call call;

/* The buffers are allocated to the byte, so that ASan sees any step beyond them. */
static int decode(const struct rpc_program *program, enum proc proc, const uint32_t *words,
                  size_t count)
{
    uint32_t *wire = calloc(HEADER_WORDS + count, sizeof *wire);
    wire[1] = htonl(REPLY);
    for (size_t i = 0; i < count; i++)
        wire[HEADER_WORDS + i] = htonl(words[i]);
    struct buffer buffer = {.bytes = malloc(ASKED)};
    struct server_limits limits;
    call = (struct call){0};
    if (proc == PROC_READ || proc == PROC_WRITE)
        call.io = (struct io){.length = ASKED, .into.buffer = &buffer};
    static struct nlm_service service;
    struct nlm_call nlm = {.service = &service};
    nfs_call_init(&nlm.sent, &call, proc, NULL);
    nlm.sent.limits = &limits;
    int outcome =
        message_decode(program, &nlm.sent.rpc, wire, (HEADER_WORDS + count) * sizeof *wire);
    free(buffer.bytes);
    free(wire);
    return outcome;
}

#define DECODE3(proc, ...)                                                                         \
    decode(&nfs3_program, proc, (const uint32_t[]){__VA_ARGS__},                                   \
           sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))
#define REFUSED(proc, ...) assert_int_equal(DECODE3(proc, __VA_ARGS__), RPC_MALFORMED)
/* A page with one entry, whose name is the first `length` bytes of `word`. */
#define PAGE(length, word, cookie, eof) 0, 0, 0, 0, 1, 0, 5, length, word, 0, cookie, 0, eof

static void lengths_that_look_negative_are_refused(void **state)
{
    (void)state;
    static const uint32_t lengths[] = {0x7ffffffc, 0x80000000, 0xfffffffc, 0xffffffff};
    for (size_t i = 0; i < ARRAY_LENGTH(lengths); i++) {
        REFUSED(PROC_READLINK, 0, 0, lengths[i], 0x61616161);
        REFUSED(PROC_LOOKUP, 0, lengths[i], 0, 0, 0);
        REFUSED(PROC_READ, 0, 0, 4, 0, lengths[i], 0);
    }
}

static void a_verifier_must_lie_within_the_reply(void **state)
{
    (void)state;
    assert_int_equal(DECODE3(PROC_COMMIT, 0, 0, 0, 1, 2), 0);
    REFUSED(PROC_COMMIT, 0, 0, 0, 1);
}

static void counts_must_be_possible(void **state)
{
    (void)state;
    assert_int_equal(DECODE3(PROC_READ, 0, 0, 4, 0, 4, 9), 0);
    REFUSED(PROC_READ, 0, 0, 8, 0, 4, 9);
    REFUSED(PROC_READ, 0, 0, 0, 0, 0);
    REFUSED(PROC_READ, 0, 0, 68, 0, 68, [21] = 0);
    assert_int_equal(DECODE3(PROC_WRITE, 0, 0, 0, ASKED, 2, 0, 0), 0);
    REFUSED(PROC_WRITE, 0, 0, 0, ASKED + 1, 2, 0, 0);
    REFUSED(PROC_WRITE, 0, 0, 0, 0, 2, 0, 0);
    REFUSED(PROC_WRITE, 0, 0, 0, ASKED, 3, 0, 0);
}

static void handles_must_fit(void **state)
{
    (void)state;
    assert_int_equal(DECODE3(PROC_LOOKUP, 0, 64, [19] = 0), 0);
    REFUSED(PROC_LOOKUP, 0, 65, [20] = 0);
    REFUSED(PROC_LOOKUP, 0, 0, 0, 0);
}

static void pages_need_sound_names_and_cookies(void **state)
{
    (void)state;
    assert_int_equal(DECODE3(PROC_READDIR, PAGE(3, 0x61626300, 1, 0)), 0);
    assert_string_equal(call.listing.entries[0].name, "abc");
    free(call.listing.entries);
    REFUSED(PROC_READDIR, PAGE(3, 0x612f6300, 1, 0));
    REFUSED(PROC_READDIR, PAGE(3, 0x61006300, 1, 0));
    REFUSED(PROC_READDIR, PAGE(3, 0x61626300, 0, 1));
    REFUSED(PROC_READDIR, 0, 0, 0, 0, 0, 0);
}

static void only_a_leading_dot_may_have_cookie_0(void **state)
{
    (void)state;
#define ENTRY_OF(letter, cookie) 1, 0, 5, 1, (uint32_t)(letter) << 24, 0, cookie
    assert_int_equal(DECODE3(PROC_READDIR, 0, 0, 0, 0, ENTRY_OF('.', 0), ENTRY_OF('a', 1), 0, 0),
                     0);
    assert_int_equal(call.listing.count, 2);
    free(call.listing.entries);
    REFUSED(PROC_READDIR, 0, 0, 0, 0, ENTRY_OF('a', 1), ENTRY_OF('.', 0), 0, 1);
    REFUSED(PROC_READDIR, 0, 0, 0, 0, ENTRY_OF('.', 0), 0, 0);
}

static void an_endless_list_does_not_overflow_the_stack(void **state)
{
    (void)state;
    enum { HEAD = 4, ENTRIES = 150000, ENTRY = 7, COUNT = HEAD + ENTRIES * ENTRY + 2 };
    uint32_t *words = calloc(COUNT, sizeof *words);
    for (size_t i = 0; i < ENTRIES; i++)
        memcpy(words + HEAD + i * ENTRY, (uint32_t[ENTRY]){1, 0, 5, 1, 0x61000000, 0, 1},
               sizeof(uint32_t[ENTRY]));
    assert_int_equal(decode(&nfs3_program, PROC_READDIR, words, COUNT), RPC_MALFORMED);
    free(words);
}

static uint32_t plausible_word(void)
{
    static const uint32_t edges[] = {2, 3, 4, 8, 64, 65, 0x2f2f2f2f, 0x61616161, 1U << 31, ~0U};
    long draw = random();
    return draw % 4 ? (uint32_t)(draw / 4 % 2) : edges[draw / 4 % ARRAY_LENGTH(edges)];
}

static void check_and_free(enum proc proc)
{
    if (proc == PROC_READ || proc == PROC_WRITE)
        assert_in_range(call.io.count, call.io.eof ? 0 : 1, ASKED);
    if (proc == PROC_LOOKUP)
        assert_in_range(call.found.length, 1, HANDLE_MAX);
    if (proc == PROC_READLINK)
        free(call.text);
    if (proc == PROC_READDIR || proc == PROC_READDIRPLUS) {
        assert_true(call.listing.count || call.listing.eof);
        for (size_t i = 0; i < call.listing.count; i++)
            assert_null(strchr(call.listing.entries[i].name, '/'));
        free(call.listing.entries);
    }
}

static void random_results_are_refused_or_keep_the_promises(void **state)
{
    (void)state;
    const struct rpc_program *programs[] = {&nfs3_program, &nfs2_program, &nlm4_program};
    unsigned accepted = 0;
    srandom(1);
    for (int round = 0; round < 200000; round++) {
        const struct rpc_program *program = programs[round % 3];
        enum proc proc = (enum proc)(random() % PROC_COUNT);
        if (!rpc_procedure_of(program, &(struct rpc_call){.procedure = proc}))
            continue;
        uint32_t words[WORDS_MAX];
        size_t count = (size_t)random() % WORDS_MAX;
        for (size_t i = 0; i < count; i++)
            words[i] = plausible_word();
        if (decode(program, proc, words, count) == 0) {
            check_and_free(proc);
            accepted++;
        }
    }
    assert_in_range(accepted, 10000, 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_that_look_negative_are_refused),
        cmocka_unit_test(a_verifier_must_lie_within_the_reply),
        cmocka_unit_test(counts_must_be_possible),
        cmocka_unit_test(handles_must_fit),
        cmocka_unit_test(pages_need_sound_names_and_cookies),
        cmocka_unit_test(only_a_leading_dot_may_have_cookie_0),
        cmocka_unit_test(an_endless_list_does_not_overflow_the_stack),
        cmocka_unit_test(random_results_are_refused_or_keep_the_promises),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
