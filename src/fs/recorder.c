#include "fs/recorder.h"

#include <limits.h>
#include <stdlib.h>

#include "fs/kernel_cache.h"

/* About 100,000 observations. */
#define RING_SIZE (8 * MIB)

struct unanswered {
    LIST_ENTRY(unanswered) link;
    const void *request;
    struct trace_observation seen;
    const struct node *resized; /* Or null. */
    const char *other_name;
    char name[]; /* With the other one behind it. */
};

struct recorder {
    struct fs *fs;
    pid_t own_thread;
    uint32_t last_number;
    uint64_t dropped;
    LIST_HEAD(, unanswered) unanswered; /* Latest first, as most are answered at once. */
    uint64_t put;                       /* Bytes, ever. */
    uint64_t taken;
    char *ring;
};

struct recorder *recorder_start(struct fs *fs, pid_t own_thread)
{
    struct recorder *recorder = malloc(sizeof *recorder + RING_SIZE);
    if (!recorder)
        return NULL;
    *recorder = (struct recorder){.fs = fs, .own_thread = own_thread, .ring = (char *)&recorder[1]};
    /* What the kernel has cached it would use unseen. Our own caches stay, so asking costs little.
     */
    for (struct node *node = fs->meta.nodes; node; node = node->hh.next) {
        node->recorded_as = 0;
        kernel_doubt_pages(node);
        if (node_time_left(node) > 0)
            kernel_expire_attrs(node);
    }
    fs->meta.root->recorded_as = ++recorder->last_number;
    return recorder;
}

void recorder_stop(struct recorder *recorder)
{
    if (!recorder)
        return;
    struct unanswered *call;
    struct unanswered *next;
    LIST_FOREACH_SAFE(call, &recorder->unanswered, link, next)
        free(call);
    free(recorder);
}

static uint64_t copy_in(struct recorder *recorder, uint64_t at, const void *data, size_t size)
{
    size_t first = min_u64(size, RING_SIZE - at % RING_SIZE);
    memcpy(recorder->ring + at % RING_SIZE, data, first);
    memcpy(recorder->ring, (const char *)data + first, size - first);
    return at + size;
}

static void copy_out(const struct recorder *recorder, void *data, size_t size)
{
    size_t first = min_u64(size, RING_SIZE - recorder->taken % RING_SIZE);
    memcpy(data, recorder->ring + recorder->taken % RING_SIZE, first);
    memcpy((char *)data + first, recorder->ring, size - first);
}

static bool put(struct recorder *recorder, struct trace_observation *seen, const char *name,
                const char *other_name)
{
    static const char zeros[8];
    size_t length = strnlen(name, NAME_MAX);
    size_t other_length = strnlen(other_name, NAME_MAX);
    seen->size = (uint16_t)((sizeof *seen + length + other_length + 2 + 7) / 8 * 8);
    uint64_t end = recorder->put + seen->size;
    if (end - recorder->taken > RING_SIZE) {
        recorder->dropped++;
        return false;
    }
    uint64_t at = copy_in(recorder, recorder->put, seen, sizeof *seen);
    at = copy_in(recorder, copy_in(recorder, at, name, length), zeros, 1);
    at = copy_in(recorder, at, other_name, other_length);
    copy_in(recorder, at, zeros, end - at);
    recorder->put = end;
    return true;
}

/* A node has a number only once the recorder has been told of it. */
static bool put_with_node(struct recorder *recorder, struct trace_observation *seen,
                          const char *name, struct node *node)
{
    struct attr attr = node_attr(node);
    seen->other = node->recorded_as ? node->recorded_as : recorder->last_number + 1;
    seen->mode = attr.mode;
    seen->length = attr.size;
    if (!put(recorder, seen, name, ""))
        return false;
    if (!node->recorded_as)
        node->recorded_as = ++recorder->last_number;
    return true;
}

/* Tells of the node, and of the directories that lead to it. False if there was no room. */
static bool introduce(struct recorder *recorder, struct node *node)
{
    while (node && !node->recorded_as) {
        struct node *top = node;
        while (top->parent && !top->parent->recorded_as)
            top = top->parent;
        struct trace_observation seen = {.kind = OBSERVED_NODE,
                                         .node = top->parent ? top->parent->recorded_as : 0};
        if (!put_with_node(recorder, &seen, top->parent ? top->name : "", top))
            return false;
    }
    return true;
}

