/* What a node has while it is open, and what is shared by all who have it open. */
#pragma once

#include "lock/queue.h"
#include "meta/node.h"

struct open_node {
    struct node *node;
    LIST_ENTRY(open_node) link;
    LIST_HEAD(, open_file) opens;
    struct silly *silly;
    struct file_locks locks;

    uint64_t least_kernel_size; /* A write below this is no append, whatever its flags. */
    unsigned paged_opens;
    unsigned mappable_opens;
    LIST_HEAD(, writing) shielded; /* Direct writes whose range the kernel may still have mapped. */
    bool outdating;
    bool outdated_again;
    struct waiter_queue awaiting_outdating;
    struct timer watch_timer;

    uint64_t lost_bytes; /* Not yet logged. */
    int lost_error;
    bool loss_untold;
};

/* The node's file, made if need be, with a hold. Null if memory ran out. */
struct cached_file *node_file(struct node *node);

/* Null if memory ran out. */
struct open_node *usage_begin(struct node *node);
/* After the last open file has gone. */
void usage_end(struct open_node *usage);

bool usage_has_writer(const struct node *node, uint32_t uid);
/* Whether the kernel may hold dirty mapped pages. */
bool usage_may_be_dirtied(const struct open_node *usage);
void usage_note_loss(struct node *node, uint64_t bytes, int error);
void usage_log_loss(struct open_node *usage);
