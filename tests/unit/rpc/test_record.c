/* What the record writer puts on a stream that takes little at a time. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <unistd.h>

#include "nfs/decode.h"
#include "rpc/record.h"
#include "rpc/socket.h"

/* More pieces than one system call takes, and a length that needs padding. */
enum { PIECES = 701, PIECE_BYTES = 1001, LENGTH = PIECES * PIECE_BYTES };

static void a_withdrawn_call_ends_its_record_and_sends_no_other(void **state)
{
    (void)state;
    static char expected[LENGTH + 3];
    for (size_t i = 0; i < LENGTH; i++)
        expected[i] = (char)(i % 251);
    char *data = memcpy(malloc(LENGTH), expected, LENGTH);
    struct iovec vectors[PIECES];
    for (size_t i = 0; i < PIECES; i++)
        vectors[i] = (struct iovec){data + i * PIECE_BYTES, PIECE_BYTES};
    struct pieces pieces = {.vectors = vectors, .count = PIECES};
    struct call call = {.handle = &(struct handle){1, "h"},
                        .io = {.length = LENGTH, .pieces = &pieces}};
    struct nfs_call kept, withdrawn;
    nfs_call_init(&kept, &call, PROC_WRITE, NULL);
    nfs_call_init(&withdrawn, &call, PROC_WRITE, NULL);
    struct rpc_endpoint endpoint = {.host = &(struct rpc_host){0}, .program = &nfs3_program};
    struct record_writer writer = TAILQ_HEAD_INITIALIZER(writer);
    assert_int_equal(record_queue(&writer, &endpoint, &kept.rpc), 0);
    for (int copy = 0; copy < 2; copy++)
        assert_int_equal(record_queue(&writer, &endpoint, &withdrawn.rpc), 0);

    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){10000}, sizeof(int));
    struct byte_stream out = socket_stream(ends[0]), in = socket_stream(ends[1]);
    struct record_reader reader = {0};
    size_t records = 0;
    for (int turn = 0; turn < 10000; turn++) {
        assert_int_equal(record_write(&writer, &out), 0);
        if (records == 1 && data) {
            assert_true(record_withdraw(&writer, &withdrawn.rpc));
            free(memset(data, 0, LENGTH));
            data = NULL;
        }
        if (record_read(&reader, &in) == 0) {
            assert_memory_equal(reader.bytes + reader.length - sizeof expected, expected,
                                sizeof expected);
            records++;
        }
    }
    assert_int_equal(records, 2);
    assert_true(TAILQ_EMPTY(&writer));
    record_reader_free(&reader);
    close(ends[0]);
    close(ends[1]);
}

enum { ASKED = 65536, HEAD = 128 };
static char received[ASKED];
static struct rpc_call reading = {.receive.buffer = &(struct buffer){.bytes = received},
                                  .length = ASKED};

static const struct rpc_call *call_for(struct record_reader *reader, uint32_t xid)
{
    (void)reader;
    return xid == ASKED ? &reading : NULL;
}

/* Every word of the head says ASKED, so any reply that is short by less looks like a full one. */
static bool is_read_in_place(uint32_t count, size_t step)
{
    static uint32_t words[1 + (HEAD + ASKED) / 4];
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        words[i] = htonl(i <= HEAD / 4 ? ASKED : i);
    words[0] = htonl(LAST_FRAGMENT | (HEAD + count));
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    struct byte_stream in = socket_stream(ends[1]);
    struct record_reader reader = {.call_for = call_for};
    memset(received, 0, sizeof received);
    for (size_t sent = 0, total = 4 + HEAD + count; sent < total;) {
        sent += write(ends[0], (char *)words + sent, min_u64(step, total - sent));
        assert_int_equal(record_read(&reader, &in), sent < total ? EAGAIN : 0);
    }
    assert_memory_equal(reader.bytes, words + 1, HEAD);
    reading.placed = reader.placed;
    bool in_place = reader.placed == reader.bytes + HEAD;
    rpc_call_take_data(&reading, reader.bytes + HEAD, count);
    assert_memory_equal(received, words + 1 + HEAD / 4, count);
    record_reader_free(&reader);
    close(ends[0]);
    close(ends[1]);
    return in_place;
}

static void a_full_read_goes_straight_to_its_buffer_and_a_short_one_is_still_right(void **state)
{
    (void)state;
    for (size_t step = 3; step < 50000; step *= 11) {
        assert_true(is_read_in_place(ASKED, step));
        for (uint32_t missing = 4; missing < ASKED; missing *= 3)
            assert_false(is_read_in_place(ASKED - missing, step));
    }
}

static size_t awaited;

static void note_awaited(struct byte_stream *stream, size_t bytes)
{
    (void)stream;
    awaited = bytes;
}

static void a_reader_awaits_no_more_than_is_sure_to_come_and_to_fit(void **state)
{
    (void)state;
    static uint32_t words[1 + 200000 / 4];
    words[0] = htonl(LAST_FRAGMENT | 200000);
    const struct {
        size_t sent, awaited;
    } steps[] = {{4 + 1000, 1}, {40000, 40000}, {100000, 59000}, {58999, 1}, {1, 1}};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    struct byte_stream in = socket_stream(ends[1]);
    in.await = note_awaited;
    awaited = 1;
    struct record_reader reader = {0};
    size_t sent = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        assert_int_equal(write(ends[0], (char *)words + sent, steps[i].sent), steps[i].sent);
        sent += steps[i].sent;
        assert_int_equal(record_read(&reader, &in), sent < sizeof words ? EAGAIN : 0);
        assert_int_equal(awaited, steps[i].awaited);
    }
    record_reader_free(&reader);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_read_goes_straight_to_its_buffer_and_a_short_one_is_still_right),
        cmocka_unit_test(a_reader_awaits_no_more_than_is_sure_to_come_and_to_fit),
        cmocka_unit_test(a_withdrawn_call_ends_its_record_and_sends_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
