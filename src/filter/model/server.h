/* The modelled server: one processor and one disk, each serving calls in order of arrival. */
#pragma once

#include "backend/backend.h"
#include "settings/table.h"

/* Where a READ or WRITE must start to need no seek. */
struct disk_position {
    struct handle file;
    uint64_t offset;
};

struct model_server {
    const struct model_tunables *model;
    nanos processor_free_at;
    nanos disk_free_at;
    struct disk_position head;
    struct disk_position
        cached_run; /* Unstable data goes out in long runs, whatever is read between. */
};

void model_server_init(struct model_server *server, const struct model_tunables *model);
/* Both return when the reply is ready. A repeated call is answered from memory. */
nanos model_server_serve(struct model_server *server, const struct call *call, nanos arrival);
nanos model_server_repeat(struct model_server *server, nanos arrival);
