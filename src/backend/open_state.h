/* What the server knows of one user having one file open. */
#pragma once

#include "base/cred.h"

/*
 * A backend embeds it in a record of its own. All who have one file open with equal credentials
 * get the same one, so two compare by address.
 */
struct open_state {
    struct cred cred;
    unsigned references;
    void (*close)(struct open_state *state); /* After the last reference. It waits for nothing. */
};

static inline struct open_state *open_state_hold(struct open_state *state)
{
    state->references++;
    return state;
}

static inline void open_state_release(struct open_state *state)
{
    if (--state->references == 0)
        state->close(state);
}
