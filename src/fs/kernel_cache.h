/*
 * The one owner of what the kernel believes: sizes, attributes, entries and pages. All that the
 * kernel is told passes through here, and so does every event that can make its copies wrong.
 *
 *   copy         is put right by
 *   attributes   expiring them
 *   a size       having the kernel ask: by ESTALE at an open, by a notice at a lock
 *   pages        a notice while they are in use, else by the next open
 *   entries      their timeout alone, as dropping one detaches what is mounted on it
 */
#pragma once

#include "fs/internal.h"

/* For a reply to `thread`. */
struct kernel_attr kernel_attr(struct node *node, pid_t thread);
struct kernel_entry kernel_entry(struct node *dir, struct node *child, pid_t thread);
/* Until then, paths may lead through the directory without a lookup. */
nanos kernel_entries_expire(const struct node *dir);

void kernel_expire_attrs(struct node *node);
/* Its pages go at the next open. */
void kernel_doubt_pages(struct node *node);
/* The attributes expire now; the pages go soon if they are in use, else at the next open. */
void kernel_outdate(struct node *node);
/* False if no kernel_outdate is under way; else the waiter is woken at its end. */
bool kernel_await_outdating(struct node *node, struct waiter *waiter);
/* Whether the reply that is under way gives the kernel the node's attributes. */
enum kernel_news { KERNEL_IS_TOLD, KERNEL_IS_UNAWARE };
/* Another client has changed the node. */
void kernel_note_change(struct node *node, bool resized, enum kernel_news news);
/* We have, by a SETATTR. */
void kernel_note_truncation(struct node *node, enum kernel_news news);
/* The server has changed bytes for us, or may have. The kernel has been told of a file that reaches
 * `told_end`, which is 0 if it has not. */
void kernel_note_server_write(struct node *node, uint64_t told_end);

/* These call the notice's `done`, perhaps before they return. The node must be open. */

/* Has the kernel write back and drop that range. */
void kernel_drop_pages(struct node *node, struct range range, struct notice *notice);
/* Makes its idea of the size ours. `thread` has the file open. */
void kernel_correct_size(struct node *node, pid_t thread, struct notice *notice);

/* Page faults, exec, splice and appends go by the kernel's size without asking, and the reply to an
 * open cannot correct it. */
bool kernel_mistakes_size(struct node *node, pid_t thread);
struct kernel_open kernel_open(struct open_file *open, int flags);
void kernel_close(struct open_file *open);
/* A request through a descriptor shows that the kernel has acted on the reply to its open. */
void kernel_note_use(struct open_file *open);
void kernel_note_read(struct open_file *open);
/* Whether it is likely to serve the next reader from pages that it has. Only a hint. */
bool kernel_may_have_pages(const struct node *node);
/* Whether it serves reads without asking, and so needs the attributes watched. */
bool kernel_reads_pages(const struct node *node);
bool kernel_may_dirty_pages(const struct node *node);

/* One write, from being taken in until it is answered. */
struct kernel_write {
    struct range range; /* Where it lands. */
    bool displaced;     /* An append that does not land where the kernel thinks. */
    bool shielded;      /* It passes the page cache by, where the kernel may have its range. */
    LIST_ENTRY(kernel_write) link;
};

void kernel_begin_write(struct open_file *open, const struct fs_write *asked,
                        struct kernel_write *write);
/* `told`: the kernel has been answered that an application's write succeeded. */
void kernel_end_write(struct node *node, struct kernel_write *write, bool told);
/* A direct write is over, and readers may have filled pages of its range meanwhile. */
void kernel_outdate_written(struct node *node, const struct kernel_write *write,
                            struct notice *notice);
/* After a failed direct write, the kernel cuts the file back to the size that it knows, which would
 * take other clients' data with it. Whether this truncation through `open` looks like that. */
bool kernel_rolls_back(struct open_file *open, uint64_t size);
/* Lets mapped pages overwrite its range again. */
void kernel_unshield(struct kernel_write *write);
/* The first shielded range that ends after `within.start`, or an empty one at `within.end`. A
 * mapped page that predates such a write must not put the old bytes back. */
struct range kernel_next_shield(const struct node *node, struct range within);
