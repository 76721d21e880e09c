#include "fs/loss.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "fs/kernel_cache.h"

void loss_note(void *owner, struct range range, int error)
{
    struct node *node = owner;
    struct open_node *open_node = node->open; /* It stays open until its data is settled. */
    open_node->lost_bytes += range_length(range);
    open_node->lost_error = error;
    if (!node->unsynced_error)
        node_hold(node);
    node->unsynced_error = (int16_t)error;
    fs_of(node)->untold_losses += !node->loss_untold;
    node->loss_untold = true;
    struct open_file *open;
    LIST_FOREACH(open, &open_node->files, link) {
        open->write_error = open->sync_error = error;
        open->told_at_close = false;
    }
    kernel_note_truncation(node, KERNEL_IS_UNAWARE); /* The size is about to shrink. */
}

static void note_told(struct node *node)
{
    fs_of(node)->untold_losses -= node->loss_untold;
    node->loss_untold = false;
    loss_log(node->open);
}

static void note_heard(struct node *node)
{
    note_told(node);
    if (node->unsynced_error) {
        node->unsynced_error = 0;
        node_release(node);
    }
}

static int sync_error_of(const struct open_file *open)
{
    return open->sync_error ? open->sync_error : open->node->unsynced_error;
}

/* Where this is a later part of one write, the kernel shows only a short count. */
int loss_tell_write(struct open_file *open)
{
    int error = open->write_error;
    open->write_error = 0;
    if (error)
        note_told(open->node);
    return error;
}

int loss_tell_fsync(struct open_file *open)
{
    int error = sync_error_of(open);
    open->sync_error = open->write_error = 0;
    if (error)
        note_heard(open->node);
    return error;
}

/* Any child that inherits the descriptor closes it, so a close must not use the error up. */
int loss_tell_close(struct open_file *open, pid_t closer)
{
    struct kernel *kernel = fs_of(open->node)->kernel;
    int error = open->writable || open->created ? sync_error_of(open) : 0;
    open->told_at_close = error && kernel->caller_state(kernel, closer) == CALLER_ALIVE;
    if (open->told_at_close)
        note_told(open->node);
    return error;
}

void loss_note_release(struct open_file *open)
{
    if (open->told_at_close)
        note_heard(open->node);
}

void loss_log(struct open_node *open_node)
{
    int error = open_node->lost_error;
    if (!open_node->lost_bytes)
        return;
    log_error("%s%s: %" PRIu64 " written bytes could not be delivered: %s",
              fs_of(open_node->node)->options.mountpoint, node_path(open_node->node).text,
              open_node->lost_bytes,
              error == ESHUTDOWN ? "told to stop while the server was not answering"
                                 : strerror(error));
    open_node->lost_bytes = 0;
}
