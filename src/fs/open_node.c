#include "fs/open_node.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "fs/open_file.h"
#include "fs/pages.h"
#include "fs/silly_rename.h"

struct cached_file *node_file(struct node *node)
{
    if (node->file)
        file_hold(node->file);
    else
        node->file = file_create(node->fs->cache, &node->handle, &node->attrs, node);
    return node->file;
}

struct open_node *usage_begin(struct node *node)
{
    struct open_node *usage = calloc(1, sizeof *usage);
    if (!usage || !node_file(node)) {
        free(usage);
        return NULL;
    }
    usage->node = node_hold(node);
    TAILQ_INIT(&usage->awaiting_outdating);
    file_locks_init(&usage->locks, &node->fs->locks, &node->handle);
    LIST_INSERT_HEAD(&node->fs->usages, usage, link);
    node->usage = usage;
    return usage;
}

void usage_end(struct open_node *usage)
{
    struct node *node = usage->node;
    usage_log_loss(usage);
    node->fs->lost_untold |= usage->loss_untold;
    file_locks_destroy(&usage->locks);
    node->usage = NULL;
    if (usage->silly)
        silly_remove(usage->silly);
    timer_cancel(node->fs->timers, &usage->watch_timer);
    LIST_REMOVE(usage, link);
    free(usage);
    file_release(node->file);
    node_release(node);
}

bool usage_has_writer(const struct node *node, uint32_t uid)
{
    const struct open_file *open;
    if (node->usage)
        LIST_FOREACH(open, &node->usage->opens, link)
            if (open->writable && open->cred->uid == uid)
                return true;
    return false;
}

bool usage_may_be_dirtied(const struct open_node *usage)
{
    const struct open_file *open;
    LIST_FOREACH(open, &usage->opens, link)
        if (open->mappable && open->writable && open->kernels)
            return true;
    return false;
}

void usage_note_loss(struct node *node, uint64_t bytes, int error)
{
    struct open_node *usage =
        node->usage; /* A writable file stays open until its data is settled. */
    usage->lost_bytes += bytes;
    usage->lost_error = error;
    usage->loss_untold = true;
    struct open_file *open;
    LIST_FOREACH(open, &usage->opens, link)
        open->write_error = open->sync_error = error;
    pages_outdate(node);
    usage->least_kernel_size = 0; /* The size is about to shrink. */
}

void usage_log_loss(struct open_node *usage)
{
    if (!usage->lost_bytes)
        return;
    log_error("%s%s: %" PRIu64 " written bytes could not be delivered: %s",
              usage->node->fs->options.mountpoint, node_path(usage->node).text, usage->lost_bytes,
              usage->lost_error == ESHUTDOWN ? "told to stop while the server was not answering"
                                             : strerror(usage->lost_error));
    usage->lost_bytes = 0;
}
