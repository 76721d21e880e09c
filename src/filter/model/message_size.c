#include "filter/model/message_size.h"

/* A directory entry without its name, and the attributes and handle that READDIRPLUS adds. */
enum { ENTRY_BYTES = 24, DESCRIPTION_BYTES = 128 };

static uint64_t text_bytes(const char *text)
{
    return text ? strlen(text) : 0;
}

static uint64_t listing_bytes(const struct listing *listing)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const struct dir_entry *entry = &listing->entries[i];
        bytes += ENTRY_BYTES + strlen(entry->name) + (entry->described ? DESCRIPTION_BYTES : 0);
    }
    return bytes;
}

uint64_t request_bytes(const struct call *call)
{
    if (call->op == OP_WRITE || call->op == OP_SETXATTR)
        return MESSAGE_HEADER_BYTES + (uint64_t)call->io.length;
    const struct op_properties *properties = &op_properties[call->op];
    if (properties->extension || (!properties->changes && call->op != OP_LOOKUP))
        return MESSAGE_HEADER_BYTES;
    return MESSAGE_HEADER_BYTES + text_bytes(call->name) + text_bytes(call->to_name) +
           text_bytes(call->link_text);
}

uint64_t reply_bytes(const struct call *call)
{
    if (call->error)
        return MESSAGE_HEADER_BYTES;
    switch (call->op) {
    case OP_READ:
    case OP_GETXATTR:
    case OP_LISTXATTRS:
        return MESSAGE_HEADER_BYTES + (uint64_t)call->io.count;
    case OP_READLINK:
        return MESSAGE_HEADER_BYTES + text_bytes(call->text);
    case OP_READDIR:
        return MESSAGE_HEADER_BYTES + listing_bytes(&call->listing);
    default:
        return MESSAGE_HEADER_BYTES;
    }
}
