#include "nfs/v4/calls.h"

#include "base/log.h"
#include "nfs/decode.h"
#include "nfs/v4/client.h"
#include "nfs/v4/complete.h"

static int build_access(struct request4 *request)
{
    build_getattr(request);
    add_step(request, &op4_access, NULL);
    return 0;
}

static int build_statfs(struct request4 *request)
{
    struct call *call = request->call;
    request->places = (struct attr_places){.asked = ATTRS_OF_SPACE, .space = &call->space};
    build_getattr(request);
    add_step(request, &op4_getattr, &request->places);
    return 0;
}

static int build_readdir(struct request4 *request)
{
    request->listing_bytes = (uint32_t)min_u64(listing_bytes(&request->compound.nfs.rpc),
                                               session_read_max(&request->client->session));
    build_getattr(request);
    add_step(request, &op4_readdir, &request->listing_bytes);
    return 0;
}

static void listed(struct request4 *request, int outcome)
{
    /* That is how a cookie's verifier is refused. */
    request_finish(request, request->compound.status == ERR4_NOT_SAME ? ESPIPE : outcome);
}

struct lookup4 {
    struct request4 request;
    struct referral referral;
};

static int build_locations(struct request4 *request)
{
    request->places = (struct attr_places){.asked = ATTR4(FS_LOCATIONS),
                                           .referral = &((struct lookup4 *)request)->referral};
    add_step(request, &op4_putfh, request->call->handle);
    add_step(request, &op4_lookup, NULL);
    add_step(request, &op4_getattr, &request->places);
    return 0;
}

static void located(struct request4 *request, int outcome)
{
    struct client4 *client = request->client;
    struct referral *referral = &((struct lookup4 *)request)->referral;
    if (outcome || !referral->text[0])
        *referral = (struct referral){"another server"};
    if (!client->rpc.policy.impatient && strcmp(referral->text, client->referral.text) != 0)
        log_warning("%s is a referral to %s, which is not followed: mount that by itself",
                    request->call->name, referral->text);
    client->referral = *referral;
    request_finish(request, EREMOTE);
}

static void looked_up(struct request4 *request, int outcome)
{
    if (outcome)
        request->call->found.length = 0;
    if (outcome != EREMOTE) {
        request_finish(request, outcome);
        return;
    }
    request_prepare(request, OP_LOOKUP, NULL)->name = request->call->name;
    request_send(request, &request->extra, PROC_GETATTR, build_locations, located);
}

/* A later session may be smaller than the first. The caller sends the rest, as after any short one.
 */
static int add_transfer(struct request4 *request, unsigned access, uint32_t most,
                        const struct operation4 *operation)
{
    const struct call *call = request->call;
    request->compound.nfs.rpc.length = (uint32_t)min_u64(call->io.length, most);
    add_step(request, &op4_putfh, call->handle);
    add_step(request, operation, &request->stateid);
    return request_io_stateid(request, request->open, access, &request->stateid);
}

static int build_read(struct request4 *request)
{
    return add_transfer(request, SHARE_READ, session_read_max(&request->client->session),
                        &op4_read);
}

/*
 * No GETATTR can show that nobody else wrote just before. So the reply has no `before`, which tells
 * the cache that the change is ours, but not only ours for certain: the next open reads afresh.
 */
static int build_write(struct request4 *request)
{
    int outcome = add_transfer(request, SHARE_WRITE, session_write_max(&request->client->session),
                               &op4_write);
    add_optional_step(request, &op4_describe, &request->call->object);
    return outcome;
}

static int build_commit(struct request4 *request)
{
    add_step(request, &op4_putfh, request->call->handle);
    add_step(request, &op4_commit, NULL);
    return 0;
}

struct attribute_change {
    struct request4 request;
    struct change_info before;
    char user[OWNER_NAME_MAX];
    char group[OWNER_NAME_MAX];
    bool by_name;
};

static int build_setattr(struct request4 *request)
{
    struct call *call = request->call;
    add_step(request, &op4_putfh, call->handle);
    add_step(request, &op4_describe, &((struct attribute_change *)request)->before);
    add_step(request, &op4_setattr, &request->setattr);
    add_optional_step(request, &op4_describe, &call->object);
    return request_io_stateid(request, call->set.fields & SET_SIZE ? request->open : NULL,
                              SHARE_WRITE, &request->setattr.stateid);
}

static request_step send_setattr;

static void attributes_set(struct request4 *request, int outcome)
{
    const struct attribute_change *change = (struct attribute_change *)request;
    const struct attr *before = &change->before.after;
    struct change_info *object = &request->call->object;
    if (request->compound.status == ERR4_BADOWNER && !change->by_name) {
        request->client->wants_owner_names = true;
        send_setattr(request, 0);
        return;
    }
    /* The steps are not atomic. But another's write between them would show, or else the file was
     * empty at one end, and so nothing cached outlives the call. */
    bool unwritten = before->mtime == object->after.mtime && before->size == object->after.size;
    bool empty = S_ISREG(before->mode) && (!before->size || !object->after.size);
    object->has_before = object->has_after && !request->in_doubt && (unwritten || empty);
    object->change_before = before->change;
    request_complete(request, outcome);
}

