#include "ctl/top/busiest.h"

#include <stdlib.h>
#include <string.h>

#include "ctl/util/alloc.h"
#include "settings/control.h"

struct busy_list busy_parse(const char *text)
{
    struct busy_list list = {0};
    for (; *text; text += strlen(text) + 1) {
        uint64_t fields[6];
        const char *next = strchr(text, ' ');
        for (size_t i = 0; next && i < ARRAY_LENGTH(fields); i++) {
            fields[i] = strtoull(next, NULL, 10);
            next = strchr(next + 1, ' ');
        }
        if (next)
            *APPEND(list.items, list.count) = (struct busy_row){
                .is_file = strncmp(text, "file ", strlen("file ")) == 0,
                .serial = fields[0],
                .process = (pid_t)fields[1],
                .requests = fields[2],
                .bytes_read = fields[3],
                .bytes_written = fields[4],
                .waited_us = fields[5],
                .name = next + 1,
            };
    }
    return list;
}

static struct busy_row earlier(const struct busy_list *before, uint64_t serial)
{
    for (size_t i = 0; i < before->count; i++)
        if (before->items[i].serial == serial)
            return before->items[i];
    return (struct busy_row){0};
}

static struct busy_row *total_for(struct busy_list *list, const struct busy_row *row)
{
    for (size_t i = 0; i < list->count; i++) {
        struct busy_row *total = &list->items[i];
        if (row->is_file ? strcmp(total->name, row->name) == 0 : total->process == row->process)
            return total;
    }
    struct busy_row *total = APPEND(list->items, list->count);
    *total = (struct busy_row){.is_file = row->is_file, .process = row->process, .name = row->name};
    return total;
}

static uint64_t weight(const struct busy_row *row)
{
    return row->bytes_read + row->bytes_written + ACTIVITY_REQUEST_WEIGHT * row->requests;
}

static int compare_rows(const void *left, const void *right)
{
    return (weight(left) < weight(right)) - (weight(left) > weight(right));
}

struct busy_list busy_since(const struct busy_list *before, const struct busy_list *after,
                            bool files)
{
    struct busy_list list = {0};
    for (size_t i = 0; i < after->count; i++) {
        const struct busy_row *row = &after->items[i];
        struct busy_row old = earlier(before, row->serial);
        if (row->is_file != files || row->requests <= old.requests)
            continue;
        struct busy_row *total = total_for(&list, row);
        total->requests += row->requests - old.requests;
        total->bytes_read += row->bytes_read - old.bytes_read;
        total->bytes_written += row->bytes_written - old.bytes_written;
        total->waited_us += row->waited_us - old.waited_us;
    }
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, compare_rows);
    return list;
}
