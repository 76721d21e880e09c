/*
 * A FUSE request that has to wait. An operation embeds one at the start of its own state, and goes
 * from step to step until it finishes it.
 *
 * A dying caller is answered early, which leaves `req` null. The steps still run to their end, so
 * nothing is torn down half-way, but they start no further call: what a killed process had not yet
 * sent must not happen behind the back of later ones.
 */
#pragma once

#include "fuse/invalidate.h"
#include "meta/node.h"

struct request;
typedef void request_step(struct request *request);

enum access_source { ACCESS_MAY_BE_CACHED, ACCESS_FROM_SERVER };

struct access_question {
    unsigned rights;
    enum access_source source;
    request_step *next;
};

struct request {
    struct fs *fs;
    fuse_req_t req;
    pid_t caller;
    nanos started;
    TAILQ_ENTRY(request) link;
    struct cred cred;
    struct node *node;          /* Held, like the next two. */
    struct node *other;         /* May be null. */
    struct open_file *open;     /* May be null. */
    const char *name;           /* In `node`, where that is a directory. */
    bool housekeeping;          /* Its calls are made even with nobody waiting. */
    request_step *when_stalled; /* May answer from the cache once the server seems stuck. */

    request_step *next;
    struct waiter waiter;
    struct notice notice;
    struct timer timer;
    struct call call;
    struct node *subject; /* Those that the call in flight reports on. */
    struct node *second_subject;
    enum kernel_copy kernel;
    struct access_question access; /* That of an ACCESS in flight. */
};

/* `size` is that of the operation's state, which starts zeroed. Without memory, these answer
 * ENOMEM and return null. */
void *request_start(fuse_req_t req, fuse_ino_t ino, size_t size);
void *request_start_as(fuse_req_t req, fuse_ino_t ino, const struct cred *cred, size_t size);
/* For a name in a directory. It answers ENAMETOOLONG itself. */
void *request_start_named(fuse_req_t req, fuse_ino_t dir, const char *name, size_t size);
/* With the credentials that the file was opened with. A null `req` makes it housekeeping. */
void *request_start_open(fuse_req_t req, struct open_file *open, size_t size);
/* Work of our own, which nobody waits for. */
void *request_start_housekeeping(struct node *node, const struct cred *cred, size_t size);

bool name_too_long(const struct fs *fs, const char *name);

/* Whether its caller has had ESTALE since this was last asked. The kernel retries only once. */
bool request_is_retry(const struct request *request);

/* Takes `req` for a reply; null if the caller is gone. */
fuse_req_t request_take(struct request *request);
/* Answers `error` unless there has been an answer, and frees the operation's state. */
void request_finish(struct request *request, int error);

/* Makes `request->call` on `node`, and takes in what the reply says of it and of `to_dir`. */
void request_call(struct request *request, struct node *node, struct node *to_dir,
                  request_step *next);
/* The waiter to pass to whatever the request waits for. */
struct waiter *request_wait(struct request *request, request_step *next);
/* If it also waits for something, whichever comes first ends both. */
void request_sleep(struct request *request, nanos until, request_step *next);
/* Goes on once the data written to its node is committed or lost; at once if there is none. */
void request_flush(struct request *request, request_step *next);
void request_flush_node(struct request *request, struct node *node, request_step *next);
/* Goes on with fresh attributes, or with an error in the call. */
void request_revalidate(struct request *request, request_step *next);

/* Answers all that wait with `error`. */
void requests_abandon(struct fs *fs, int error);
