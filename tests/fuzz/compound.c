/* Any reply to any NFSv4 operation is refused, or keeps the promises of backend/call.h. */
#include "results.h"

#include "nfs/v4/wire/extensions.h"

enum { ASKED = 64, SEEK_FROM = 10 };

/* An input's first byte indexes this, so add at the end. */
static const struct operation4 *const operations[] = {
    &op4_getfh,  &op4_describe,     &op4_getattr,     &op4_access,         &op4_readlink,
    &op4_read,   &op4_write,        &op4_commit,      &op4_setattr,        &op4_create,
    &op4_rename, &op4_readdir,      &op4_open,        &op4_close,          &op4_lock,
    &op4_lockt,  &op4_test_stateid, &op4_exchange_id, &op4_create_session, &op4_sequence,
    &op4_seek,   &op4_copy,         &op4_getxattr,    &op4_listxattrs,     &op4_setxattr,
};

union step_data {
    struct handle handle;
    struct change_info info;
    struct attr_places places;
    struct directory_change changes[2];
    struct open_arguments open;
    struct lock_arguments lock;
    struct stateid_test test;
    struct exchange_id exchange;
    struct create_session create;
    struct sequence4 sequence;
    struct seek4 seek;
    struct copy4 copy;
    struct xattr_results xattrs;
};

static void prepare(const struct operation4 *operation, struct call *call, union step_data *step,
                    char *buffer)
{
    static struct space space;
    static struct limits4 limits;
    static struct referral referral;
    if (operation == &op4_getattr) {
        step->places =
            (struct attr_places){.asked = ATTRS_OF_SPACE | ATTRS_OF_LIMITS | ATTR4(FS_LOCATIONS),
                                 .space = &space,
                                 .limits = &limits,
                                 .referral = &referral};
    } else if (operation == &op4_readdir) {
        call->listing.plus = true;
    } else if (operation == &op4_seek) {
        call->region.range.start = SEEK_FROM;
    } else if (operation == &op4_copy) {
        step->copy.length = ASKED;
    } else if (operation == &op4_read || operation == &op4_getxattr ||
               operation == &op4_listxattrs) {
        call->io = (struct io){.length = ASKED};
        call->io.data = buffer;
    }
}

static void check_names(const struct io *io)
{
    assert(io->count <= ASKED && (!io->count || !io->data[io->count - 1]));
    for (const char *name = io->data; name < io->data + io->count; name += strlen(name) + 1)
        assert(strlen(name) > strlen(XATTR_NAMESPACE));
}

static void check_results(const struct operation4 *operation, struct call *call,
                          const union step_data *step)
{
    if (operation == &op4_getfh)
        assert(step->handle.length && step->handle.length <= HANDLE_MAX);
    if (operation == &op4_describe)
        assert(step->info.has_after && step->info.after.size <= INT64_MAX &&
               step->info.after.mode & S_IFMT);
    if (operation == &op4_read || operation == &op4_write)
        assert(call->io.count <= ASKED && (call->io.count || call->io.eof));
    if (operation == &op4_readlink)
        fuzz_check_link_text(call->text);
    if (operation == &op4_readdir)
        fuzz_check_listing(&call->listing);
    if (operation == &op4_open)
        assert(step->open.opened && !stateid_anonymous(&step->open.stateid));
    if (operation == &op4_create_session)
        assert(step->create.granted.slots);
    if (operation == &op4_seek && step->seek.found)
        assert(call->region.result >= SEEK_FROM && call->region.result <= INT64_MAX);
    if (operation == &op4_copy)
        assert(call->region.result <= ASKED);
    if (operation == &op4_getxattr)
        assert(call->io.count <= ASKED);
    if (operation == &op4_listxattrs)
        check_names(&call->io);
}

/* The rest of the input is the reply to a COMPOUND of that operation, after the RPC's header. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2 || data[0] >= ARRAY_LENGTH(operations))
        return 0;
    const struct operation4 *operation = operations[*data++];
    size--;
    char *reply = memcpy(malloc(size), data, size);
    struct buffer buffer = {.bytes = malloc(ASKED)};
    struct call call = {0};
    union step_data step;
    memset(&step, 0, sizeof step);
    prepare(operation, &call, &step, buffer.bytes);
    struct compound compound = {
        .nfs = {.call = &call, .rpc = {.length = ASKED, .receive.buffer = &buffer}}};
    compound_add(&compound, operation, &step);

    ZDR zdr;
    zdrmem_create(&zdr, reply, (uint32_t)size, ZDR_DECODE);
    bool sound = compound_decode(&zdr, &compound);
    if (sound && compound_errno(&compound) == 0)
        check_results(operation, &call, &step);
    if (sound && operation == &op4_lockt && compound.status == ERR4_DENIED)
        assert(call.lock.range.start <= call.lock.range.end);
    zdr_destroy(&zdr);
    free(buffer.bytes);
    free(reply);
    return 0;
}
