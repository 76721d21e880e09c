/* The operations on attributes, data and names, in terms of ../files.c and ../directories.c. */
#include "internal.h"

enum { COOKIES_RESERVED = 2, ALL_RIGHTS = 2 * RIGHT_EXECUTE - 1 };

#define ATTRS_SUPPORTED                                                                            \
    (ATTRS_ESSENTIAL | ATTR4(LEASE_TIME) | ATTR4(FILEHANDLE) | ATTR4(FILEID) | ATTR4(MODE) |       \
     ATTR4(NUMLINKS) | ATTR4(OWNER) | ATTR4(OWNER_GROUP) | ATTR4(TIME_ACCESS) |                    \
     ATTR4(TIME_METADATA) | ATTR4(TIME_MODIFY))

struct server_call call_in(const struct run *run, enum proc proc)
{
    const struct served_compound *served = run->served;
    return (struct server_call){
        .client = served->client, .proc = proc, .submitted = served->submitted, .uid = served->uid};
}

static uint32_t status_of(int error)
{
    static const uint32_t statuses[] = {
        [ENOENT] = ERR4_NOENT, [EEXIST] = ERR4_EXIST,       [EFBIG] = ERR4_FBIG,
        [ENOSPC] = ERR4_NOSPC, [ENOTEMPTY] = ERR4_NOTEMPTY, [EOPNOTSUPP] = ERR4_NOTSUPP};
    if (error && ((size_t)error >= ARRAY_LENGTH(statuses) || !statuses[error]))
        fail_seed("the server has no status for error %d", error);
    return statuses[error];
}

uint32_t serve_putfh(struct run *run)
{
    struct handle handle = {0};
    get_handle(&run->in, &handle);
    return (run->current = object_by_handle(&handle)) ? 0 : ERR4_STALE;
}

uint32_t serve_putrootfh(struct run *run)
{
    run->current = server_root();
    return 0;
}

static void write_handle(struct xdr *out, const struct object *object)
{
    struct handle handle = object_handle(object);
    put_opaque(out, handle.bytes, handle.length);
}

uint32_t serve_getfh(struct run *run)
{
    write_handle(&run->out, run->current);
    return 0;
}

uint32_t serve_savefh(struct run *run)
{
    run->saved = run->current;
    return 0;
}

static uint64_t read_bitmap(struct xdr *in)
{
    xdr_require(in, get_u32(in) == 2);
    uint64_t low = get_u32(in);
    return low | (uint64_t)get_u32(in) << 32;
}

static void write_time(struct xdr *out, nanos time)
{
    put_u64(out, (uint64_t)(time / SECOND));
    put_u32(out, (uint32_t)(time % SECOND));
}

static void write_id(struct xdr *out, uint32_t id)
{
    char digits[16];
    sprintf(digits, "%" PRIu32, id);
    put_string(out, digits);
}

static void write_attributes(struct xdr *out, const struct object *object, uint64_t asked)
{
    const struct attr *attr = &object->attr;
    put_bitmap(out, asked & ATTRS_SUPPORTED);
    uint32_t begun = put_length_begin(out);
    if (asked & ATTR4(TYPE))
        put_u32(out, type_of_mode(attr->mode));
    if (asked & ATTR4(CHANGE))
        put_u64(out, attr->change);
    if (asked & ATTR4(SIZE))
        put_u64(out, attr->size);
    if (asked & ATTR4(LEASE_TIME))
        put_u32(out, lease_seconds());
    if (asked & ATTR4(FILEHANDLE))
        write_handle(out, object);
    if (asked & ATTR4(FILEID))
        put_u64(out, attr->fileid);
    if (asked & ATTR4(MODE))
        put_u32(out, attr->mode & ALLPERMS);
    if (asked & ATTR4(NUMLINKS))
        put_u32(out, attr->nlink);
    if (asked & ATTR4(OWNER))
        write_id(out, attr->uid);
    if (asked & ATTR4(OWNER_GROUP))
        write_id(out, attr->gid);
    if (asked & ATTR4(TIME_ACCESS))
        write_time(out, attr->atime);
    if (asked & ATTR4(TIME_METADATA))
        write_time(out, attr->ctime);
    if (asked & ATTR4(TIME_MODIFY))
        write_time(out, attr->mtime);
    put_length_end(out, begun);
}

uint32_t serve_getattr(struct run *run)
{
    write_attributes(&run->out, run->current, read_bitmap(&run->in));
    return 0;
}

uint32_t serve_verify(struct run *run)
{
    xdr_require(&run->in, read_bitmap(&run->in) == ATTR4(TYPE));
    get_u32(&run->in);
    return get_u32(&run->in) == type_of_mode(run->current->attr.mode) ? 0 : ERR4_NOT_SAME;
}

uint32_t serve_access(struct run *run)
{
    put_u32(&run->out, get_u32(&run->in));
    put_u32(&run->out, ALL_RIGHTS);
    return 0;
}

/* Only what ../files.c heeds. */
/* False if the server is to take its own time. */
static bool read_new_time(struct xdr *in, nanos *time)
{
    if (!get_u32(in))
        return false;
    *time = (nanos)get_u64(in) * SECOND;
    *time += get_u32(in);
    return true;
}

/* No simulated process sets an owner, and modes are not kept. */
struct new_attr read_new_attr(struct xdr *in)
{
    uint64_t present = read_bitmap(in);
    struct new_attr set = {0};
    get_u32(in); /* The length of the values. */
    if (present & ATTR4(SIZE)) {
        set.fields |= SET_SIZE;
        set.size = get_u64(in);
    }
    skip_words(in, present & ATTR4(MODE) ? 1 : 0);
    if (present & ATTR4(TIME_ACCESS_SET))
        read_new_time(in, &set.atime);
    if (present & ATTR4(TIME_MODIFY_SET))
        set.fields |= read_new_time(in, &set.mtime) ? SET_MTIME : SET_MTIME_NOW;
    return set;
}

