#include "ctl/trace/index.h"

#include <stdlib.h>

#include "ctl/util/alloc.h"

/* What a name is taken to cost on the server's disk, and the unit in which files grow. */
#define DISK_BLOCK (4 * KIB)

/* What has been written through one handle. */
struct trace_growth {
    uint64_t written;
    uint64_t end;
};

static void add_space(struct trace_index *index, uint64_t bytes)
{
    index->space += min_u64(bytes, UINT64_MAX - index->space);
}

static void end_growth(struct trace_index *index, struct trace_growth *growth)
{
    add_space(index, min_u64(growth->written, growth->end));
    *growth = (struct trace_growth){0};
}

static void count_space(struct trace_index *index, const struct trace_record *event,
                        struct trace_growth *growth)
{
    if (event->op == TRACE_WRITE) {
        growth->written += event->length + DISK_BLOCK;
        growth->end = max_u64(growth->end, event->offset + event->length);
    } else if (event->op == TRACE_OPEN) {
        end_growth(index, growth);
    }
    if ((event->op >= TRACE_MKNOD && event->op <= TRACE_LINK) ||
        (event->op == TRACE_OPEN && event->flags & TRACE_CREATES))
        add_space(index, DISK_BLOCK);
}

bool trace_event_valid(const struct trace_index *index, const struct trace_record *event,
                       uint64_t earlier)
{
    enum trace_op op = event->op;
    bool names_two = op == TRACE_LINK || op == TRACE_RENAME;
    bool changes_name = op >= TRACE_MKNOD && op <= TRACE_RENAME;
    bool needs_path = op == TRACE_ACCESS || op == TRACE_READLINK || op == TRACE_OPEN ||
                      op == TRACE_OPENDIR || changes_name;
    bool needs_nothing = op == TRACE_PAUSE || op == TRACE_STATFS;
    bool transfers = op == TRACE_READ || op == TRACE_WRITE;
    return op >= TRACE_PAUSE && op < TRACE_OPS && event->thread < TRACE_THREADS &&
           event->handle <= TRACE_HANDLES && event->path < index->path_count &&
           event->other < index->path_count && event->after <= earlier &&
           event->offset <= INT64_MAX && event->length <= INT64_MAX - event->offset &&
           (!transfers || event->length <= TRACE_TRANSFER_MAX) &&
           (needs_nothing || event->path || event->handle) && (!needs_path || event->path) &&
           (op < TRACE_OPEN || event->handle) && (!changes_name || event->path != TRACE_ROOT) &&
           (!names_two || event->other > TRACE_ROOT);
}

static bool add_path(struct trace_index *index, const struct trace_record *record)
{
    if (index->path_count > TRACE_NAMES_MAX || !record->path || record->path >= index->path_count ||
        record->other > TRACE_NAMES_MAX || index->paths[record->path].depth == TRACE_DEPTH_MAX)
        return false;
    struct trace_path path = {record->path, record->other,
                              (uint8_t)(index->paths[record->path].depth + 1)};
    *APPEND(index->paths, index->path_count) = path;
    return true;
}

static int compare_name(const void *key, const void *item)
{
    uint64_t name = *(const uint64_t *)key;
    const struct trace_found *found = item;
    return (name > found->name) - (name < found->name);
}

const struct trace_found *trace_found_named(const struct trace_index *index, uint64_t name)
{
    return bsearch(&name, index->found, index->found_count, sizeof *index->found, compare_name);
}

static bool add_found(struct trace_index *index, const struct trace_record *record)
{
    const struct trace_found *parent = trace_found_named(index, record->path);
    if (!parent || parent->type != TRACE_FOLDER || parent->depth == TRACE_DEPTH_MAX ||
        record->other <= index->found[index->found_count - 1].name ||
        record->other > TRACE_NAMES_MAX || record->flags > TRACE_SYMBOLIC_LINK ||
        record->length > INT64_MAX || record->offset > record->length)
        return false;
    struct trace_found found = {.name = record->other,
                                .parent = (uint32_t)(parent - index->found),
                                .depth = (uint8_t)(parent->depth + 1),
                                .type = record->flags,
                                .size = record->length,
                                .filled = record->offset};
    *APPEND(index->found, index->found_count) = found;
    add_space(index, found.filled + DISK_BLOCK);
    return true;
}

static bool read_records(struct trace_index *index, struct trace_file *file,
                         struct trace_growth *growths, struct error *error)
{
    for (struct trace_record record; trace_read(file, &record, error);) {
        if (record.op == TRACE_END) {
            index->dropped = record.length;
            if (record.offset != index->events)
                return trace_corrupt(file, "wrong number of events", error);
            return getc(file->stream) == EOF || trace_corrupt(file, "data after its end", error);
        }
        if (record.op == TRACE_PATH) {
            if (!add_path(index, &record))
                return trace_corrupt(file, "impossible path", error);
        } else if (record.op == TRACE_FOUND) {
            if (!add_found(index, &record))
                return trace_corrupt(file, "impossible file", error);
        } else if (trace_event_valid(index, &record, index->events++)) {
            count_space(index, &record, &growths[record.handle]);
        } else {
            return trace_corrupt(file, "impossible event", error);
        }
    }
    return false;
}

bool trace_index_read(struct trace_index *index, struct trace_file *file, struct error *error)
{
    *index = (struct trace_index){0};
    while (index->path_count <= TRACE_ROOT)
        *APPEND(index->paths, index->path_count) = (struct trace_path){0};
    *APPEND(index->found, index->found_count) =
        (struct trace_found){.name = TRACE_ROOT, .type = TRACE_FOLDER};
    struct trace_growth *growths = allocate((TRACE_HANDLES + 1) * sizeof *growths);
    bool ok = trace_read_header(file, error) && read_records(index, file, growths, error);
    for (size_t i = 0; i <= TRACE_HANDLES; i++)
        end_growth(index, &growths[i]);
    free(growths);
    return ok;
}

void trace_index_free(struct trace_index *index)
{
    free(index->paths);
    free(index->found);
}

/* A path is written from its end. */
static char *begin_text(struct trace_path_text *buffer)
{
    char *text = buffer->text + sizeof buffer->text - 1;
    *text = '\0';
    return text;
}

static char *prepend_name(char *text, uint32_t name)
{
    do
        *--text = (char)('0' + name % 10);
    while (name /= 10);
    *--text = '/';
    return text;
}

const char *trace_path_text(const struct trace_index *index, uint32_t path,
                            struct trace_path_text *buffer)
{
    char *text = begin_text(buffer);
    for (; path > TRACE_ROOT; path = index->paths[path].parent)
        text = prepend_name(text, index->paths[path].name);
    return *text ? text + 1 : ".";
}

const char *trace_found_text(const struct trace_index *index, const struct trace_found *found,
                             struct trace_path_text *buffer)
{
    char *text = begin_text(buffer);
    for (; found != index->found; found = &index->found[found->parent])
        text = prepend_name(text, found->name);
    return *text ? text + 1 : ".";
}
