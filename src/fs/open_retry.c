#include "fs/open_retry.h"

#include <stdlib.h>

#include "fs/open_file.h"
#include "fs/operation.h"

/* Far longer than the kernel takes from one request to the next, even on a busy machine. */
#define RETRY_TIME SECOND

/* Nothing tells us that the retry of a stat is over, so these end it. The kernel can look one name
 * up three times in a row. */
enum { LOOKUPS_MAX = 64, FILES_MAX = 4 };

struct open_retry {
    LIST_ENTRY(open_retry) link;
    struct fs *fs;
    pid_t thread;
    struct timer timer;
    unsigned lookups;
    unsigned files;
    struct open_file *found;
    unsigned rights;
};

static struct open_retry *find(const struct fs *fs, pid_t thread)
{
    struct open_retry *retry;
    LIST_FOREACH(retry, &fs->retries, link)
        if (retry->thread == thread)
            break;
    return retry;
}

static void set_found(struct open_retry *retry, struct open_file *found)
{
    if (found)
        open_hold(found)->node->open->retry_holds++;
    if (retry->found) {
        retry->found->node->open->retry_holds--;
        open_release(retry->found);
    }
    retry->found = found;
}

static void end(struct open_retry *retry)
{
    set_found(retry, NULL);
    timer_cancel(retry->fs->timers, &retry->timer);
    LIST_REMOVE(retry, link);
    free(retry);
}

static bool name_awaited_since(const struct fs *fs, nanos since)
{
    const struct fs_op *op;
    TAILQ_FOREACH(op, &fs->ops, link)
        if (op->request && op->name && op->started <= since)
            return true;
    return false;
}

/* The thread may be waiting for a directory on its way that a stalled one has locked. */
static void expire(struct timer *timer)
{
    struct open_retry *retry = CONTAINER_OF(timer, struct open_retry, timer);
    nanos now = fs_now(retry->fs);
    if (!retry->found && name_awaited_since(retry->fs, now - RETRY_TIME / 2))
        timer_arm(retry->fs->timers, timer, now + RETRY_TIME);
    else
        end(retry);
}

void retry_expect(struct fs *fs, pid_t thread)
{
    retry_end(fs, thread);
    struct open_retry *retry = malloc(sizeof *retry);
    if (!retry)
        return;
    *retry = (struct open_retry){.fs = fs, .thread = thread, .timer.fire = expire};
    LIST_INSERT_HEAD(&fs->retries, retry, link);
    timer_arm(fs->timers, &retry->timer, fs_now(fs) + RETRY_TIME);
}

bool retry_expected(const struct fs *fs, pid_t thread)
{
    return find(fs, thread) != NULL;
}

bool retry_begin_lookup(struct fs *fs, pid_t thread)
{
    struct open_retry *retry = find(fs, thread);
    if (!retry)
        return false;
    if (retry->lookups++ == LOOKUPS_MAX || retry->files == FILES_MAX) {
        end(retry);
        return false;
    }
    timer_cancel(fs->timers, &retry->timer);
    return true;
}

void retry_end_lookup(struct fs *fs, pid_t thread, struct open_file *found, unsigned rights)
{
    struct open_retry *retry = find(fs, thread);
    if (!retry)
        return;
    set_found(retry, found);
    retry->files += found != NULL;
    retry->rights = rights;
    timer_arm(fs->timers, &retry->timer, fs_now(fs) + RETRY_TIME);
}

bool retry_found(const struct node *node, pid_t thread, const struct cred *cred, unsigned *rights)
{
    const struct open_retry *retry = find(fs_of(node), thread);
    if (!retry || !retry->found || retry->found->node != node ||
        !cred_equal(&retry->found->cred, cred))
        return false;
    *rights = retry->rights;
    return true;
}

void retry_end(struct fs *fs, pid_t thread)
{
    struct open_retry *retry = find(fs, thread);
    if (retry)
        end(retry);
}

void retries_end(struct fs *fs)
{
    while (!LIST_EMPTY(&fs->retries))
        end(LIST_FIRST(&fs->retries));
}