uint32_t serve_setattr(struct run *run)
{
    struct server_call sent = call_in(run, PROC_SETATTR);
    uint32_t status = check_io(run, SHARE_WRITE);
    sent.call.set = read_new_attr(&run->in);
    if (status && sent.call.set.fields & SET_SIZE)
        return status;
    files_execute(&sent, run->current, NULL);
    put_bitmap(&run->out, 0);
    return 0;
}

uint32_t serve_read(struct run *run)
{
    static char data[FILE_BYTES_MAX];
    struct server_call sent = call_in(run, PROC_READ);
    struct io *io = &sent.call.io;
    uint32_t status = check_io(run, SHARE_READ);
    io->offset = get_u64(&run->in);
    io->length = get_u32(&run->in);
    if (status)
        return status;
    files_execute(&sent, run->current, data);
    put_u32(&run->out, io->eof);
    put_opaque(&run->out, data, io->count);
    return 0;
}

uint32_t serve_write(struct run *run)
{
    struct server_call sent = call_in(run, PROC_WRITE);
    struct io *io = &sent.call.io;
    uint32_t status = check_io(run, SHARE_WRITE);
    io->offset = get_u64(&run->in);
    io->stable = (enum stability)get_u32(&run->in);
    struct xdr_bytes data = get_opaque(&run->in);
    io->length = data.length;
    if (!status)
        locks_check_write(&sent, run->current);
    if (status || (status = status_of(files_execute(&sent, run->current, (char *)data.bytes))))
        return status;
    put_u32(&run->out, io->count);
    put_u32(&run->out, io->committed);
    put_u64(&run->out, io->verifier);
    return 0;
}

uint32_t serve_commit(struct run *run)
{
    struct server_call sent = call_in(run, PROC_COMMIT);
    skip_words(&run->in, 3);
    files_execute(&sent, run->current, NULL);
    put_u64(&run->out, sent.call.io.verifier);
    return 0;
}

void write_change(struct xdr *out, uint64_t before, const struct object *dir)
{
    put_u32(out, !server_is_capricious());
    put_u64(out, before);
    put_u64(out, dir->attr.change);
}

/* Reads the name, and goes to what the call finds there, if anything. */
static uint32_t execute_on_name(struct run *run, struct server_call *sent)
{
    get_string(&run->in, sent->name, sizeof sent->name);
    uint32_t status = status_of(directories_execute(sent, run->current, NULL));
    if (!status && sent->call.found.length)
        run->current = object_by_handle(&sent->call.found);
    return status;
}

uint32_t serve_lookup(struct run *run)
{
    struct server_call sent = call_in(run, PROC_LOOKUP);
    return execute_on_name(run, &sent);
}

uint32_t create_current(struct run *run, enum proc proc, uint64_t verifier)
{
    struct server_call sent = call_in(run, proc);
    sent.create_verifier = verifier;
    return execute_on_name(run, &sent);
}

uint32_t serve_create(struct run *run)
{
    const struct object *dir = run->current;
    uint64_t before = dir->attr.change;
    xdr_require(&run->in, get_u32(&run->in) == TYPE4_DIR);
    uint32_t status = create_current(run, PROC_MKDIR, 0);
    read_new_attr(&run->in);
    if (!status) {
        write_change(&run->out, before, dir);
        put_bitmap(&run->out, 0);
    }
    return status;
}

uint32_t serve_remove(struct run *run)
{
    struct server_call sent = call_in(run, PROC_REMOVE);
    uint64_t before = run->current->attr.change;
    uint32_t status = execute_on_name(run, &sent);
    if (!status)
        write_change(&run->out, before, run->current);
    return status;
}

static uint32_t move(struct run *run, enum proc proc)
{
    struct server_call sent = call_in(run, proc);
    uint64_t source_before = run->saved->attr.change;
    uint64_t before = run->current->attr.change;
    if (proc == PROC_RENAME)
        get_string(&run->in, sent.name, sizeof sent.name);
    get_string(&run->in, sent.to_name, sizeof sent.to_name);
    sent.to_dir = object_handle(run->current);
    uint32_t status = status_of(directories_execute(&sent, run->saved, NULL));
    if (!status && proc == PROC_RENAME)
        write_change(&run->out, source_before, run->saved);
    if (!status)
        write_change(&run->out, before, run->current);
    return status;
}

uint32_t serve_rename(struct run *run)
{
    return move(run, PROC_RENAME);
}

uint32_t serve_link(struct run *run)
{
    return move(run, PROC_LINK);
}

uint32_t serve_readdir(struct run *run)
{
    struct server_call sent = call_in(run, PROC_READDIRPLUS);
    struct listing *listing = &sent.call.listing;
    struct listed listed[LISTED_MAX];
    uint64_t cookie = get_u64(&run->in);
    listing->cookie = cookie ? cookie - COOKIES_RESERVED : 0;
    skip_words(&run->in, 4);
    uint64_t asked = read_bitmap(&run->in);
    directories_execute(&sent, run->current, listed);
    put_u64(&run->out, 0);
    for (size_t i = 0; i < listing->count; i++) {
        const struct dir_entry *entry = &listed[i].entry;
        put_u32(&run->out, true);
        put_u64(&run->out, entry->cookie + COOKIES_RESERVED);
        put_string(&run->out, listed[i].name);
        write_attributes(&run->out, object_by_handle(&entry->handle),
                         entry->described ? asked : ATTR4(FILEID));
    }
    put_u32(&run->out, false);
    put_u32(&run->out, listing->eof);
    return 0;
}
