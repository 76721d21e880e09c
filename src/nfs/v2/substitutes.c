/* ACCESS and an exclusive CREATE, made from the procedures that NFSv2 has. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "nfs/stateless/sequence.h"

static void got_mode(struct nfs_sequence *sequence, int error)
{
    struct call *call = sequence->call;
    call->object = sequence->extra.object;
    if (!error)
        call->rights = rights_by_mode(call->cred, &call->object.after);
    sequence_finish(sequence, error);
}

void nfs2_access(struct nfs_sequence *sequence)
{
    sequence_prepare(sequence, PROC_GETATTR, sequence->call->handle, NULL);
    sequence_send_extra(sequence, got_mode);
}

/*
 * NFSv2's CREATE takes over a file that exists, but its LINK does not. So the file is created under
 * a name of its own and linked into place, and of two that race only one can win.
 */

static void looked_before_creating(struct nfs_sequence *sequence, int error)
{
    if (error == ENOENT)
        sequence_send_own(sequence, fill_in_results);
    else
        sequence_finish(sequence, error ? error : EEXIST);
}

static void temporary_removed(struct nfs_sequence *sequence, int error)
{
    (void)error; /* The outcome is settled, and at worst a name is left over. */
    sequence->call->other.has_after = false;
    if (sequence->error == EOPNOTSUPP || sequence->error == EPERM) {
        /* Without hard links on the server, looking first is all that can be done. */
        sequence_prepare(sequence, PROC_LOOKUP, sequence->call->handle, sequence->call->name);
        sequence_send_extra(sequence, looked_before_creating);
    } else {
        fill_in_results(sequence, sequence->error);
    }
}

static void remove_temporary(struct nfs_sequence *sequence, int outcome)
{
    sequence->error = outcome;
    sequence_prepare(sequence, PROC_REMOVE, sequence->call->handle, sequence->temporary);
    sequence_send_extra(sequence, temporary_removed);
}

static void found_winner(struct nfs_sequence *sequence, int error)
{
    bool ours = !error && handle_equal(&sequence->extra.found, &sequence->call->found);
    remove_temporary(sequence, ours ? 0 : EEXIST);
}

static void linked(struct nfs_sequence *sequence, int error)
{
    if (error == EEXIST && sequence->sent.rpc.resent) {
        sequence_prepare(sequence, PROC_LOOKUP, sequence->call->handle, sequence->call->name);
        sequence_send_extra(sequence, found_winner);
    } else {
        remove_temporary(sequence, error);
    }
}

static void temporary_created(struct nfs_sequence *sequence, int error)
{
    if (error) {
        sequence_finish(sequence, error);
        return;
    }
    fill_in_adopt(sequence);
    struct call *link = sequence_prepare(sequence, PROC_LINK, &sequence->call->found, NULL);
    link->to_dir = sequence->call->handle;
    link->to_name = sequence->call->name;
    sequence_send_extra(sequence, linked);
}

static void temporary_tried(struct nfs_sequence *sequence, int error)
{
    if (error == EEXIST && sequence->sent.rpc.resent) {
        sequence_prepare(sequence, PROC_LOOKUP, sequence->call->handle, sequence->temporary);
        sequence_send_extra(sequence, temporary_created);
    } else {
        temporary_created(sequence, error);
    }
}

void nfs2_exclusive_create(struct nfs_sequence *sequence)
{
    snprintf(sequence->temporary, sizeof sequence->temporary, ".nfsnew%016" PRIx64,
             sequence->client->next_verifier++);
    sequence_prepare(sequence, PROC_CREATE, sequence->call->handle, sequence->temporary)->set =
        sequence->call->set;
    sequence_send_extra(sequence, temporary_tried);
}
