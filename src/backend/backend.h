/*
 * The one seam between the filesystem and a server: asynchronous calls on opaque handles.
 *
 * A backend owns retries. It finishes a call only with the server's answer or with a final error,
 * and it has checked every length, count and name in what it hands back. Calls finish in any order.
 */
#pragma once

#include "backend/call.h"

/* What a backend reports unasked, from the loop. It reclaims what the server forgets by itself. */
struct backend_events {
    /* The server may have forgotten its locks. Until the end, I/O that relies on one must wait,
     * and the backend holds new lock calls back. The two alternate. */
    void (*recovery_began)(struct backend_events *events);
    void (*recovery_ended)(struct backend_events *events);
    /* Between those two: the lock, which was taken with `state`, is gone. */
    void (*state_lost)(struct backend_events *events, struct open_state *state,
                       const struct lock_request *lock);
};

struct backend {
    /* Cannot fail: a call that cannot be sent finishes with an error. */
    void (*submit)(struct backend *backend, struct call *call);
    /* Before the first lock call. Null ends the reports. */
    void (*listen)(struct backend *backend, struct backend_events *events);
    /* False while it has work of its own to finish on the server, which `abort` would drop. */
    bool (*quiet)(struct backend *backend);
    /* Gives up on the server: all calls, later ones too, finish at once with ESHUTDOWN. */
    void (*abort)(struct backend *backend);
    /* Frees the backend and any that it wraps. No call may be unfinished. */
    void (*destroy)(struct backend *backend);
    bool has_extensions; /* Its protocol has the operations of NFSv4.2. */
};
