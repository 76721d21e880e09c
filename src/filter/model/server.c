#include "filter/model/server.h"

void model_server_init(struct model_server *server, const struct model_tunables *model)
{
    *server = (struct model_server){.model = model};
}

static nanos occupy(nanos *free_at, nanos ready, nanos cost)
{
    if (!cost)
        return ready;
    *free_at = max_i64(ready, *free_at) + cost;
    return *free_at;
}

static nanos time_at(uint64_t rate, uint64_t bytes)
{
    return rate ? (nanos)(bytes * (uint64_t)SECOND / rate) : 0;
}

static nanos copy_cost(const struct model_tunables *model, const struct call *call)
{
    uint64_t bytes = min_u64(range_length(call->region.range), COPY_BYTES_MAX);
    return 2 * model->disk_seek_time + time_at(model->disk_read_rate, bytes) +
           time_at(model->disk_write_rate, bytes) + model->disk_sync_time;
}

static nanos transfer_cost(const struct model_server *server, struct disk_position *position,
                           const struct call *call, uint64_t rate)
{
    bool continues =
        position->offset == call->io.offset && handle_equal(&position->file, call->handle);
    handle_copy(&position->file, call->handle);
    position->offset = call->io.offset + call->io.length;
    nanos seek = continues ? 0 : server->model->disk_seek_time;
    return seek + time_at(rate, call->io.length);
}

/* An unstable WRITE is answered at once, and keeps the disk busy afterwards. */
static nanos serve_write(struct model_server *server, const struct call *call, nanos ready)
{
    const struct model_tunables *model = server->model;
    if (call->io.stable == WRITE_UNSTABLE) {
        occupy(&server->disk_free_at, ready,
               transfer_cost(server, &server->cached_run, call, model->disk_write_rate));
        return ready;
    }
    nanos cost = transfer_cost(server, &server->head, call, model->disk_write_rate);
    return occupy(&server->disk_free_at, ready, cost + model->disk_sync_time);
}

nanos model_server_repeat(struct model_server *server, nanos arrival)
{
    return occupy(&server->processor_free_at, arrival, server->model->server_rpc_time);
}

nanos model_server_serve(struct model_server *server, const struct call *call, nanos arrival)
{
    const struct model_tunables *model = server->model;
    nanos ready = model_server_repeat(server, arrival);
    switch (call->op) {
    case OP_READ:
        return occupy(&server->disk_free_at, ready,
                      transfer_cost(server, &server->head, call, model->disk_read_rate));
    case OP_WRITE:
        return serve_write(server, call, ready);
    case OP_COMMIT:
        ready = max_i64(ready, server->disk_free_at);
        return occupy(&server->disk_free_at, ready, model->disk_sync_time);
    case OP_COPY:
        return occupy(&server->disk_free_at, ready, copy_cost(model, call));
    case OP_SETATTR:
    case OP_CREATE:
    case OP_MKDIR:
    case OP_SYMLINK:
    case OP_MKNOD:
    case OP_REMOVE:
    case OP_RMDIR:
    case OP_RENAME:
    case OP_LINK:
    case OP_ALLOCATE:
    case OP_DEALLOCATE:
    case OP_SETXATTR:
    case OP_REMOVEXATTR:
        return occupy(&server->disk_free_at, ready, model->disk_sync_time);
    default:
        return ready;
    }
}
