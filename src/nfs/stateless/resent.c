/* Forgives the error of a resent call if the server looks as its first execution would have left
 * it. */
#include <stdlib.h>
#include <sys/stat.h>

#include "nfs/stateless/sequence.h"

bool resent_suspected(const struct nfs_sequence *sequence, int error)
{
    return sequence->sent.rpc.resent && may_be_own_doing(sequence->proc, sequence->call, error);
}

static void judge(struct nfs_sequence *sequence, bool ours)
{
    /* What was said of the state before belongs to the second execution. */
    sequence->call->object.has_before = false;
    sequence->call->other.has_before = false;
    fill_in_results(sequence, ours ? 0 : sequence->error);
}

static void got_link_text(struct nfs_sequence *sequence, int error)
{
    bool same = !error && strcmp(sequence->extra.text, sequence->call->link_text) == 0;
    if (!error)
        free(sequence->extra.text);
    judge(sequence, same);
}

static void judge_created(struct nfs_sequence *sequence, const struct attr *attr)
{
    struct call *call = sequence->call;
    bool ours = evidence_of_creation(&sequence->client->evidence, sequence->proc, call, attr,
                                     sequence->not_before);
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
    bool there = !error && evidence_of_move(sequence->proc, sequence->call, &sequence->extra.found);
    judge(sequence, there && evidence_of_change(&sequence->extra.object, sequence->not_before));
}

static void got_directory(struct nfs_sequence *sequence, int error)
{
    judge(sequence, !error && evidence_of_change(&sequence->extra.object, sequence->not_before));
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
