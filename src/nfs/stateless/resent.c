/*
 * A call that is executed twice fails on its own first effect, with EEXIST or ENOENT. Such an error
 * is forgiven if the call was resent and the server now looks as that call would have left it.
 * An exclusive CREATE is never forgiven here: the server recognises its verifier.
 */
#include <stdlib.h>
#include <sys/stat.h>

#include "nfs/stateless/sequence.h"

enum { NOBODY = 65534 };

bool resent_suspected(const struct nfs_sequence *sequence, int error)
{
    if (!sequence->sent.rpc.resent)
        return false;
    switch (sequence->proc) {
    case PROC_MKDIR:
    case PROC_SYMLINK:
    case PROC_MKNOD:
    case PROC_LINK:
        return error == EEXIST;
    case PROC_CREATE:
        return error == EEXIST && sequence->call->op == OP_CREATE &&
               !sequence->call->open.exclusive;
    case PROC_REMOVE:
    case PROC_RMDIR:
    case PROC_RENAME:
        return error == ENOENT;
    default:
        return false;
    }
}

static void judge(struct nfs_sequence *sequence, bool ours)
{
    /* What was said of the state before belongs to the second execution. */
    sequence->call->object.has_before = false;
    sequence->call->other.has_before = false;
    fill_in_results(sequence, ours ? 0 : sequence->error);
}

static bool changed_since_sent(const struct nfs_sequence *sequence,
                               const struct change_info *report)
{
    return !report->has_after || report->after.ctime >= sequence->not_before;
}

static bool owner_matches(const struct nfs_sequence *sequence, uint32_t owner)
{
    uint32_t uid = sequence->call->cred->uid;
    bool anonymous = owner == NOBODY || owner == (uint32_t)-2;
    return owner == uid || anonymous ||
           (uid == sequence->client->squash.asked && owner == sequence->client->squash.got &&
            owner != 0);
}

static mode_t created_type(const struct nfs_sequence *sequence)
{
    switch (sequence->proc) {
    case PROC_MKDIR:
        return S_IFDIR;
    case PROC_SYMLINK:
        return S_IFLNK;
    case PROC_MKNOD:
        return sequence->call->set.mode & S_IFMT;
    default:
        return S_IFREG;
    }
}

static void got_link_text(struct nfs_sequence *sequence, int error)
{
    bool same = !error && strcmp(sequence->extra.text, sequence->call->link_text) == 0;
    if (!error)
        free(sequence->extra.text);
    judge(sequence, same);
}

static bool looks_ours(const struct nfs_sequence *sequence, const struct attr *attr)
{
    bool device = S_ISCHR(attr->mode) || S_ISBLK(attr->mode);
    bool young = min_i64(attr->atime, min_i64(attr->mtime, attr->ctime)) >= sequence->not_before;
    return (attr->mode & S_IFMT) == created_type(sequence) && owner_matches(sequence, attr->uid) &&
           young && (!device || attr->rdev == sequence->call->rdev);
}

static void judge_created(struct nfs_sequence *sequence, const struct attr *attr)
{
    struct call *call = sequence->call;
    bool ours = looks_ours(sequence, attr);
    if (ours && sequence->proc == PROC_SYMLINK) {
        sequence_prepare(sequence, PROC_READLINK, &call->found, NULL);
        sequence_send_extra(sequence, got_link_text);
    } else {
        judge(sequence, ours);
    }
}

static void got_attributes(struct nfs_sequence *sequence, int error)
{
    sequence->call->other = sequence->extra.object;
    if (error)
        judge(sequence, false);
    else
        judge_created(sequence, &sequence->call->other.after);
}

static void found_created(struct nfs_sequence *sequence, int error)
{
    if (error) {
        judge(sequence, false);
        return;
    }
    fill_in_adopt(sequence);
    if (sequence->call->other.has_after) {
        judge_created(sequence, &sequence->call->other.after);
    } else {
        sequence_prepare(sequence, PROC_GETATTR, &sequence->call->found, NULL);
        sequence_send_extra(sequence, got_attributes);
    }
}

static void found_destination(struct nfs_sequence *sequence, int error)
{
    const struct call *call = sequence->call;
    const struct handle *expected = sequence->proc == PROC_LINK ? call->handle : call->moved;
    bool there = !error && (!expected || handle_equal(expected, &sequence->extra.found));
    judge(sequence, there && changed_since_sent(sequence, &sequence->extra.object));
}

static void got_directory(struct nfs_sequence *sequence, int error)
{
    judge(sequence, !error && changed_since_sent(sequence, &sequence->extra.object));
}

void resent_examine(struct nfs_sequence *sequence, int error)
{
    const struct call *call = sequence->call;
    sequence->error = error;
    if (sequence->proc == PROC_LINK || sequence->proc == PROC_RENAME) {
        sequence_prepare(sequence, PROC_LOOKUP, call->to_dir, call->to_name);
        sequence_send_extra(sequence, found_destination);
    } else if (proc_creates(sequence->proc)) {
        sequence_prepare(sequence, PROC_LOOKUP, call->handle, call->name);
        sequence_send_extra(sequence, found_created);
    } else {
        /* The name is gone. If the directory has not changed since, it never was there. */
        sequence_prepare(sequence, PROC_GETATTR, call->handle, NULL);
        sequence_send_extra(sequence, got_directory);
    }
}
