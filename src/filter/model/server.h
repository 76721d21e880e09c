/* The modelled server: one processor and one disk, each serving calls in order of arrival. */
#pragma once

#include "backend/backend.h"
#include "settings/table.h"

/* Where a READ or WRITE must start to need no seek. */
struct position {
    struct handle file;
    uint64_t offset;
};

struct server {
    const struct model_tunables *model;
    nanos processor_free_at;
    nanos disk_free_at;
    struct position head;
    struct position cached_run; /* Unstable data goes out in long runs, whatever is read between. */
};

void server_init(struct server *server, const struct model_tunables *model);
/* Both return when the reply is ready. A repeated call is answered from memory. */
nanos server_serve(struct server *server, const struct call *call, nanos arrival);
nanos server_repeat(struct server *server, nanos arrival);
