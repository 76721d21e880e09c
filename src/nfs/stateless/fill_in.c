/* NFS lets a server leave out handles and attributes that the filesystem cannot do without. */
#include "nfs/stateless/sequence.h"

static void take_attributes(struct change_info *report, const struct change_info *fetched)
{
    report->has_after = fetched->has_after;
    report->after = fetched->after;
}

void fill_in_adopt(struct nfs_sequence *sequence)
{
    sequence->call->found = sequence->extra.found;
    take_attributes(&sequence->call->other, &sequence->extra.other);
}

static void got_object(struct nfs_sequence *sequence, int error)
{
    take_attributes(&sequence->call->object, &sequence->extra.object);
    sequence_finish(sequence, error);
}

static void got_other(struct nfs_sequence *sequence, int error)
{
    take_attributes(&sequence->call->other, &sequence->extra.object);
    fill_in_results(sequence, error);
}

static void got_handle(struct nfs_sequence *sequence, int error)
{
    fill_in_adopt(sequence);
    fill_in_results(sequence, error);
}

/* An exclusive CREATE carries its verifier in place of attributes, and leaves it in the times. */
enum { VERIFIER_FIELDS = SET_MODE | SET_ATIME_NOW | SET_MTIME_NOW };

static void set_created_attributes(struct nfs_sequence *sequence)
{
    struct new_attr set = {.fields = VERIFIER_FIELDS, .mode = sequence->call->set.mode};
    sequence->holds_verifier = false;
    sequence_prepare(sequence, PROC_SETATTR, &sequence->call->found, NULL)->set = set;
    sequence_send_extra(sequence, got_other);
}

void fill_in_results(struct nfs_sequence *sequence, int error)
{
    struct call *call = sequence->call;
    bool finds = !error && (sequence->proc == PROC_LOOKUP || proc_creates(sequence->proc));
    bool describes = !error && (sequence->proc == PROC_SETATTR || sequence->proc == PROC_ACCESS);
    if (finds && sequence->holds_verifier && call->op == OP_CREATE) {
        call->open.unset = VERIFIER_FIELDS;
        sequence->holds_verifier = false;
    }
    if (finds && call->found.length == 0) {
        sequence_prepare(sequence, PROC_LOOKUP, call->handle, call->name);
        sequence_send_extra(sequence, got_handle);
    } else if (finds && sequence->holds_verifier) {
        set_created_attributes(sequence);
    } else if (finds && !call->other.has_after) {
        sequence_prepare(sequence, PROC_GETATTR, &call->found, NULL);
        sequence_send_extra(sequence, got_other);
    } else if (describes && !call->object.has_after) {
        sequence_prepare(sequence, PROC_GETATTR, call->handle, NULL);
        sequence_send_extra(sequence, got_object);
    } else {
        sequence_finish(sequence, error);
    }
}
