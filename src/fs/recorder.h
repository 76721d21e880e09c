/* Notes the operations of fs.h and their answers in a bounded ring, for nfschunkctl to drain. */
#pragma once

#include "base/trace.h"
#include "fs/fs.h"

struct recorder;

/* An operation that is about to begin. What does not apply is zero. */
struct recorded_call {
    enum observation_kind kind;
    struct node *node;
    struct node *other;
    const char *name;
    const char *other_name;
    const void *handle;
    int flags;
    uint64_t offset;
    uint64_t length;
    bool to_new_size; /* `offset` is to be the size that the node has when it is answered. */
};

/* Null if memory ran out. What `own_thread` does is left out, as it saves the trace. */
struct recorder *recorder_start(struct fs *fs, pid_t own_thread);
/* Takes null. */
void recorder_stop(struct recorder *recorder);

/* A null `request` is one that gets no answer. */
void recorder_begin(struct recorder *recorder, const void *request, pid_t thread,
                    const struct recorded_call *call);
void recorder_end(struct recorder *recorder, const void *request, const struct fs_reply *reply);

/* Moves whole observations out, and gives their size. */
size_t recorder_drain(struct recorder *recorder, void *buffer, size_t room);
bool recorder_empty(const struct recorder *recorder);
/* How many found no room. */
uint64_t recorder_dropped(const struct recorder *recorder);
