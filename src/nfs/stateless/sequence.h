/*
 * A call in progress: its own RPC, then any that complete or check the answer, one at a time.
 * Each file calls only those declared above it here, and client.c calls them all.
 */
#pragma once

#include "nfs/stateless/client.h"

struct nfs_sequence;
typedef void sequence_step(struct nfs_sequence *sequence, int error);

struct nfs_sequence {
    struct nfs_call sent;
    struct nfs_client *client;
    struct call *call;
    enum proc proc; /* The call's own. */
    sequence_step *then;
    sequence_step *last; /* Takes the outcome in place of the caller, if it is set. */
    nanos not_before;    /* No change made by this call bears an earlier time on the server. */
    int error;           /* Stands while further RPCs look into it or tidy up. */
    unsigned attempts;   /* To create or open. */
    bool holds_verifier; /* The new file still has it for times, and no mode. */
    char temporary[40];  /* The name under which NFSv2 creates exclusively. */
    enum proc extra_proc;
    struct call extra; /* The present RPC, when it is not the call's own. */
};

void sequence_send_own(struct nfs_sequence *sequence, sequence_step *then);
/* Clears `extra` for another RPC, which sequence_send_extra sends once its arguments are filled in.
 */
struct call *sequence_prepare(struct nfs_sequence *sequence, enum proc proc,
                              const struct handle *handle, const char *name);
void sequence_send_extra(struct nfs_sequence *sequence, sequence_step *then);
void sequence_finish(struct nfs_sequence *sequence, int error);

/* fill_in.c: fetches the results that backend/call.h promises and the server left out. */
void fill_in_results(struct nfs_sequence *sequence, int error);
/* Gives the call the object that the extra LOOKUP or CREATE found. */
void fill_in_adopt(struct nfs_sequence *sequence);

/* resent.c: whether `error` may only mean that an earlier transmission was executed too. */
bool resent_suspected(const struct nfs_sequence *sequence, int error);
/* Looks at the server, and finishes the sequence with `error` or as a success. */
void resent_examine(struct nfs_sequence *sequence, int error);

/* v2/substitutes.c: the calls that NFSv2 lacks. */
void nfs2_access(struct nfs_sequence *sequence);
void nfs2_exclusive_create(struct nfs_sequence *sequence);

/* dispatch.c: sends the sequence's own procedure, or what stands in for it. */
void dispatch_start(struct nfs_sequence *sequence);

/* open.c: OPEN and CREATE, for servers that keep no state. */
void open_start(struct nfs_sequence *sequence);
/* Sets the call's `state`. 0 or ENOMEM. */
int open_give_state(struct nfs_client *client, struct call *call, const struct handle *handle);
