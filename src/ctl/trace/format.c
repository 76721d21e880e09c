#include "ctl/trace/format.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MAGIC "nfschunkfs-trace"

enum { MAGIC_SIZE = sizeof MAGIC - 1, HEADER_SIZE = MAGIC_SIZE + 4, RECORD_SIZE = 40 };

/* The CRC-32 of zlib. */
static void add_to_checksum(struct trace_file *file, const unsigned char *bytes, size_t size)
{
    static uint32_t table[256];
    if (!table[1]) {
        for (uint32_t i = 0; i < ARRAY_LENGTH(table); i++) {
            table[i] = i;
            for (int bit = 0; bit < 8; bit++)
                table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
        }
    }
    uint32_t sum = ~file->checksum;
    for (size_t i = 0; i < size; i++)
        sum = table[(sum ^ bytes[i]) & 0xff] ^ sum >> 8;
    file->checksum = ~sum;
}

static void put(unsigned char *at, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++)
        at[i] = (unsigned char)(value >> 8 * i);
}

static uint64_t get(const unsigned char *at, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)at[i] << 8 * i;
    return value;
}

void trace_write_header(struct trace_file *file)
{
    unsigned char bytes[HEADER_SIZE] = MAGIC;
    put(bytes + MAGIC_SIZE, 4, TRACE_VERSION);
    add_to_checksum(file, bytes, sizeof bytes);
    fwrite(bytes, sizeof bytes, 1, file->stream);
}

void trace_write(struct trace_file *file, const struct trace_record *record)
{
    unsigned char bytes[RECORD_SIZE] = {record->op, record->flags};
    put(bytes + 2, 2, record->thread);
    put(bytes + 4, 4, record->handle);
    put(bytes + 8, 4, record->path);
    put(bytes + 12, 4, record->op == TRACE_END ? file->checksum : record->other);
    put(bytes + 16, 4, record->after);
    put(bytes + 20, 4, record->pause);
    put(bytes + 24, 8, record->offset);
    put(bytes + 32, 8, record->length);
    add_to_checksum(file, bytes, sizeof bytes);
    fwrite(bytes, sizeof bytes, 1, file->stream);
}

static bool unreadable(const struct trace_file *file, struct error *error)
{
    return error_set(error, "cannot read %s: %s", file->name, strerror(errno));
}

static bool cut_off(const struct trace_file *file, struct error *error)
{
    return error_set(error, "%s is cut off: its recorder was killed, or the copy is incomplete",
                     file->name);
}

bool trace_corrupt(const struct trace_file *file, const char *fault, struct error *error)
{
    return error_set(error, "%s is corrupt (%s): record it again", file->name, fault);
}

bool trace_read_header(struct trace_file *file, struct error *error)
{
    unsigned char bytes[HEADER_SIZE];
    if (fseek(file->stream, 0, SEEK_SET) != 0)
        return unreadable(file, error);
    size_t size = fread(bytes, 1, sizeof bytes, file->stream);
    if (ferror(file->stream))
        return unreadable(file, error);
    if (size == 0 || memcmp(bytes, MAGIC, min_u64(size, MAGIC_SIZE)) != 0)
        return error_set(error, "%s is not a trace: 'nfschunkctl record' makes one", file->name);
    if (size < sizeof bytes)
        return cut_off(file, error);
    uint64_t version = get(bytes + MAGIC_SIZE, 4);
    if (version > TRACE_VERSION)
        return error_set(error,
                         "%s is a trace of version %" PRIu64 ", and this nfschunkctl reads only "
                         "version %d: use a newer one",
                         file->name, version, TRACE_VERSION);
    file->checksum = 0;
    add_to_checksum(file, bytes, sizeof bytes);
    return version > 0 || trace_corrupt(file, "no version", error);
}

bool trace_read(struct trace_file *file, struct trace_record *record, struct error *error)
{
    unsigned char bytes[RECORD_SIZE];
    if (fread(bytes, sizeof bytes, 1, file->stream) != 1)
        return ferror(file->stream) ? unreadable(file, error) : cut_off(file, error);
    *record = (struct trace_record){.op = bytes[0],
                                    .flags = bytes[1],
                                    .thread = (uint16_t)get(bytes + 2, 2),
                                    .handle = (uint32_t)get(bytes + 4, 4),
                                    .path = (uint32_t)get(bytes + 8, 4),
                                    .other = (uint32_t)get(bytes + 12, 4),
                                    .after = (uint32_t)get(bytes + 16, 4),
                                    .pause = (uint32_t)get(bytes + 20, 4),
                                    .offset = get(bytes + 24, 8),
                                    .length = get(bytes + 32, 8)};
    if (record->op != TRACE_END)
        add_to_checksum(file, bytes, sizeof bytes);
    else if (record->other != file->checksum)
        return trace_corrupt(file, "wrong checksum", error);
    return true;
}
