#include "fs/activity.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/random.h"
#include "settings/control.h"

/* A new row has no serial yet. */
static struct activity_row *find_row(struct activity_table *table, uint64_t key, uint64_t weight)
{
    size_t lightest = 0;
    for (size_t i = 0; i < ACTIVITY_ROWS; i++) {
        if (table->keys[i] == key) {
            table->weights[i] += weight;
            return &table->rows[i];
        }
        if (table->weights[i] < table->weights[lightest])
            lightest = i;
    }
    table->keys[lightest] = key;
    table->weights[lightest] += weight;
    table->rows[lightest] = (struct activity_row){0};
    return &table->rows[lightest];
}

/* With the name, as a new file may get both the number and the node of a removed one. */
static uint64_t file_key(const struct node *node)
{
    uint64_t state = node->attrs.server.fileid;
    uint64_t key = random_next(&state) ^ (uintptr_t)node->parent;
    for (const char *next = node->name; next && *next; next++)
        key = key * 31 + (unsigned char)*next;
    return key;
}

static void name_file(struct activity_row *row, const struct node *node)
{
    struct path_text path = node_path(node);
    const char *slash = node_is_dir(node) ? "/" : "";
    size_t room = sizeof row->name - sizeof ".../";
    size_t excess = strlen(path.text) - min_u64(strlen(path.text), room);
    snprintf(row->name, sizeof row->name, "%s%.*s%s", excess ? "..." : "", (int)room,
             path.text + excess, slash);
}

/* Leaves the row alone if the thread has gone. Unlike `stat`, this file never waits for an exec. */
static void name_thread(struct activity_row *row, pid_t thread)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/status", thread);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[max_i64(length, 0)] = '\0';
    const char *group = strstr(text, "\nTgid:");
    if (!group)
        return;
    const char *name = text + strlen("Name:\t");
    row->process = (pid_t)strtol(group + strlen("\nTgid:"), NULL, 10);
    snprintf(row->name, sizeof row->name, "%.*s", (int)strcspn(name, "\n"), name);
}

static void add(struct activity_row *row, const struct fs_reply *reply, uint64_t bytes,
                nanos waited)
{
    row->requests++;
    *(reply->kind == REPLY_DATA ? &row->bytes_read : &row->bytes_written) += bytes;
    row->waited += waited;
}

void activity_note(struct activity *activity, const struct node *node, pid_t thread,
                   const struct fs_reply *reply, nanos started, nanos now)
{
    if (now >= activity->watched_until)
        return;
    uint64_t bytes = reply->kind == REPLY_WRITTEN ? reply->written : 0;
    for (size_t i = 0; reply->kind == REPLY_DATA && i < reply->data.count; i++)
        bytes += reply->data.pieces[i].iov_len;
    uint64_t weight = bytes + ACTIVITY_REQUEST_WEIGHT;

    struct activity_row *row = find_row(&activity->files, file_key(node), weight);
    if (!row->serial) {
        row->serial = ++activity->last_serial;
        name_file(row, node);
    }
    add(row, reply, bytes, now - started);

    row = find_row(&activity->threads, (uint64_t)thread + 1, weight);
    if (!row->serial) {
        row->serial = ++activity->last_serial;
        row->process = thread;
    }
    /* Again and ever more rarely, as a shell opens files before it becomes the program. */
    if ((row->requests & (row->requests - 1)) == 0)
        name_thread(row, thread);
    add(row, reply, bytes, now - started);
}

/* Each look also ages the weights, so that those who were busy long ago make room. */
static void print_table(struct activity_table *table, const char *kind, FILE *out)
{
    for (size_t i = 0; i < ACTIVITY_ROWS; i++) {
        const struct activity_row *row = &table->rows[i];
        table->weights[i] -= table->weights[i] / 2;
        if (row->serial)
            fprintf(out, "%s %" PRIu64 " %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRId64 " %s%c",
                    kind, row->serial, row->process, row->requests, row->bytes_read,
                    row->bytes_written, row->waited / MICROSECOND, row->name, '\0');
    }
}

void activity_print(struct activity *activity, nanos now, FILE *out)
{
    if (now >= activity->watched_until)
        *activity = (struct activity){.last_serial = activity->last_serial};
    activity->watched_until = now + ACTIVITY_WATCH_SECONDS * SECOND;
    print_table(&activity->files, "file", out);
    print_table(&activity->threads, "thread", out);
}
