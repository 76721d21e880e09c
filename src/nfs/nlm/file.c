#include "nfs/nlm/file.h"

#include <stdlib.h>

/* The unanswered call may still be in the server's queue, and be executed after the first pass. */
enum { REPAIR_PASSES = 2 };
#define PASS_INTERVAL SECOND

struct nlm_file *nlm_file_find(struct nlm_file *files, const struct handle *handle)
{
    struct nlm_file *file;
    HASH_FIND(hh, files, handle, (unsigned)handle_size(handle), file);
    return file;
}

struct nlm_file *nlm_file_obtain(struct nlm_file **files, const struct handle *handle)
{
    struct nlm_file *file = nlm_file_find(*files, handle);
    if (file || !(file = calloc(1, sizeof *file)))
        return file;
    handle_copy(&file->handle, handle);
    TAILQ_INIT(&file->granted);
    TAILQ_INIT(&file->unsure);
    TAILQ_INIT(&file->waiting);
    HASH_ADD(hh, *files, handle, (unsigned)handle_size(handle), file);
    if (file->hh.tbl)
        return file;
    free(file);
    return NULL;
}

bool nlm_file_unused(const struct nlm_file *file)
{
    return !file->calling && TAILQ_EMPTY(&file->waiting) && TAILQ_EMPTY(&file->granted) &&
           TAILQ_EMPTY(&file->unsure);
}

void nlm_file_destroy(struct nlm_file **files, struct nlm_file *file)
{
    if (file->calling)
        nlm_file_end_call(file);
    lock_table_empty(&file->granted);
    lock_table_empty(&file->unsure);
    lock_spares_free(&file->spares[0]);
    lock_spares_free(&file->spares[1]);
    HASH_DEL(*files, file);
    free(file);
}

bool nlm_file_reserve(struct nlm_file *file)
{
    return lock_spares_get(&file->spares[0]) && lock_spares_get(&file->spares[1]);
}

void nlm_file_record(struct nlm_file *file, const struct call *call)
{
    struct lock lock = nlm_lock_of(call);
    if (call->op == OP_LOCK)
        lock_table_set(&file->granted, &lock, &file->spares[0]);
    else
        lock_table_clear(&file->granted, lock.owner, lock.range, &file->spares[0]);
}

void nlm_file_doubt(struct nlm_file *file, const struct call *call)
{
    struct lock lock = nlm_lock_of(call);
    lock_table_set(&file->unsure, &lock, &file->spares[1]);
    file->repairing = NULL;
    file->passes_left = REPAIR_PASSES;
    file->next_pass = 0;
}

struct call *nlm_file_begin_call(struct nlm_file *file, enum backend_op op, const struct lock *lock)
{
    struct call *call = &file->call.call;
    file->calling = true;
    file->call.reclaim = false;
    *call = (struct call){.op = op,
                          .cred = &lock->state->cred,
                          .handle = &file->handle,
                          .state = open_state_hold(lock->state)};
    if (op != OP_COMMIT)
        call->lock = (struct lock_request){
            .owner = (uint32_t)lock->owner, .range = lock->range, .exclusive = lock->exclusive};
    return call;
}

void nlm_file_end_call(struct nlm_file *file)
{
    file->calling = false;
    open_state_release(file->call.call.state);
}

static void repair_from(struct nlm_file *file, struct lock *unsure)
{
    file->repairing = unsure;
    file->repaired_to = unsure ? unsure->range.start : 0;
}

/* It goes by the table as it is now, and so spares what the owner held before or has taken since.
 */
struct call *nlm_file_begin_repair(struct nlm_file *file, nanos now)
{
    if (!file->repairing && now >= file->next_pass)
        repair_from(file, TAILQ_FIRST(&file->unsure));
    if (!file->repairing)
        return NULL;
    struct lock piece = *file->repairing;
    piece.range.start = file->repaired_to;
    bool held = lock_table_first_piece(&file->granted, &piece) != NULL;
    return nlm_file_begin_call(file, held ? OP_LOCK : OP_UNLOCK, &piece);
}

void nlm_file_repaired(struct nlm_file *file, nanos now)
{
    if (!file->repairing)
        return; /* A new doubt has started the passes over. */
    file->repaired_to = file->call.call.lock.range.end;
    if (file->repaired_to < file->repairing->range.end)
        return;
    repair_from(file, TAILQ_NEXT(file->repairing, link));
    if (file->repairing)
        return;
    file->next_pass = now + PASS_INTERVAL;
    if (--file->passes_left == 0)
        lock_table_empty(&file->unsure);
}
