#include "fs/silly_rename.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/random.h"
#include "fs/pages.h"
#include "fs/reprieve.h"
#include "meta/name_cache.h"

struct silly *silly_prepare(struct node *dir, const struct cred *cred)
{
    struct silly *silly = request_start_housekeeping(dir, cred, sizeof *silly);
    if (!silly)
        return NULL;
    /* Servers' clean-up jobs know the prefix. Chance keeps clients from picking the same name. */
    snprintf(silly->name, sizeof silly->name, ".nfs%016" PRIx64, random_u64());
    return silly;
}

void silly_discard(struct silly *silly)
{
    request_finish(&silly->request, 0);
}

static void removed(struct request *request)
{
    struct fs *fs = request->fs;
    const struct silly *silly = (struct silly *)request;
    int error = request->call.error;
    if (error && error != ENOENT && error != ESTALE)
        log_warning("%s%s/%s, the remains of a deleted file, could not be removed: %s",
                    fs->options.mountpoint, node_path(request->node).text, silly->name,
                    strerror(error));
    names_remove(request->node, silly->name);
    pages_expire_attrs(request->node);
    node_end_change(request->other, &(struct change_info){0}, request->call.submitted);
    pages_expire_attrs(request->other);
    reprieve_end_removal(fs);
    if (--fs->silly_removals == 0)
        waiters_wake(fs->timers, &fs->awaiting_silly_removals);
    request_finish(request, 0);
}

void silly_remove(struct silly *silly)
{
    struct request *request = &silly->request;
    request->fs->silly_removals++;
    attrs_begin_change(&request->other->attrs);
    reprieve_begin_removal(request->other);
    request->call = (struct call){.op = OP_REMOVE, .name = silly->name};
    request_call(request, request->node, NULL, removed);
}

void silly_await_removals(struct request *request, request_step *next)
{
    reprieves_end(request->fs);
    if (request->fs->silly_removals > 0)
        waiter_enqueue(&request->fs->awaiting_silly_removals, request_wait(request, next));
    else
        next(request);
}
