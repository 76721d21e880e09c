#include "nfs/v4/wire/attributes.h"

#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/random.h"

enum { SET_TO_SERVER_TIME4, SET_TO_CLIENT_TIME4 };

static const mode_t types[] = {
    [TYPE4_REG] = S_IFREG, [TYPE4_DIR] = S_IFDIR,   [TYPE4_BLK] = S_IFBLK,  [TYPE4_CHR] = S_IFCHR,
    [TYPE4_LNK] = S_IFLNK, [TYPE4_SOCK] = S_IFSOCK, [TYPE4_FIFO] = S_IFIFO,
};

uint32_t type_of_mode(mode_t mode)
{
    for (uint32_t type = TYPE4_REG; type < ARRAY_LENGTH(types); type++)
        if (types[type] == (mode & S_IFMT))
            return type;
    return 0;
}

void put_bitmap(struct xdr *xdr, uint64_t attributes)
{
    put_u32(xdr, 2);
    put_u32(xdr, (uint32_t)attributes);
    put_u32(xdr, (uint32_t)(attributes >> 32));
}

void skip_bitmap(struct xdr *xdr)
{
    skip_words(xdr, get_u32(xdr));
}

static uint64_t get_bitmap(struct xdr *xdr)
{
    uint64_t attributes = 0;
    uint32_t words = get_u32(xdr);
    for (uint32_t i = 0; i < words && !xdr->bad; i++) {
        uint64_t word = get_u32(xdr);
        if (i < 2)
            attributes |= word << 32 * i;
        else
            xdr_require(xdr, word == 0);
    }
    return attributes;
}

void get_handle(struct xdr *xdr, struct handle *handle)
{
    struct xdr_bytes wire = get_opaque(xdr);
    xdr_require(xdr, wire.length > 0 && wire.length <= HANDLE_MAX);
    handle->length = xdr->bad ? 0 : (uint8_t)wire.length;
    memcpy(handle->bytes, wire.bytes, handle->length);
}

static nanos get_time(struct xdr *xdr)
{
    const int64_t most = INT64_MAX / SECOND - 1;
    int64_t seconds = (int64_t)get_u64(xdr);
    nanos fraction = min_i64(get_u32(xdr), SECOND - 1);
    return max_i64(-most, min_i64(seconds, most)) * SECOND + fraction;
}

static void get_owner(struct xdr *xdr, struct compound *compound, enum owner_kind kind,
                      uint32_t *id)
{
    struct xdr_bytes name = get_opaque(xdr);
    if (!xdr->bad &&
        !owners_number(compound->owners, kind, name.bytes, name.length, id, &compound->unmapped))
        compound->out_of_memory = true;
}

static void append(struct referral *referral, const char *before, struct xdr_bytes part)
{
    size_t used = strlen(referral->text);
    snprintf(referral->text + used, sizeof referral->text - used, "%s%.*s", before,
             (int)min_u64(part.length, NAME_MAX), part.bytes);
}

/* Keeps the first server of the first location. */
static void get_locations(struct xdr *xdr, struct referral *referral)
{
    referral->text[0] = '\0';
    for (uint32_t left = get_u32(xdr); left && !xdr->bad; left--)
        get_opaque(xdr);
    for (uint32_t locations = get_u32(xdr); locations && !xdr->bad; locations--) {
        struct referral found = {""};
        for (uint32_t left = get_u32(xdr); left && !xdr->bad; left--) {
            struct xdr_bytes server = get_opaque(xdr);
            if (!found.text[0])
                append(&found, "", server);
        }
        const char *separator = ":/";
        for (uint32_t left = get_u32(xdr); left && !xdr->bad; left--, separator = "/")
            append(&found, separator, get_opaque(xdr));
        if (*separator == ':')
            append(&found, separator, (struct xdr_bytes){"", 0});
        if (!referral->text[0])
            *referral = found;
    }
}

static void get_of_object(struct xdr *xdr, struct compound *compound, unsigned which,
                          struct attr *attr)
{
    uint64_t first;
    switch (which) {
    case ATTR4_TYPE:
        first = get_u32(xdr);
        xdr_require(xdr, first >= TYPE4_REG && first <= TYPE4_FIFO);
        attr->mode |= xdr->bad ? 0 : types[first];
        break;
    case ATTR4_CHANGE:
        attr->change = get_u64(xdr);
        break;
    case ATTR4_SIZE:
        attr->size = get_u64(xdr);
        xdr_require(xdr, attr->size <= INT64_MAX);
        break;
    case ATTR4_FSID:
        first = get_u64(xdr);
        attr->fsid = random_next(&first) ^ get_u64(xdr); /* Two words, mixed into one. */
        break;
    case ATTR4_FILEID:
        attr->fileid = get_u64(xdr);
        break;
    case ATTR4_MOUNTED_ON_FILEID:
        first = get_u64(xdr);
        attr->fileid = attr->fileid ? attr->fileid : first;
        break;
    case ATTR4_MODE:
        attr->mode = (attr->mode & S_IFMT) | (get_u32(xdr) & ALLPERMS);
        break;
    case ATTR4_NUMLINKS:
        attr->nlink = get_u32(xdr);
        break;
    case ATTR4_OWNER:
        get_owner(xdr, compound, OWNER_USER, &attr->uid);
        break;
    case ATTR4_OWNER_GROUP:
        get_owner(xdr, compound, OWNER_GROUP, &attr->gid);
        break;
    case ATTR4_RAWDEV:
        first = get_u32(xdr);
        attr->rdev = makedev((uint32_t)first, get_u32(xdr));
        break;
    case ATTR4_SPACE_USED:
        attr->used = get_u64(xdr);
        break;
    case ATTR4_TIME_ACCESS:
        attr->atime = get_time(xdr);
        break;
    case ATTR4_TIME_METADATA:
        attr->ctime = get_time(xdr);
        break;
    case ATTR4_TIME_MODIFY:
        attr->mtime = get_time(xdr);
        break;
    default:
        xdr->bad = true;
    }
}

