/*
 * An operation that may have to wait. It embeds a struct fs_op at the start of its own state, and
 * goes from step to step until it finishes it.
 *
 * A dying caller is answered early, which leaves `request` null. The steps still run to their end,
 * so nothing is torn down half-way, but they start no further call: what a killed process had not
 * yet sent must not happen behind the back of later ones.
 */
#pragma once

#include "fs/kernel_cache.h"

struct fs_op;
typedef void op_step(struct fs_op *op);

struct fs_op {
    struct fs *fs;
    void *request;
    pid_t caller;
    nanos started;
    TAILQ_ENTRY(fs_op) link;
    struct cred cred;
    struct node *node;         /* Held, like the next two. */
    struct node *other;        /* May be null. */
    struct open_file *open;    /* May be null. */
    const char *name;          /* In `node`, where that is a directory. */
    bool by_descriptor;        /* The kernel does not retry it after ESTALE. */
    bool housekeeping;         /* Its calls are made even with nobody waiting. */
    bool timed;                /* The statistics count its caller as waiting. */
    bool background;           /* The kernel may have asked with no process waiting. */
    bool watched;              /* The watchdog has looked at its caller. */
    struct range locked_pages; /* By the kernel, until the answer. */
    op_step *when_stalled;     /* May answer, but not finish, once the server seems stuck. */
    op_step *when_abandoned;   /* After the early answer. It may finish. */
    op_step *when_interrupted; /* By any signal. It may not answer. */
    /* Where the caller is the kernel itself: answers, and says so, if it holds up a dying process.
     */
    bool (*release_dying)(struct fs_op *op);

    op_step *next;
    struct waiter waiter;
    struct notice notice;
    struct call call;
    struct node *subject; /* Those that the call in flight reports on. */
    struct node *second_subject;
    enum kernel_news news;
    op_step *then;       /* For the helpers below that take two steps. */
    op_step *after_attr; /* While it waits for deferred attributes. */
};

/* `size` is that of the operation's state, which starts zeroed. These give null once they have
 * seen to an answer with an error. Most operations start through fs/bar.h. */

/* With the credentials that the file was opened with. A null `caller` makes it housekeeping. */
void *op_start_open(const struct fs_caller *caller, struct open_file *open, size_t size);
/* With other credentials than the caller's, who may be null. */
void *op_start_as(const struct fs_caller *caller, struct node *node, const struct cred *cred,
                  size_t size);
/* With a copy of the name, even for a user who is barred from the directory. */
void *op_start_lookup(const struct fs_caller *caller, struct node *dir, const char *name,
                      size_t size);

bool name_too_long(const struct fs *fs, const char *name);

/* The kernel keeps others off the names that a caller changes only until it has its answer. What a
 * killed one's call has done to a name may thus have been undone since. */
static inline bool op_holds_names(const struct fs_op *op)
{
    return op->request != NULL;
}

/* False if the caller is gone, or the kernel did not take it. */
bool op_reply(struct fs_op *op, const struct fs_reply *reply);
/* Answers `error` unless there has been an answer, and frees the operation's state. */
void op_finish(struct fs_op *op, int error);
/* A last step: finishes with the error in the call. */
void op_finish_call(struct fs_op *op);

/* Makes `op->call` on `node`, and takes in what the reply says of it and of `to_dir`. */
void op_call(struct fs_op *op, struct node *node, struct node *to_dir, op_step *next);
/* The waiter or notice to pass to whatever the operation waits for. */
struct waiter *op_wait(struct fs_op *op, op_step *next);
struct notice *op_notice(struct fs_op *op, op_step *next);
/* If it also waits for something, whichever comes first ends both. */
void op_sleep(struct fs_op *op, nanos until, op_step *next);
/* Goes on once the data written to `node` is committed or lost; at once if there is none. */
void op_flush_data(struct fs_op *op, struct node *node, op_step *next);
/* The same for its deferred attributes as well. */
void op_flush(struct fs_op *op, struct node *node, op_step *next);
/* Goes on once it is known whether the locks on its open file's node have survived. */
void op_await_locks(struct fs_op *op, op_step *next);
/* Goes on with fresh attributes, or with an error in the call. */
void op_revalidate(struct fs_op *op, op_step *next);
/* Goes on with 0, EACCES or another error in the call. */
void op_check_rights(struct fs_op *op, unsigned rights, op_step *next);
