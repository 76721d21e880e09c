#include "fs/open_file.h"

#include <stdlib.h>

#include "fs/loss.h"

struct cached_file *node_file(struct node *node)
{
    if (node->file)
        file_hold(node->file);
    else
        node->file = file_create(fs_of(node)->cache, &node->handle, &node->attrs, node);
    return node->file;
}

static bool begin_open_node(struct node *node)
{
    struct open_node *open_node = calloc(1, sizeof *open_node);
    if (!open_node || !node_file(node)) {
        free(open_node);
        return false;
    }
    open_node->node = node_hold(node);
    TAILQ_INIT(&open_node->awaiting_removal);
    TAILQ_INIT(&open_node->awaiting_write);
    TAILQ_INIT(&open_node->deferred);
    file_locks_init(&open_node->locks, &fs_of(node)->locks, &node->handle);
    LIST_INSERT_HEAD(&fs_of(node)->open_nodes, open_node, link);
    node->open = open_node;
    return true;
}

static void end_open_node(struct node *node)
{
    struct open_node *open_node = node->open;
    loss_log(open_node);
    node->open = NULL;
    waiters_wake(node->meta->timers, &open_node->awaiting_write);
    if (open_node->when_closed)
        open_node->when_closed->done(open_node->when_closed);
    timer_cancel(node->meta->timers, &open_node->watch_timer);
    file_locks_destroy(&open_node->locks);
    LIST_REMOVE(open_node, link);
    free(open_node);
    file_release(node->file);
    node_release(node);
}

struct open_file *open_create(struct node *node, const struct cred *cred)
{
    struct open_file *open = malloc(sizeof *open);
    if (!open || (!node->open && !begin_open_node(node))) {
        free(open);
        return NULL;
    }
    *open = (struct open_file){.node = node, .cred = *cred, .holds = 1};
    LIST_INSERT_HEAD(&node->open->files, open, link);
    return open;
}

struct open_file *open_hold(struct open_file *open)
{
    open->holds++;
    return open;
}

static void destroy(struct open_file *open)
{
    struct node *node = open->node;
    if (open->reader)
        reader_destroy(open->reader);
    if (open->state)
        open_state_release(open->state);
    LIST_REMOVE(open, link);
    free(open);
    if (LIST_EMPTY(&node->open->files))
        end_open_node(node);
}

static void flushed(struct waiter *waiter)
{
    open_release(CONTAINER_OF(waiter, struct open_file, closing));
}

/* Mapped writes can come after the last close. This needs no memory, so it cannot fail. */
void open_release(struct open_file *open)
{
    if (--open->holds > 0)
        return;
    if (!open->writable || file_settled(open->node->file)) {
        destroy(open);
        return;
    }
    open->writable = false; /* So that it waits only once, whoever else goes on writing. */
    open->closing.done = flushed;
    file_flush(open->node->file, &open_hold(open)->closing);
}

bool node_has_writer(const struct node *node, uint32_t uid)
{
    const struct open_file *open;
    if (node->open)
        LIST_FOREACH(open, &node->open->files, link)
            if (open->writable && open->cred.uid == uid)
                return true;
    return false;
}
