#include "rpc/record.h"

#include <stdlib.h>

#include "rpc/auth.h"

enum { MARK_BYTES = 4, READS_MAX = 64, VECTORS_MAX = 256, TURN_BYTES = 512 * 1024 };
/* The head holds all that comes before a READ's data. Less data is not worth a system call. */
enum { HEAD_BYTES = 1024, PLACED_MIN = 32 * 1024 };

static char *storage_of(const struct record_reader *reader)
{
    return reader->bytes ? reader->bytes - MARK_BYTES : NULL;
}

static int begin_fragment(struct record_reader *reader)
{
    uint32_t mark = ntohl(reader->mark);
    size_t size = mark & ~LAST_FRAGMENT;
    if (size > RECORD_MAX - reader->length)
        return RPC_MALFORMED;
    if (!reader->bytes || reader->length + size > reader->capacity) {
        size_t capacity = min_u64(2 * (reader->length + size), RECORD_MAX);
        char *storage = realloc(storage_of(reader), MARK_BYTES + capacity);
        if (!storage)
            return ENOMEM;
        reader->bytes = storage + MARK_BYTES;
        reader->capacity = capacity;
    }
    reader->fragment_left = size;
    reader->last_fragment = mark & LAST_FRAGMENT;
    reader->fragmented |= !reader->last_fragment;
    reader->mark_length = 0;
    return 0;
}

static uint32_t word_at(const struct record_reader *reader, size_t offset)
{
    uint32_t word;
    memcpy(&word, reader->bytes + offset, sizeof word);
    return ntohl(word);
}

static void find_place(struct record_reader *reader)
{
    const struct rpc_call *call = reader->call_for(reader, word_at(reader, 0));
    size_t total = reader->length + reader->fragment_left;
    if (!call || !call->receive.buffer || call->length % 4 ||
        call->length + sizeof call->length > total)
        return;
    size_t start = total - call->length;
    if (start > reader->length || word_at(reader, start - sizeof call->length) != call->length)
        return;
    reader->placed = reader->bytes + start;
    reader->place = memcpy(buffer_room(call->receive), reader->placed, reader->length - start);
}

/* The next mark comes with the rest of the fragment. */
static int read_more(struct record_reader *reader, struct byte_stream *stream)
{
    bool head_first = reader->call_for && !reader->fragmented && reader->length < HEAD_BYTES &&
                      reader->length + reader->fragment_left > PLACED_MIN;
    char *next = reader->fragment_left ? reader->bytes + reader->length : NULL;
    struct iovec parts[] = {
        {reader->placed ? reader->place + (next - reader->placed) : next,
         head_first ? HEAD_BYTES - reader->length : reader->fragment_left},
        {(char *)&reader->mark + reader->mark_length, MARK_BYTES - reader->mark_length},
    };
    size_t got;
    int outcome = stream->read(stream, parts, head_first ? 1 : ARRAY_LENGTH(parts), &got);
    if (outcome)
        return outcome;
    reader->largest_read = max_u64(reader->largest_read, got);
    size_t body = min_u64(got, reader->fragment_left);
    reader->length += body;
    reader->fragment_left -= body;
    reader->mark_length += got - body;
    if (head_first && reader->length == HEAD_BYTES)
        find_place(reader);
    return 0;
}

static int read_fragments(struct record_reader *reader, struct byte_stream *stream)
{
    if (reader->complete) {
        reader->length = 0;
        reader->placed = NULL;
        reader->last_fragment = reader->complete = false;
    }
    /* A record of endless empty fragments must not keep the loop. */
    for (unsigned reads = 0; reader->fragment_left || !reader->last_fragment;) {
        int outcome = EAGAIN;
        if (reader->mark_length == MARK_BYTES)
            outcome = begin_fragment(reader);
        else if (reads++ < READS_MAX)
            outcome = read_more(reader, stream);
        if (outcome)
            return outcome;
    }
    reader->complete = true;
    return 0;
}

/* The rest of a large fragment is worth one wakeup, and not one for each segment. No more is
 * awaited than the socket has been seen to hold. */
int record_read(struct record_reader *reader, struct byte_stream *stream)
{
    int outcome = read_fragments(reader, stream);
    size_t awaited = min_u64(reader->fragment_left, reader->largest_read);
    if (awaited < PLACED_MIN)
        awaited = 0;
    if (stream->await && awaited != reader->awaited)
        stream->await(stream, max_u64(awaited, 1));
    reader->awaited = awaited;
    return outcome;
}

bool record_turn_goes_on(const struct record_reader *reader, nanos until)
{
    return reader->length < TURN_BYTES && monotonic_now() < until;
}

void record_reader_free(struct record_reader *reader)
{
    free(storage_of(reader));
}

struct outgoing_record {
    TAILQ_ENTRY(outgoing_record) link;
    const struct rpc_call *call; /* Null once withdrawn. */
    size_t written;
    size_t total;
    size_t length;     /* Of `bytes`. The same once withdrawn, and if sealed. */
    size_t payload_at; /* Where among them the payload and its padding go. */
    char bytes[];
};

