#include "fs/pages.h"

#include <errno.h>

#include "fs/open_file.h"
#include "fuse/invalidate.h"

#define SHORTEST_WATCH SECOND

bool pages_in_use(const struct node *node)
{
    return node->usage && node->usage->mappable_opens > 0;
}

void pages_expire_attrs(const struct node *node)
{
    /* With a negative offset this touches no page, and so is safe from the loop. */
    if (node->fs->attached && (node->lookups || node == node->fs->root))
        fuse_lowlevel_notify_inval_inode(node->fs->session, node_ino(node), -1, 0);
}

static void dropped(struct notice *notice)
{
    struct request *request = CONTAINER_OF(notice, struct request, notice);
    request->next(request);
}

void pages_drop(struct request *request, struct range range, request_step *next)
{
    struct fs *fs = request->fs;
    struct node *node = request->node;
    if (!pages_in_use(node) || fs->state != FS_SERVING) {
        node->pages_version++;
        next(request);
        return;
    }
    request->next = next;
    request->notice = (struct notice){.ino = node_ino(node), .range = range, .done = dropped};
    notifier_send(fs->notifier, &request->notice);
}

static void outdated(struct request *request)
{
    struct open_node *usage = request->node->usage;
    if (usage->outdated_again) {
        usage->outdated_again = false;
        pages_drop(request, WHOLE_FILE, outdated);
        return;
    }
    usage->outdating = false;
    waiters_wake(request->fs->timers, &usage->awaiting_outdating);
    request_finish(request, 0);
}

void pages_outdate(struct node *node)
{
    node->pages_version++;
    pages_expire_attrs(node);
    if (!pages_in_use(node))
        return;
    struct open_node *usage = node->usage;
    usage->outdated_again = usage->outdating;
    if (usage->outdating)
        return;
    struct request *request = request_start_open(NULL, LIST_FIRST(&usage->opens), sizeof *request);
    usage->outdating = request != NULL;
    if (request)
        pages_drop(request, WHOLE_FILE, outdated);
}

void pages_await_outdating(struct request *request, request_step *next)
{
    struct open_node *usage = request->node->usage;
    if (usage && usage->outdating)
        waiter_enqueue(&usage->awaiting_outdating, request_wait(request, next));
    else
        next(request);
}

static void watched(struct request *request)
{
    struct node *node = request->node;
    if (node->usage && request->call.error != ESTALE)
        pages_watch(node);
    request_finish(request, 0);
}

static void watch_due(struct timer *timer)
{
    const struct open_node *usage = CONTAINER_OF(timer, struct open_node, watch_timer);
    if (usage->paged_opens == 0)
        return;
    struct request *request =
        request_start_housekeeping(usage->node, LIST_FIRST(&usage->opens)->cred, sizeof *request);
    if (request)
        request_revalidate(request, watched);
    else
        pages_watch(usage->node);
}

void pages_watch(struct node *node)
{
    struct timer *timer = &node->usage->watch_timer;
    timer->fire = watch_due;
    timer_arm(node->fs->timers, timer,
              fs_now(node->fs) + max_i64(node_time_left(node), SHORTEST_WATCH));
}