void recorder_begin(struct recorder *recorder, const void *request, pid_t thread,
                    const struct recorded_call *call)
{
    if ((thread && thread == recorder->own_thread) || !introduce(recorder, call->node) ||
        !introduce(recorder, call->other))
        return;
    /* The kernel may have had the name cached, and nothing else would tell what it leads to. */
    if (call->kind == OBSERVED_RENAME &&
        !introduce(recorder, node_placed_at(call->node, call->name)))
        return;
    struct trace_observation seen = {.kind = (uint16_t)call->kind,
                                     .thread = thread,
                                     .flags = call->flags,
                                     .node = call->node ? call->node->recorded_as : 0,
                                     .other = call->other ? call->other->recorded_as : 0,
                                     .handle = (uintptr_t)call->handle,
                                     .offset = call->offset,
                                     .length = call->length,
                                     .began = fs_now(recorder->fs)};
    if (!request) {
        seen.ended = seen.began;
        put(recorder, &seen, "", "");
        return;
    }
    const char *name = call->name ? call->name : "";
    const char *other_name = call->other_name ? call->other_name : "";
    size_t size = strlen(name) + 1;
    size_t other_size = strlen(other_name) + 1;
    struct unanswered *waiting = malloc(sizeof *waiting + size + other_size);
    if (!waiting) {
        recorder->dropped++;
        return;
    }
    waiting->request = request;
    waiting->seen = seen;
    waiting->resized = call->to_new_size ? call->node : NULL;
    memcpy(waiting->name, name, size);
    waiting->other_name = memcpy(waiting->name + size, other_name, other_size);
    LIST_INSERT_HEAD(&recorder->unanswered, waiting, link);
}

static void put_entries(struct recorder *recorder, uint32_t dir, const struct fs_reply *reply)
{
    for (size_t i = 0; i < reply->listing.count; i++) {
        const struct kernel_dir_entry *entry = &reply->listing.entries[i];
        const struct attr *attr = &entry->entry.attr.attr;
        struct trace_observation seen = {
            .kind = OBSERVED_ENTRY, .node = dir, .mode = attr->mode, .length = attr->size};
        if (strcmp(entry->name, ".") != 0 && strcmp(entry->name, "..") != 0)
            put(recorder, &seen, entry->name, "");
    }
}

void recorder_end(struct recorder *recorder, const void *request, const struct fs_reply *reply)
{
    struct unanswered *call;
    LIST_FOREACH(call, &recorder->unanswered, link)
        if (call->request == request)
            break;
    if (!call)
        return;
    struct trace_observation *seen = &call->seen;
    seen->ended = fs_now(recorder->fs);
    if (call->resized)
        seen->offset = node_attr(call->resized).size;
    if (reply->kind == REPLY_STATUS) {
        seen->error = reply->error;
    } else if (reply->kind == REPLY_OPEN || reply->kind == REPLY_CREATED) {
        seen->handle = (uintptr_t)reply->open.file;
    } else if (reply->kind == REPLY_DIRECTORY) {
        seen->handle = (uintptr_t)reply->directory;
    } else if (reply->kind == REPLY_LISTING) {
        seen->length = reply->listing.count;
        put_entries(recorder, seen->node, reply);
    }
    if ((reply->kind == REPLY_ENTRY || reply->kind == REPLY_CREATED) && reply->entry.node)
        put_with_node(recorder, seen, call->name, reply->entry.node);
    else
        put(recorder, seen, call->name, call->other_name);
    LIST_REMOVE(call, link);
    free(call);
}

size_t recorder_drain(struct recorder *recorder, void *buffer, size_t room)
{
    size_t used = 0;
    while (!recorder_empty(recorder)) {
        uint16_t size;
        copy_out(recorder, &size, sizeof size);
        if (size > room - used)
            break;
        copy_out(recorder, (char *)buffer + used, size);
        recorder->taken += size;
        used += size;
    }
    return used;
}

bool recorder_empty(const struct recorder *recorder)
{
    return recorder->taken == recorder->put;
}

uint64_t recorder_dropped(const struct recorder *recorder)
{
    return recorder->dropped;
}
