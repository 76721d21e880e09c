/* Just enough of RPC and NFS to log and alter messages, sharing no code with the client. */
#include <arpa/inet.h>
#include <err.h>

#include "relay.h"

enum {
    NFS_PROGRAM = 100003,
    MOUNT_PROGRAM = 100005,
    MNT = 1,
    UMNT = 3,
    AUTH_SYS = 1,
    V2_HANDLE = 32
};

static const char *const v2_names[] = {
    "null",   "getattr", "setattr", "root", "lookup",  "readlink", "read",  "cache",   "write",
    "create", "remove",  "rename",  "link", "symlink", "mkdir",    "rmdir", "readdir", "fsstat",
};
static const char *const v3_names[] = {
    "null",    "getattr",     "setattr", "lookup", "access",   "readlink", "read",   "write",
    "create",  "mkdir",       "symlink", "mknod",  "remove",   "rmdir",    "rename", "link",
    "readdir", "readdirplus", "fsstat",  "fsinfo", "pathconf", "commit",
};

void *checked(void *allocation)
{
    if (!allocation)
        errx(EXIT_FAILURE, "out of memory");
    return allocation;
}

uint32_t get_word(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return ntohl(word);
}

void put_word(uint8_t *bytes, uint32_t word)
{
    word = htonl(word);
    memcpy(bytes, &word, sizeof word);
}

struct record *record_reserve(struct record *record, size_t more)
{
    if (record)
        return checked(realloc(record, sizeof *record + record->length + more));
    record = checked(malloc(sizeof *record + MARK + more));
    *record = (struct record){.length = MARK};
    return record;
}

struct record *record_fragment(struct record *record, size_t size)
{
    struct record *pieces = record_reserve(NULL, record->length + record->length / size * MARK);
    *pieces = *record;
    pieces->length = 0;
    for (size_t at = MARK; at < record->length; at += size) {
        size_t piece = min_u64(size, record->length - at);
        bool last = at + piece == record->length;
        put_word(pieces->bytes + pieces->length, piece | (last ? LAST_FRAGMENT : 0));
        memcpy(pieces->bytes + pieces->length + MARK, record->bytes + at, piece);
        pieces->length += MARK + piece;
    }
    free(record);
    return pieces;
}

struct record *reply_make(uint32_t xid, const uint8_t *body, size_t length)
{
    struct record *reply = record_reserve(NULL, 4 + length);
    reply->xid = xid;
    put_word(reply->bytes + MARK, xid);
    memcpy(reply->bytes + MARK + 4, body, length);
    reply->length += 4 + length;
    return reply;
}

uint32_t next_word(struct cursor *cursor)
{
    cursor->at += 4;
    if (cursor->at > cursor->record->length)
        return 0;
    return get_word(cursor->record->bytes + cursor->at - 4);
}

static size_t padded(size_t length)
{
    return (length + 3) / 4 * 4;
}

void skip_opaque(struct cursor *cursor)
{
    size_t length = next_word(cursor);
    cursor->at += padded(length);
}

struct cursor reply_results(const struct record *reply)
{
    struct cursor cursor = {reply, MARK + 16};
    skip_opaque(&cursor);
    cursor.at += 4;
    return cursor;
}

uint32_t reply_status(const struct record *reply)
{
    struct cursor cursor = reply_results(reply);
    return next_word(&cursor);
}

static void parse_credentials(struct cursor *cursor, struct call *call)
{
    uint32_t flavor = next_word(cursor);
    struct cursor body = {cursor->record, cursor->at + 8};
    skip_opaque(cursor);
    cursor->at += 4;
    skip_opaque(cursor);
    if (flavor != AUTH_SYS)
        return;
    skip_opaque(&body);
    call->uid = next_word(&body);
    call->gid = next_word(&body);
    call->group_count = min_u64(next_word(&body), ARRAY_LENGTH(call->groups));
    for (size_t i = 0; i < call->group_count; i++)
        call->groups[i] = next_word(&body);
}

static void parse_transfer(struct cursor *cursor, struct call *call, bool writing)
{
    if (call->version == 2) {
        cursor->at += V2_HANDLE + (writing ? 4 : 0);
    } else {
        skip_opaque(cursor);
        call->offset = (uint64_t)next_word(cursor) << 32;
    }
    call->offset |= next_word(cursor);
    call->count_at = cursor->at;
    call->count = next_word(cursor);
    if (!writing)
        return;
    call->stable = call->version == 2 ? 2 : next_word(cursor);
    call->data_at = cursor->at;
    call->count = next_word(cursor);
}

static uint64_t *in_flight_of(const char *procedure)
{
    static struct {
        const char *procedure;
        uint64_t count;
    } counts[64];
    size_t i = 0;
    while (counts[i].procedure && strcmp(counts[i].procedure, procedure) != 0)
        i++;
    counts[i].procedure = procedure;
    return &counts[i].count;
}

void call_parse(const struct record *record, struct call *call)
{
    struct cursor cursor = {record, MARK + 12};
    uint32_t program = next_word(&cursor);
    call->version = next_word(&cursor);
    uint32_t number = next_word(&cursor);
    parse_credentials(&cursor, call);

    size_t known = call->version == 2 ? ARRAY_LENGTH(v2_names) : ARRAY_LENGTH(v3_names);
    if (program != NFS_PROGRAM || number >= known) {
        call->procedure = "other";
        if (program == MOUNT_PROGRAM && (number == MNT || number == UMNT))
            call->procedure = number == MNT ? "mnt" : "umnt";
    } else if (call->version == 4 && number != 0) {
        compound_parse(&cursor, call);
    } else {
        call->procedure = (call->version == 2 ? v2_names : v3_names)[number];
        bool writing = strcmp(call->procedure, "write") == 0;
        if (writing || strcmp(call->procedure, "read") == 0)
            parse_transfer(&cursor, call, writing);
    }
    call->in_flight = in_flight_of(call->procedure);
}

void call_shorten(struct record *record, const struct call *call, uint32_t count)
{
    if (count >= call->count)
        return;
    if (call->data_at) {
        put_word(record->bytes + call->data_at, count);
        size_t end = min_u64(record->length, call->data_at + 4 + padded(call->count));
        size_t new_end = min_u64(end, call->data_at + 4 + padded(count));
        memmove(record->bytes + new_end, record->bytes + end, record->length - end);
        record->length -= end - new_end;
    }
    put_word(record->bytes + call->count_at, count);
}
