/* NFSv4's COMPOUNDs. Each is named for what it is there to do, by NFSv3's word if there is one. */
#include "relay.h"

enum {
    ACCESS = 3,
    CREATE = 6,
    GETATTR = 9,
    LOOKUP = 15,
    OPEN = 18,
    PUTFH = 22,
    PUTROOTFH = 24,
    READ = 25,
    READDIR = 26,
    REMOVE = 28,
    SAVEFH = 32,
    SETATTR = 34,
    VERIFY = 37,
    WRITE = 38,
    SEQUENCE = 53,
};
enum { STATEID = 16, SESSION_ID = 16, DIRECTORY = 2, SYMLINK = 5 };
enum { FILEHANDLE_BIT = 1 << 19, FILES_FREE_BIT = 1 << 22, MAXREAD_BIT = 1 << 30 };

static const char *const names[] = {
    [ACCESS] = "access",
    [4] = "close",
    [5] = "commit",
    [CREATE] = "mknod",
    [GETATTR] = "getattr",
    [11] = "link",
    [12] = "lock",
    [13] = "testlock",
    [14] = "unlock",
    [LOOKUP] = "lookup",
    [OPEN] = "open",
    [PUTROOTFH] = "root",
    [READ] = "read",
    [READDIR] = "readdir",
    [27] = "readlink",
    [REMOVE] = "remove",
    [29] = "rename",
    [SETATTR] = "setattr",
    [VERIFY] = "rmdir",
    [WRITE] = "write",
    [42] = "exchange_id",
    [43] = "create_session",
    [44] = "destroy_session",
    [45] = "free_stateid",
    [SEQUENCE] = "sequence",
    [55] = "test_stateid",
    [57] = "destroy_clientid",
    [58] = "reclaim_complete",
};

/* Returns its first word. */
static uint32_t skip_bitmap(struct cursor *cursor)
{
    size_t words = next_word(cursor);
    struct cursor first = *cursor;
    cursor->at += 4 * words;
    return words ? next_word(&first) : 0;
}

static void parse_transfer(struct cursor *cursor, struct call *call)
{
    cursor->at += STATEID;
    call->offset = (uint64_t)next_word(cursor) << 32;
    call->offset |= next_word(cursor);
    if (call->operation == WRITE) {
        call->stable = next_word(cursor);
        call->data_at = cursor->at;
    }
    call->count_at = cursor->at;
    call->count = next_word(cursor);
}

/* Looks at the arguments of the naming operation. False if a later one may name it better. */
static bool parse_arguments(struct cursor *cursor, struct call *call)
{
    uint32_t word;
    switch (call->operation) {
    case SEQUENCE:
        cursor->at += SESSION_ID + 4;
        call->slot = next_word(cursor);
        cursor->at += 8;
        return false;
    case GETATTR:
        word = skip_bitmap(cursor);
        if (word & (FILES_FREE_BIT | MAXREAD_BIT))
            call->procedure = word & MAXREAD_BIT ? "fsinfo" : "fsstat";
        return false;
    case LOOKUP:
        skip_opaque(cursor);
        return next_word(&(struct cursor){cursor->record, cursor->at}) != VERIFY;
    case VERIFY:
        skip_bitmap(cursor);
        skip_opaque(cursor);
        return false;
    case CREATE:
        word = next_word(cursor);
        if (word == DIRECTORY || word == SYMLINK)
            call->procedure = word == DIRECTORY ? "mkdir" : "symlink";
        return true;
    case OPEN:
        cursor->at += 20; /* Up to the owner's name. */
        skip_opaque(cursor);
        if (next_word(cursor))
            call->procedure = "create";
        return true;
    case READDIR:
        cursor->at += 24;
        if (skip_bitmap(cursor) & FILEHANDLE_BIT)
            call->procedure = "readdirplus";
        return true;
    case READ:
    case WRITE:
        parse_transfer(cursor, call);
        return true;
    default:
        return true;
    }
}

void compound_parse(struct cursor *cursor, struct call *call)
{
    skip_opaque(cursor);
    cursor->at += 4;
    call->steps_at = cursor->at;
    call->procedure = "other";
    uint32_t steps = next_word(cursor);
    for (uint32_t step = 0; step < steps && cursor->at < cursor->record->length; step++) {
        size_t at = cursor->at;
        uint32_t operation = next_word(cursor);
        if (operation == PUTFH)
            skip_opaque(cursor);
        if (operation == PUTFH || operation == SAVEFH)
            continue;
        bool known = operation < ARRAY_LENGTH(names) && names[operation];
        if (call->operation != VERIFY)
            call->procedure = known ? names[operation] : "other";
        call->operation = operation;
        call->operation_at = at;
        call->steps_before = step;
        if (parse_arguments(cursor, call))
            return;
    }
}

void compound_cut(struct record *record, const struct call *call)
{
    if (!call->operation)
        return;
    put_word(record->bytes + call->steps_at, call->steps_before);
    record->length = call->operation_at;
}

struct record *compound_add_failure(struct record *reply, const struct call *call, uint32_t status)
{
    if (!call->operation || reply_status(reply) != 0)
        return reply;
    reply = record_reserve(reply, 12);
    struct cursor cursor = reply_results(reply);
    put_word(reply->bytes + cursor.at, status);
    cursor.at += 4;
    skip_opaque(&cursor);
    put_word(reply->bytes + cursor.at, call->steps_before + 1);
    put_word(reply->bytes + reply->length, call->operation);
    put_word(reply->bytes + reply->length + 4, status);
    put_word(reply->bytes + reply->length + 8, 0); /* SETATTR alone says what it has set. */
    reply->length += call->operation == SETATTR ? 12 : 8;
    return reply;
}
