#include "fs/reprieve.h"

#include <errno.h>

#include "fs/open_file.h"

/* Far longer than the kernel takes from a lookup to the open, even on a busy machine. */
#define REPRIEVE_TIME SECOND

struct reprieve {
    struct request request;
    LIST_ENTRY(reprieve) link;
};

bool reprieve_postpones(struct request *request, request_step *again)
{
    struct fs *fs = request->fs;
    const struct node *node = request->node;
    bool being_removed =
        node->name_removed && node->attrs.changing > 0 && fs->unguarded_removals > 0;
    if (being_removed)
        waiter_enqueue(&fs->awaiting_removals, request_wait(request, again));
    return being_removed;
}

void reprieve_fail(struct request *request)
{
    struct fs *fs = request->fs;
    if (request->node->name_removed && fs->unguarded_removals > 0)
        waiter_enqueue(&fs->awaiting_removals, request_wait(request, reprieve_fail));
    else
        request_finish(request, ESTALE);
}

/* A removed name alone is no race: the file may have other links. */
void reprieve_note_stale(struct node *node)
{
    if (node->name_removed)
        node->fs->contended_until = fs_now(node->fs) + REPRIEVE_TIME;
}

static void expire(struct request *request)
{
    LIST_REMOVE((struct reprieve *)request, link);
    timer_cancel(request->fs->timers, &request->timer);
    request_finish(request, 0);
}

void reprieve_consider(struct node *victim, const struct cred *cred)
{
    struct fs *fs = victim->fs;
    if (!S_ISREG(victim->attrs.server.mode) || fs_now(fs) >= fs->contended_until)
        return;
    struct open_file *open = open_create(victim, cred);
    if (!open)
        return;
    struct reprieve *reprieve = request_start_open(NULL, open, sizeof *reprieve);
    open_release(open);
    if (!reprieve)
        return;
    LIST_INSERT_HEAD(&fs->reprieves, reprieve, link);
    request_sleep(&reprieve->request, fs_now(fs) + REPRIEVE_TIME, expire);
}

void reprieve_begin_removal(struct node *victim)
{
    victim->name_removed = true;
    victim->fs->unguarded_removals++;
}

void reprieve_end_removal(struct fs *fs)
{
    fs->unguarded_removals--;
    waiters_wake(fs->timers, &fs->awaiting_removals);
}

void reprieves_end(struct fs *fs)
{
    while (!LIST_EMPTY(&fs->reprieves))
        expire(&LIST_FIRST(&fs->reprieves)->request);
}
