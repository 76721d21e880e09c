/*
 * A slot runs a call once, but a server that restarts forgets its slots. A call that was unanswered
 * then may fail on its own first effect, and is judged as NFSv3's are.
 */
#include "nfs/v4/complete.h"

#include <stdlib.h>

#include "nfs/v4/client.h"

int build_getattr(struct request4 *request)
{
    struct call *call = request_subject(request);
    add_step(request, &op4_putfh, call->handle);
    add_step(request, &op4_describe, &call->object);
    return 0;
}

/* The directory is described first, so that its attributes vouch for no later state than ours. */
int build_lookup(struct request4 *request)
{
    struct call *call = request_subject(request);
    build_getattr(request);
    add_step(request, &op4_lookup, NULL);
    add_step(request, &op4_getfh, &call->found);
    add_step(request, &op4_describe, &call->other);
    return 0;
}

int build_readlink(struct request4 *request)
{
    build_getattr(request);
    add_step(request, &op4_readlink, NULL);
    return 0;
}

void lookup_extra(struct request4 *request, const struct handle *dir, const char *name,
                  request_step *then)
{
    request_prepare(request, OP_LOOKUP, dir)->name = name;
    request_send(request, &request->extra, PROC_LOOKUP, build_lookup, then);
}

static void getattr_extra(struct request4 *request, const struct handle *handle, request_step *then)
{
    request_send(request, request_prepare(request, OP_GETATTR, handle), PROC_GETATTR, build_getattr,
                 then);
}

void adopt_found(struct request4 *request)
{
    request->call->found = request->extra.found;
    request->call->other = request->extra.other;
}

void note_directory_change(struct change_info *info, const struct directory_change *change)
{
    bool nothing_since = info->has_after && info->after.change == change->after;
    info->has_before = nothing_since && change->atomic;
    info->has_loose_before = nothing_since && !change->atomic;
    info->change_before = change->before;
}

static void conclude(struct request4 *request, int outcome)
{
    request_step *finally = request->finally ? request->finally : request_finish;
    request->finally = NULL;
    finally(request, outcome);
}

static void got_found(struct request4 *request, int outcome)
{
    if (!outcome)
        adopt_found(request);
    conclude(request, outcome);
}

static void got_object(struct request4 *request, int outcome)
{
    request->call->object = request->extra.object;
    conclude(request, outcome);
}

static void got_created(struct request4 *request, int outcome)
{
    request->call->other = request->extra.object;
    conclude(request, outcome);
}

/* A new object goes by its handle if there is one, as its name may be another's by now. */
static void fill_in(struct request4 *request, int outcome)
{
    const struct call *call = request->call;
    bool undescribed = !outcome && op_properties[call->op].creates && !call->other.has_after;
    if (undescribed && call->found.length)
        getattr_extra(request, &call->found, got_created);
    else if (undescribed)
        lookup_extra(request, call->handle, call->name, got_found);
    else if (!outcome && call->op == OP_SETATTR && !call->object.has_after)
        getattr_extra(request, call->handle, got_object);
    else
        conclude(request, outcome);
}

static void judge(struct request4 *request, bool ours)
{
    fill_in(request, ours ? 0 : request->error);
}

static void got_link_text(struct request4 *request, int outcome)
{
    bool same = !outcome && strcmp(request->extra.text, request->call->link_text) == 0;
    free(request->extra.text);
    judge(request, same);
}

static void found_created(struct request4 *request, int outcome)
{
    struct call *call = request->call;
    bool ours =
        !outcome && evidence_of_creation(&request->client->evidence, call_proc(request->call), call,
                                         &request->extra.other.after, request->not_before);
    if (ours)
        adopt_found(request);
    if (ours && call->op == OP_SYMLINK)
        request_send(request, request_prepare(request, OP_READLINK, &call->found), PROC_READLINK,
                     build_readlink, got_link_text);
    else
        judge(request, ours);
}

static void got_directory(struct request4 *request, int outcome)
{
    judge(request, !outcome && evidence_of_change(&request->extra.object, request->not_before));
}

static void found_destination(struct request4 *request, int outcome)
{
    if (!outcome &&
        !evidence_of_move(call_proc(request->call), request->call, &request->extra.found))
        outcome = ENOENT;
    got_directory(request, outcome);
}

void request_complete(struct request4 *request, int outcome)
{
    const struct call *call = request->call;
    request->error = outcome;
    if (!request->in_doubt || !may_be_own_doing(call_proc(request->call), call, outcome))
        fill_in(request, outcome);
    else if (call->op == OP_LINK || call->op == OP_RENAME)
        lookup_extra(request, call->to_dir, call->to_name, found_destination);
    else if (op_properties[call->op].creates)
        lookup_extra(request, call->handle, call->name, found_created);
    else
        getattr_extra(request, call->handle, got_directory);
}
