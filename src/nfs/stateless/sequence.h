/* A call in progress: its own RPC, then any that complete or check the answer, one at a time. */
#pragma once

#include "nfs/stateless/client.h"

struct job;
typedef void job_step(struct job *job, int error);

struct job {
    struct request request;
    struct client *client;
    struct call *call;
    enum proc proc; /* The call's own. */
    job_step *then;
    job_step *last;      /* Takes the outcome in place of the caller, if it is set. */
    nanos not_before;    /* No change made by this call bears an earlier time on the server. */
    int error;           /* Stands while further RPCs look into it or tidy up. */
    bool holds_verifier; /* The new file still has it for times, and no mode. */
    char temporary[40];  /* The name under which NFSv2 creates exclusively. */
    enum proc extra_proc;
    struct call extra; /* The present RPC, when it is not the call's own. */
};

void job_send_own(struct job *job, job_step *then);
/* Clears `extra` for another RPC, which job_send_extra sends once its arguments are filled in. */
struct call *job_prepare(struct job *job, enum proc proc, const struct handle *handle,
                         const char *name);
void job_send_extra(struct job *job, job_step *then);
void job_finish(struct job *job, int error);

/* complete.c: fetches the results that backend.h promises and the server left out. */
void complete_results(struct job *job, int error);
/* Gives the call the object that the extra LOOKUP or CREATE found. */
void complete_adopt(struct job *job);

/* replay.c */
void replay_observe(struct client *client, const struct request *request, int error, nanos now);
/* A time that the server's clock has certainly reached. */
nanos replay_server_time(const struct client *client, nanos now);
/* Whether `error` may only mean that the job's first transmission was executed too. */
bool replay_suspected(const struct job *job, int error);
/* Looks at the server, and finishes the job with `error` or as a success. */
void replay_examine(struct job *job, int error);

/* Sends the job's own procedure, or what stands in for it. */
void job_start(struct job *job);

/* open.c: OPEN and CREATE, for servers that keep no state. */
void open_start(struct job *job);

/* missing2.c: the calls that NFSv2 lacks. */
/* A guess from the mode, which knows nothing of squashing. The server still checks each call. */
unsigned rights_by_mode(const struct cred *cred, const struct attr *attr);
void missing2_access(struct job *job);
void missing2_exclusive_create(struct job *job);

static inline bool proc_creates(enum proc proc)
{
    return proc == PROC_CREATE || proc == PROC_MKDIR || proc == PROC_SYMLINK || proc == PROC_MKNOD;
}
