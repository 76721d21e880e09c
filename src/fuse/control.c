/* The control attributes of the root, and the ioctl that sets them where setxattr cannot. */
#include "settings/control.h"

#include <errno.h>
#include <stdlib.h>

#include "fs/operations.h"
#include "fs/pages.h"

/* The statistics can grow between a caller's probe for their size and its read. */
enum { GROWTH_ALLOWANCE = 8192, VALUE_MAX = 256 };

/* What one request asks for, to be carried out whole or not at all. */
struct order {
    struct tunables values;
    bool retune;
    bool reset_stats;
    bool drop_caches;
};

/* The part after the prefix, or null if this is no control attribute. */
static const char *control_name(fuse_ino_t ino, const char *name)
{
    size_t length = strlen(CONTROL_PREFIX);
    return ino == FUSE_ROOT_ID && strncmp(name, CONTROL_PREFIX, length) == 0 ? name + length : NULL;
}

static bool may_control(fuse_req_t req)
{
    uid_t uid = fuse_req_ctx(req)->uid;
    return uid == 0 || uid == fs_of(req)->options.owner.uid;
}

static bool print_value(const struct fs *fs, const char *name, FILE *out)
{
    const struct tunable *tunable = tunable_find(name);
    if (tunable)
        fputs(tunable_format(tunable, &fs->tuning->values).text, out);
    else if (strcmp(name, "settings") == 0)
        tuning_print(fs->tuning, out);
    else if (strcmp(name, "stats") == 0)
        stats_print(fs->stats, fs_now(fs), out);
    else
        return false;
    return true;
}

static void reply_value(fuse_req_t req, const char *name, size_t room)
{
    char *value = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&value, &length);
    bool known = out && print_value(fs_of(req), name, out);
    if (!out || fclose(out) != 0)
        fuse_reply_err(req, ENOMEM);
    else if (!known)
        fuse_reply_err(req, ENODATA);
    else if (room == 0 && strcmp(name, "stats") == 0)
        fuse_reply_xattr(req, min_u64(length + GROWTH_ALLOWANCE, CONTROL_VALUE_MAX));
    else if (room == 0)
        fuse_reply_xattr(req, length);
    else if (room < length)
        fuse_reply_err(req, ERANGE);
    else
        fuse_reply_buf(req, value, length);
    free(value);
}

/* ENOSYS would turn the operation off for the whole mount, and `cp -p` skips its chmod unless
 * ACLs are plainly unsupported. */
void op_getxattr(fuse_req_t req, fuse_ino_t ino, const char *name, size_t size)
{
    const char *control = control_name(ino, name);
    if (control)
        reply_value(req, control, size);
    else
        fuse_reply_err(req,
                       strncmp(name, "system.", strlen("system.")) == 0 ? EOPNOTSUPP : ENODATA);
}

/* Never listed: `cp -a` and `rsync -X` would carry them to another mount. */
void op_listxattr(fuse_req_t req, fuse_ino_t ino, size_t size)
{
    (void)ino;
    if (size == 0)
        fuse_reply_xattr(req, 0);
    else
        fuse_reply_buf(req, NULL, 0);
}

void op_removexattr(fuse_req_t req, fuse_ino_t ino, const char *name)
{
    fuse_reply_err(req, control_name(ino, name) ? EPERM : EOPNOTSUPP);
}

static bool stage(const struct fs *fs, struct order *order, const char *name, const char *value,
                  struct error *error)
{
    if (strcmp(name, "action") != 0) {
        order->retune = true;
        return tuning_stage(fs->tuning, &order->values, name, value, error);
    }
    if (text_is(value, "reset_stats"))
        order->reset_stats = true;
    else if (text_is(value, "drop_caches"))
        order->drop_caches = true;
    else
        return error_set(error, "bad value '%.64s' for action: use reset_stats or drop_caches",
                         value);
    return true;
}

static bool carry_out(struct fs *fs, const struct order *order, struct error *error)
{
    uint64_t blksize = fs->tuning->values.blksize;
    if (order->retune && !tuning_apply(fs->tuning, &order->values, error))
        return false;
    bool restat = blksize != fs->tuning->values.blksize;
    if (order->drop_caches)
        cache_drop_clean(fs->cache);
    for (struct node *node = fs->nodes; node && (restat || order->drop_caches);
         node = node->hh.next) {
        node->pages_version += order->drop_caches;
        if (restat)
            pages_expire_attrs(node);
    }
    if (order->reset_stats)
        stats_reset(fs->stats, fs_now(fs));
    return true;
}

static int set_attribute(struct fs *fs, const char *name, const char *value, size_t size)
{
    if (size > 0 && value[size - 1] == '\0')
        size--; /* C programs often count the terminator. */
    if (size >= VALUE_MAX || memchr(value, '\0', size))
        return EINVAL;
    char text[VALUE_MAX];
    memcpy(text, value, size);
    text[size] = '\0';
    struct order order = {.values = fs->tuning->values};
    struct error unheard;
    return stage(fs, &order, name, text, &unheard) && carry_out(fs, &order, &unheard) ? 0 : EINVAL;
}

void op_setxattr(fuse_req_t req, fuse_ino_t ino, const char *name, const char *value, size_t size,
                 int flags)
{
    (void)flags;
    const char *control = control_name(ino, name);
    if (!control)
        fuse_reply_err(req, EOPNOTSUPP);
    else if (!may_control(req))
        fuse_reply_err(req, EPERM);
    else
        fuse_reply_err(req, set_attribute(fs_of(req), control, value, size));
}

static bool set_lines(struct fs *fs, char *lines, struct error *error)
{
    struct order order = {.values = fs->tuning->values};
    for (char *line; (line = strsep(&lines, "\n"));) {
        char *value = strchr(line, '=');
        if (text_is(line, ""))
            continue;
        if (!value)
            return error_set(error, "'%.64s' is not of the form NAME=VALUE", line);
        *value++ = '\0';
        if (!stage(fs, &order, line, value, error))
            return false;
    }
    return carry_out(fs, &order, error);
}

void op_ioctl(fuse_req_t req, fuse_ino_t ino, unsigned command, void *argument,
              struct fuse_file_info *info, unsigned flags, const void *in, size_t in_size,
              size_t out_size)
{
    (void)argument;
    (void)info;
    (void)flags;
    struct control_request request;
    if (ino != FUSE_ROOT_ID || command != CONTROL_SET || in_size != sizeof request ||
        out_size != sizeof request) {
        fuse_reply_err(req, ENOTTY);
        return;
    }
    memcpy(&request, in, sizeof request);
    request.text[sizeof request.text - 1] = '\0';

    struct error error = {"only root and the user who mounted may change settings"};
    if (!may_control(req))
        request.error = EPERM;
    else
        request.error = set_lines(fs_of(req), request.text, &error) ? 0 : EINVAL;
    snprintf(request.text, sizeof request.text, "%s", request.error ? error.text : "");
    fuse_reply_ioctl(req, 0, &request, sizeof request);
}
