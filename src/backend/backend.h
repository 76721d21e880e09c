/*
 * The one seam between the filesystem and a server: asynchronous calls on opaque handles.
 *
 * A backend owns retries. It finishes a call only with the server's answer or with a final error,
 * and it has checked every length, count and name in what it hands back. Calls finish in any order.
 */
#pragma once

#include "backend/call.h"

struct lock_watcher {
    /* From the loop: the server may have restarted, and so forgotten the locks it had granted. */
    void (*in_doubt)(struct lock_watcher *watcher);
};

struct backend {
    /* Cannot fail: a call that cannot be sent finishes with an error. */
    void (*submit)(struct backend *backend, struct call *call);
    /* Set while locks are held, and null otherwise. The backend then notices a restart even when
     * idle. */
    void (*watch_locks)(struct backend *backend, struct lock_watcher *watcher);
    /* Gives up on the server: all calls, later ones too, finish at once with ESHUTDOWN. */
    void (*abort)(struct backend *backend);
    /* Frees the backend and any that it wraps. No call may be unfinished. */
    void (*destroy)(struct backend *backend);
};
