/* Any bytes, however they arrive, give the records that their marks describe, or an error. */
#include "fuzz.h"

#include <unistd.h>

#include "rpc/record.h"
#include "rpc/socket.h"

/* The plain way, with the whole stream at hand. */
static int next_record(const uint8_t **at, const uint8_t *end, char *record, size_t *length)
{
    *length = 0;
    for (bool last = false; !last;) {
        uint32_t mark;
        if (end - *at < 4)
            return ECONNRESET;
        memcpy(&mark, *at, 4);
        *at += 4;
        last = ntohl(mark) >> 31;
        size_t size = ntohl(mark) & INT32_MAX;
        if (*length + size > RECORD_MAX)
            return RPC_MALFORMED;
        if (size > (size_t)(end - *at))
            return ECONNRESET;
        memcpy(record + *length, *at, size);
        *length += size;
        *at += size;
    }
    return 0;
}

/* The first byte says how many arrive at a time. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int ends[2];
    if (size == 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0)
        return 0;
    const uint8_t *unsent = data + 1, *unread = data + 1, *end = data + size;
    struct byte_stream in = socket_stream(ends[0]);
    struct record_reader reader = {0};
    char *expected = malloc(size);
    for (int outcome = 0; outcome == 0 || outcome == EAGAIN;) {
        outcome = record_read(&reader, &in);
        if (outcome != EAGAIN) {
            size_t length;
            assert(outcome == next_record(&unread, end, expected, &length));
            assert(outcome || (reader.length == length && !memcmp(reader.bytes, expected, length)));
        } else if (unsent < end) {
            ssize_t sent = write(ends[1], unsent, min_u64(1 + 4 * data[0], end - unsent));
            unsent += max_i64(sent, 0);
        } else if (ends[1] >= 0) {
            close(ends[1]);
            ends[1] = -1;
        }
    }
    record_reader_free(&reader);
    free(expected);
    close(ends[0]);
    if (ends[1] >= 0)
        close(ends[1]);
    return 0;
}
