#include "nfs/decode.h"

#include <stdlib.h>

int status_errno(uint32_t status)
{
    static const struct {
        nfsstat3 status;
        int error;
    } table[] = {
        {NFS3_OK, 0},
        {NFS3ERR_PERM, EPERM},
        {NFS3ERR_NOENT, ENOENT},
        {NFS3ERR_NXIO, ENXIO},
        {NFS3ERR_ACCES, EACCES},
        {NFS3ERR_EXIST, EEXIST},
        {NFS3ERR_XDEV, EXDEV},
        {NFS3ERR_NODEV, ENODEV},
        {NFS3ERR_NOTDIR, ENOTDIR},
        {NFS3ERR_ISDIR, EISDIR},
        {NFS3ERR_INVAL, EINVAL},
        {NFS3ERR_FBIG, EFBIG},
        {NFS3ERR_NOSPC, ENOSPC},
        {NFS3ERR_ROFS, EROFS},
        {NFS3ERR_MLINK, EMLINK},
        {NFS3ERR_NAMETOOLONG, ENAMETOOLONG},
        {NFS3ERR_NOTEMPTY, ENOTEMPTY},
        {NFS3ERR_DQUOT, EDQUOT},
        {NFS3ERR_STALE, ESTALE},
        {NFS3ERR_REMOTE, EREMOTE},
        {NFS3ERR_BADHANDLE, ESTALE},
        {NFS3ERR_BAD_COOKIE, ESPIPE},
        {NFS3ERR_NOTSUPP, EOPNOTSUPP},
        {NFS3ERR_SERVERFAULT, EREMOTEIO},
        {NFS3ERR_BADTYPE, EPERM},
        {NFS3ERR_JUKEBOX, RPC_LATER},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(table); i++)
        if (table[i].status == status)
            return table[i].error;
    return EIO;
}

bool take_handle(struct handle *handle, const char *bytes, uint32_t length)
{
    if (length == 0 || length > NFS3_FHSIZE)
        return false;
    *handle = (struct handle){.length = (uint8_t)length};
    memcpy(handle->bytes, bytes, length);
    return true;
}

nfstime3 wire_time(nanos time, nanos unit)
{
    time = max_i64(0, min_i64(time, UINT32_MAX * SECOND));
    return (nfstime3){(uint32_t)(time / SECOND), (uint32_t)(time % SECOND / unit)};
}

nanos time_from_wire(nfstime3 time, nanos unit)
{
    return time.seconds * SECOND + min_i64(time.nseconds * unit, SECOND - unit);
}

int take_link_text(struct call *call, const char *text)
{
    if (!*text || strlen(text) >= PATH_MAX)
        return RPC_MALFORMED;
    call->text = strdup(text);
    return call->text ? 0 : ENOMEM;
}

static bool name_is_sound(const char *name)
{
    return *name && strlen(name) <= NAME_MAX && !strchr(name, '/');
}

int take_listing(struct listing *listing, const void *first, entry_reader *read, bool eof)
{
    size_t count = 0;
    size_t name_bytes = 0;
    uint64_t last_cookie = listing->cookie;
    for (const void *node = first; node; count++) {
        struct dir_entry entry = {0};
        if (!read(&node, &entry) || !name_is_sound(entry.name))
            return RPC_MALFORMED;
        /* Servers built on go-nfs number "." 0. Anywhere else that would start the listing over. */
        bool leading_dot = listing->cookie == 0 && count == 0 && strcmp(entry.name, ".") == 0;
        if (entry.cookie == 0 && !leading_dot)
            return RPC_MALFORMED;
        name_bytes += strlen(entry.name) + 1;
        last_cookie = entry.cookie;
    }
    if (!eof && last_cookie == listing->cookie)
        return RPC_MALFORMED; /* The next page would be this one again. */

    struct dir_entry *entries = calloc(1, count * sizeof *entries + name_bytes + 1);
    if (!entries)
        return ENOMEM;
    char *names = (char *)(entries + count);
    const void *node = first;
    for (struct dir_entry *entry = entries; entry < entries + count; entry++) {
        read(&node, entry);
        size_t size = strlen(entry->name) + 1;
        entry->name = memcpy(names, entry->name, size);
        names += size;
    }
    listing->entries = entries;
    listing->count = count;
    listing->eof = eof;
    return 0;
}

uint32_t listing_bytes(const struct rpc_call *rpc)
{
    return rpc->client->dialer->datagrams ? 8 * KIB : 64 * KIB;
}