/* Numbers, until the server has refused one. Without a name here, the number may still do. */
static void send_setattr(struct request4 *request, int outcome)
{
    struct attribute_change *change = (struct attribute_change *)request;
    struct owners *owners = &request->client->owners;
    struct owner_wait *wait = &request->compound.unmapped;
    const struct new_attr *set = &request->call->set;
    change->by_name = request->client->wants_owner_names;
    if (change->by_name && set->fields & SET_UID &&
        owners_name(owners, OWNER_USER, set->uid, change->user, wait))
        request->setattr.names.user = change->user;
    if (change->by_name && set->fields & SET_GID &&
        owners_name(owners, OWNER_GROUP, set->gid, change->group, wait))
        request->setattr.names.group = change->group;
    if (wait->count)
        request_await_owners(request, send_setattr, outcome);
    else
        request_send(request, request->call, PROC_SETATTR, build_setattr, attributes_set);
}

static int build_create(struct request4 *request)
{
    struct call *call = request->call;
    add_step(request, &op4_putfh, call->handle);
    add_step(request, &op4_create, request->changes);
    add_optional_step(request, &op4_getfh, &call->found);
    add_optional_step(request, &op4_describe, &call->other);
    add_optional_step(request, &op4_putfh, call->handle);
    add_optional_step(request, &op4_describe, &call->object);
    return call->op == OP_MKNOD && !type_of_mode(call->set.mode) ? EINVAL : 0;
}

static int build_remove(struct request4 *request)
{
    add_step(request, &op4_putfh, request->call->handle);
    add_step(request, &op4_remove, request->changes);
    add_optional_step(request, &op4_describe, &request->call->object);
    return 0;
}

/* REMOVE would as soon take a file that another client has put in the directory's place. */
static int build_rmdir(struct request4 *request)
{
    add_step(request, &op4_putfh, request->call->handle);
    add_step(request, &op4_lookup, NULL);
    add_step(request, &op4_verify_dir, NULL);
    return build_remove(request);
}

static void directory_changed(struct request4 *request, int outcome)
{
    if (!outcome)
        note_directory_change(&request->call->object, &request->changes[0]);
    request_complete(request, outcome);
}

static int build_move(struct request4 *request)
{
    struct call *call = request->call;
    add_step(request, &op4_putfh, call->handle);
    add_step(request, &op4_savefh, NULL);
    add_step(request, &op4_putfh, call->to_dir);
    if (call->op == OP_LINK)
        add_step(request, &op4_link, &request->changes[1]);
    else
        add_step(request, &op4_rename, request->changes);
    add_optional_step(request, &op4_describe, &call->other);
    add_optional_step(request, &op4_putfh, call->handle);
    add_optional_step(request, &op4_describe, &call->object);
    return 0;
}

static void moved(struct request4 *request, int outcome)
{
    if (!outcome)
        note_directory_change(&request->call->other, &request->changes[1]);
    bool onto_full_directory = request->call->op == OP_RENAME && outcome == EEXIST;
    directory_changed(request, onto_full_directory ? ENOTEMPTY : outcome);
}

static const struct call_kind {
    request_builder *build;
    request_step *then;
    size_t size; /* Of a struct that starts with the request, if it needs more. */
} kinds[OP_COUNT] = {
    [OP_GETATTR] = {build_getattr, request_finish, 0},
    [OP_SETATTR] = {build_setattr, attributes_set, sizeof(struct attribute_change)},
    [OP_LOOKUP] = {build_lookup, looked_up, sizeof(struct lookup4)},
    [OP_ACCESS] = {build_access, request_finish, 0},
    [OP_READLINK] = {build_readlink, request_finish, 0},
    [OP_READ] = {build_read, request_finish, 0},
    [OP_WRITE] = {build_write, request_finish, 0},
    [OP_COMMIT] = {build_commit, request_finish, 0},
    [OP_MKDIR] = {build_create, directory_changed, 0},
    [OP_SYMLINK] = {build_create, directory_changed, 0},
    [OP_MKNOD] = {build_create, directory_changed, 0},
    [OP_REMOVE] = {build_remove, directory_changed, 0},
    [OP_RMDIR] = {build_rmdir, directory_changed, 0},
    [OP_RENAME] = {build_move, moved, 0},
    [OP_LINK] = {build_move, moved, 0},
    [OP_READDIR] = {build_readdir, listed, 0},
    [OP_STATFS] = {build_statfs, request_finish, 0},
};

static struct range touched_by(const struct call *call)
{
    if (call->op == OP_READ || call->op == OP_WRITE)
        return (struct range){call->io.offset, call->io.offset + call->io.length};
    return call->op == OP_SETATTR && call->set.fields & SET_SIZE ? WHOLE_FILE : (struct range){0};
}

void calls_submit(struct client4 *client, struct call *call)
{
    const struct call_kind *kind = &kinds[call->op];
    if (!kind->build) {
        finish_unsent(client, call, EOPNOTSUPP);
        return;
    }
    struct request4 *request = request_create(client, call, max_u64(kind->size, sizeof *request));
    if (!request)
        return;
    request->touched = touched_by(call);
    request->modifies = op_properties[call->op].changes;
    if (call->op == OP_SETATTR)
        send_setattr(request, 0);
    else
        request_send(request, call, call_proc(call), kind->build, kind->then);
}
