/*
 * A call that is executed twice fails on its own first effect, with EEXIST or ENOENT. This is what
 * tells whether the server looks as that call would have left it.
 */
#pragma once

#include "nfs/call.h"

/* What earlier replies have shown. All zero is nothing. */
struct evidence {
    /* A reading of the server's clock, from a ctime that it reported. */
    struct clock_sample {
        nanos server;
        nanos local;
    } clock;
    /* The last uid whose creation the server gave to another owner. */
    struct {
        uint32_t asked;
        uint32_t got;
    } squash;
};

void evidence_observe(struct evidence *evidence, const struct rpc_call *rpc, int outcome,
                      nanos now);
/* A time that the server's clock has certainly reached. */
nanos evidence_server_time(const struct evidence *evidence, nanos now);

/* Never for an exclusive creation: the server recognises its verifier. */
bool may_be_own_doing(enum proc proc, const struct call *call, int error);
/* `not_before` is the server's time when the call was first sent. */
bool evidence_of_creation(const struct evidence *evidence, enum proc proc, const struct call *call,
                          const struct attr *found, nanos not_before);
bool evidence_of_change(const struct change_info *directory, nanos not_before);
/* Whether `found` is what a LINK or RENAME would have put under the new name. */
bool evidence_of_move(enum proc proc, const struct call *call, const struct handle *found);

/* Each exclusive creation takes the next. */
uint64_t first_create_verifier(void);

static inline bool proc_creates(enum proc proc)
{
    return proc == PROC_CREATE || proc == PROC_MKDIR || proc == PROC_SYMLINK || proc == PROC_MKNOD;
}
