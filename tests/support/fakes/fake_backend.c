#include "fakes/fake_backend.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct range range_of(const struct call *call)
{
    return (struct range){call->io.offset, call->io.offset + call->io.length};
}

static void submit(struct backend *backend, struct call *call)
{
    struct fake_backend *fake = CONTAINER_OF(backend, struct fake_backend, backend);
    if (call->handle == fake->stalled) {
        TAILQ_INSERT_TAIL(&fake->stalled_calls, call, link);
        return;
    }
    for (size_t i = 0; call->op == OP_WRITE && i < fake->pending_count; i++) {
        const struct call *other = fake->pending[i].call;
        if (other->op == OP_WRITE)
            assert_true(range_empty(range_intersect(range_of(call), range_of(other))));
    }
    assert_in_range(fake->pending_count, 0, FAKE_PENDING_MAX - 1);
    fake->pending[fake->pending_count++] = (struct pending_call){call, false};
    if (fake->log_count < FAKE_LOG_MAX)
        fake->log[fake->log_count++] = (struct logged_call){
            call->op, call->io.offset, call->io.length, call->io.stable, call->cred->uid};
}

void fake_init(struct fake_backend *fake, uint64_t seed)
{
    fake->backend.submit = submit;
    TAILQ_INIT(&fake->stalled_calls);
    fake->random = seed * 2654435761U + 1;
}

uint64_t fake_random(struct fake_backend *fake, uint64_t bound)
{
    fake->random = fake->random * 6364136223846793005U + 1442695040888963407U;
    return (fake->random >> 24) % bound;
}

static uint32_t perhaps_fewer(struct fake_backend *fake, uint64_t count)
{
    bool cut = count > 1 && fake_random(fake, 100) < fake->short_percent;
    return cut ? 1 + fake_random(fake, count - 1) : count;
}

static void run_read(struct fake_backend *fake, struct io *io)
{
    uint64_t left = fake->attr.size - min_u64(io->offset, fake->attr.size);
    io->count = perhaps_fewer(fake, min_u64(io->length, left));
    io->eof = io->count == left;
    memcpy(buffer_room(io->into), fake->data + io->offset, io->count);
}

static void run_write(struct fake_backend *fake, struct io *io)
{
    io->count = perhaps_fewer(fake, io->length);
    uint64_t gathered = 0;
    for (size_t i = 0; i < io->pieces->count; i++) {
        if (gathered < io->count)
            memcpy(fake->data + io->offset + gathered, io->pieces->vectors[i].iov_base,
                   min_u64(io->pieces->vectors[i].iov_len, io->count - gathered));
        gathered += io->pieces->vectors[i].iov_len;
    }
    assert_int_equal(gathered, io->length);
    fake->attr.size = max_u64(fake->attr.size, io->offset + io->count);
    fake->attr.mtime = (nanos)++fake->attr.change;
    io->committed = fake->never_stable ? WRITE_UNSTABLE : io->stable;
    if (io->committed != WRITE_UNSTABLE) {
        memcpy(fake->durable + io->offset, fake->data + io->offset, io->count);
        fake->durable_size = max_u64(fake->durable_size, io->offset + io->count);
    }
}

static void run(struct fake_backend *fake, struct call *call)
{
    call->error = call->op == OP_COMMIT && fake->commit_error ? fake->commit_error : fake->error;
    if (fake->refused_uid && call->cred->uid == fake->refused_uid)
        call->error = EACCES;
    if (call->error)
        return;
    call->object = (struct change_info){.has_before = true,
                                        .has_after = true,
                                        .change_before = fake->attr.change,
                                        .after = fake->attr};
    if (call->op == OP_READ) {
        run_read(fake, &call->io);
    } else if (call->op == OP_WRITE) {
        run_write(fake, &call->io);
    } else {
        if (fake->forgetful)
            fake_crash(fake);
        memcpy(fake->durable, fake->data, fake->durable_size = fake->attr.size);
    }
    call->io.verifier = fake->verifier;
    call->object.after = fake->attr;
}

bool fake_step(struct fake_backend *fake)
{
    if (fake->pending_count == 0)
        return false;
    struct pending_call *pending = &fake->pending[fake_random(fake, fake->pending_count)];
    struct call *call = pending->call;
    if (!pending->run) {
        pending->run = true;
        run(fake, call);
    } else {
        *pending = fake->pending[--fake->pending_count];
        call->done(call);
    }
    return true;
}

void fake_unstall(struct fake_backend *fake)
{
    fake->stalled = NULL;
    struct call *call;
    while ((call = TAILQ_FIRST(&fake->stalled_calls))) {
        TAILQ_REMOVE(&fake->stalled_calls, call, link);
        submit(&fake->backend, call);
    }
}

void fake_crash(struct fake_backend *fake)
{
    memcpy(fake->data, fake->durable, fake->attr.size);
    fake->attr.size = fake->durable_size;
    fake->verifier++;
}

void fake_truncate(struct fake_backend *fake, uint64_t size)
{
    if (size < fake->attr.size) {
        memset(fake->data + size, 0, fake->attr.size - size);
        memset(fake->durable + size, 0, fake->attr.size - size);
    }
    fake->attr.size = fake->durable_size = size;
    fake->attr.mtime = (nanos)++fake->attr.change;
}