static int queue_sealed(struct record_writer *writer, const struct rpc_auth *auth,
                        struct rpc_call *call, const struct message_head *head)
{
    size_t data = call->receive.buffer ? 0 : call->length;
    struct outgoing_record *record =
        malloc(sizeof *record + MARK_BYTES + head->length + data + AUTH_OVERHEAD_MAX);
    size_t length;
    int error = record ? auth->seal(call, head, record->bytes + MARK_BYTES, &length) : ENOMEM;
    if (error) {
        free(record);
        return error;
    }
    memcpy(record->bytes, &(uint32_t){htonl(LAST_FRAGMENT | (uint32_t)length)}, MARK_BYTES);
    record->call = call;
    record->written = 0;
    record->total = record->length = record->payload_at = MARK_BYTES + length;
    TAILQ_INSERT_TAIL(writer, record, link);
    return 0;
}

int record_queue(struct record_writer *writer, const struct rpc_endpoint *endpoint,
                 struct rpc_call *call)
{
    struct message_head head;
    int error = message_encode(endpoint, call, &head);
    if (error)
        return error;
    const struct rpc_auth *auth = rpc_auth_for(&endpoint->dialer, call);
    if (auth)
        return queue_sealed(writer, auth, call, &head);
    size_t length = MARK_BYTES + head.length;
    struct outgoing_record *record = malloc(sizeof *record + length);
    if (!record)
        return ENOMEM;
    uint32_t payload = call->payload ? call->length + message_padding(call->length) : 0;
    *record = (struct outgoing_record){.call = call,
                                       .total = length + payload,
                                       .length = length,
                                       .payload_at = MARK_BYTES + head.payload_at};
    uint32_t mark = htonl(LAST_FRAGMENT | (head.length + payload));
    memcpy(mempcpy(record->bytes, &mark, MARK_BYTES), head.words, head.length);
    TAILQ_INSERT_TAIL(writer, record, link);
    return 0;
}

struct gathering {
    struct iovec vectors[VECTORS_MAX];
    size_t count;
    size_t bytes;
    size_t skip; /* Bytes at the start that are written already. */
};

static void gather(struct gathering *gathering, const char *bytes, size_t length)
{
    size_t skipped = min_u64(gathering->skip, length);
    gathering->skip -= skipped;
    if (skipped == length || gathering->count == VECTORS_MAX)
        return;
    gathering->vectors[gathering->count++] =
        (struct iovec){(char *)bytes + skipped, length - skipped};
    gathering->bytes += length - skipped;
}

static void gather_record(struct gathering *gathering, const struct outgoing_record *record)
{
    if (record->length == record->total) {
        gather(gathering, record->bytes, record->length);
        return;
    }
    gather(gathering, record->bytes, record->payload_at);
    const struct iovec *piece = record->call->payload->vectors;
    for (size_t left = record->call->length; left; piece++) {
        size_t length = min_u64(piece->iov_len, left);
        gather(gathering, piece->iov_base, length);
        left -= length;
    }
    gather(gathering, "\0\0\0", message_padding(record->call->length));
    gather(gathering, record->bytes + record->payload_at, record->length - record->payload_at);
}

static void drop(struct record_writer *writer, struct outgoing_record *record)
{
    TAILQ_REMOVE(writer, record, link);
    free(record);
}

static void advance(struct record_writer *writer, size_t written)
{
    struct outgoing_record *record;
    struct outgoing_record *next;
    TAILQ_FOREACH_SAFE(record, writer, link, next) {
        size_t part = min_u64(written, record->total - record->written);
        written -= part;
        record->written += part;
        if (record->written < record->total)
            return;
        drop(writer, record);
    }
}

int record_write(struct record_writer *writer, struct byte_stream *stream)
{
    const struct outgoing_record *record;
    while ((record = TAILQ_FIRST(writer)) || stream->has_output) {
        struct gathering gathering;
        gathering.count = gathering.bytes = 0;
        gathering.skip = record ? record->written : 0;
        for (; record && gathering.count < VECTORS_MAX; record = TAILQ_NEXT(record, link))
            gather_record(&gathering, record);
        size_t written;
        int failure = stream->write(stream, gathering.vectors, gathering.count, &written);
        if (failure)
            return failure;
        advance(writer, written);
        if (written != gathering.bytes || stream->has_output)
            break;
    }
    return 0;
}

/* The stream has no way to cut a record short, and the payload is about to be freed. */
static bool keep_whole(struct record_writer *writer, const struct outgoing_record *record)
{
    struct outgoing_record *whole = calloc(1, sizeof *whole + record->total);
    if (!whole)
        return false;
    whole->written = record->written;
    whole->total = whole->length = record->total;
    for (size_t at = record->written; at < record->total;) {
        struct gathering gathering = {.skip = at};
        gather_record(&gathering, record);
        for (const struct iovec *part = gathering.vectors;
             part < gathering.vectors + gathering.count; at += part++->iov_len)
            memcpy(whole->bytes + at, part->iov_base, part->iov_len);
    }
    TAILQ_INSERT_HEAD(writer, whole, link);
    return true;
}

bool record_withdraw(struct record_writer *writer, const struct rpc_call *call)
{
    struct outgoing_record *record;
    struct outgoing_record *next;
    TAILQ_FOREACH_SAFE(record, writer, link, next) {
        if (record->call != call)
            continue;
        if (record->written && !keep_whole(writer, record))
            return false;
        drop(writer, record);
    }
    return true;
}

void record_writer_free(struct record_writer *writer)
{
    struct outgoing_record *record;
    struct outgoing_record *next;
    TAILQ_FOREACH_SAFE(record, writer, link, next)
        free(record);
}