static void get_one(struct xdr *xdr, struct compound *compound, unsigned which,
                    const struct attr_places *places)
{
    switch (which) {
    case ATTR4_RDATTR_ERROR:
        get_u32(xdr); /* It shows in what else is missing. */
        break;
    case ATTR4_FILEHANDLE:
        get_handle(xdr, places->handle);
        break;
    case ATTR4_FS_LOCATIONS:
        get_locations(xdr, places->referral);
        break;
    case ATTR4_FILES_AVAIL:
        places->space->available_files = get_u64(xdr);
        break;
    case ATTR4_FILES_FREE:
        places->space->free_files = get_u64(xdr);
        break;
    case ATTR4_FILES_TOTAL:
        places->space->total_files = get_u64(xdr);
        break;
    case ATTR4_SPACE_AVAIL:
        places->space->available_bytes = get_u64(xdr);
        break;
    case ATTR4_SPACE_FREE:
        places->space->free_bytes = get_u64(xdr);
        break;
    case ATTR4_SPACE_TOTAL:
        places->space->total_bytes = get_u64(xdr);
        break;
    case ATTR4_LEASE_TIME:
        places->limits->lease_seconds = get_u32(xdr);
        break;
    case ATTR4_MAXFILESIZE:
        places->limits->file_size_max = get_u64(xdr);
        break;
    case ATTR4_MAXNAME:
        places->limits->name_max = get_u32(xdr);
        break;
    case ATTR4_MAXREAD:
        places->limits->read_max = get_u64(xdr);
        break;
    case ATTR4_MAXWRITE:
        places->limits->write_max = get_u64(xdr);
        break;
    default:
        if (places->attr)
            get_of_object(xdr, compound, which, places->attr);
        else
            xdr->bad = true;
    }
}

uint64_t get_attributes(struct xdr *xdr, struct compound *compound,
                        const struct attr_places *places)
{
    uint64_t present = get_bitmap(xdr);
    xdr_require(xdr, !(present & ~places->asked));
    uint64_t length = get_u32(xdr);
    uint64_t end = zdr_getpos(xdr->zdr) + length;
    /* For a server that keeps no modes, owners or link counts. It still checks each call. */
    if (places->attr)
        *places->attr =
            (struct attr){.mode = ACCESSPERMS, .nlink = 1, .uid = NOBODY, .gid = NOBODY};
    for (uint64_t left = present; left && !xdr->bad; left &= left - 1)
        get_one(xdr, compound, (unsigned)__builtin_ctzll(left), places);
    xdr_require(xdr, zdr_getpos(xdr->zdr) == end);
    return present;
}

static void put_owner(struct xdr *xdr, const char *name, uint32_t id)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%u", id);
    put_string(xdr, name ? name : digits);
}

static void put_time(struct xdr *xdr, bool now, nanos time)
{
    put_u32(xdr, now ? SET_TO_SERVER_TIME4 : SET_TO_CLIENT_TIME4);
    if (now)
        return;
    nanos fraction = time % SECOND;
    put_u64(xdr, (uint64_t)(time / SECOND - (fraction < 0)));
    put_u32(xdr, (uint32_t)(fraction < 0 ? fraction + SECOND : fraction));
}

void put_new_attr(struct xdr *xdr, const struct new_attr *set, struct owner_names names)
{
    unsigned fields = set->fields;
    bool atime = fields & (SET_ATIME | SET_ATIME_NOW);
    bool mtime = fields & (SET_MTIME | SET_MTIME_NOW);
    put_bitmap(xdr, (fields & SET_SIZE ? ATTR4(SIZE) : 0) | (fields & SET_MODE ? ATTR4(MODE) : 0) |
                        (fields & SET_UID ? ATTR4(OWNER) : 0) |
                        (fields & SET_GID ? ATTR4(OWNER_GROUP) : 0) |
                        (atime ? ATTR4(TIME_ACCESS_SET) : 0) |
                        (mtime ? ATTR4(TIME_MODIFY_SET) : 0));
    uint32_t begun = put_length_begin(xdr);
    if (fields & SET_SIZE)
        put_u64(xdr, set->size);
    if (fields & SET_MODE)
        put_u32(xdr, set->mode & ALLPERMS);
    if (fields & SET_UID)
        put_owner(xdr, names.user, set->uid);
    if (fields & SET_GID)
        put_owner(xdr, names.group, set->gid);
    if (atime)
        put_time(xdr, fields & SET_ATIME_NOW, set->atime);
    if (mtime)
        put_time(xdr, fields & SET_MTIME_NOW, set->mtime);
    put_length_end(xdr, begun);
}
