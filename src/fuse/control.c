/* The control attributes of the root, the ioctl that sets them where setxattr cannot, and the one
 * that records. */
#include "settings/control.h"

#include <errno.h>
#include <stdlib.h>

#include "fuse/internal.h"

/* The statistics can grow between a caller's probe for their size and its read. */
enum { GROWTH_ALLOWANCE = 8192, VALUE_MAX = 256 };

/* What one request asks for, to be carried out whole or not at all. */
struct control_order {
    struct tunables values;
    bool retune;
    bool reset_stats;
    bool drop_data;
    bool drop_metadata;
    nanos complete_at; /* Once carried out. */
};

/* The answer to an order that is not yet complete. */
struct control_answer {
    struct timer timer;
    LIST_ENTRY(control_answer) link;
    fuse_req_t req;
    bool to_ioctl;
    bool retuned;
};

/* The part after the prefix, or null if this is no control attribute. */
static const char *control_name(fuse_ino_t ino, const char *name)
{
    size_t length = strlen(CONTROL_PREFIX);
    return ino == FUSE_ROOT_ID && strncmp(name, CONTROL_PREFIX, length) == 0 ? name + length : NULL;
}

static bool may_control(fuse_req_t req)
{
    const struct kernel_mount *mount = fuse_req_userdata(req);
    uid_t uid = fuse_req_ctx(req)->uid;
    return uid == 0 || uid == mount->options.owner.uid;
}

static bool print_value(const struct kernel_mount *mount, const char *name, FILE *out)
{
    const struct tunable *tunable = tunable_find(name);
    if (tunable)
        fputs(tunable_format(tunable, &mount->parts.tuning->values).text, out);
    else if (strcmp(name, "settings") == 0)
        tuning_print(mount->parts.tuning, out);
    else if (strcmp(name, "stats") == 0)
        stats_print(mount->parts.stats, timers_now(mount->parts.timers), out);
    else if (strcmp(name, "timing") == 0)
        stats_print_timing(mount->parts.stats, timers_now(mount->parts.timers), out);
    else if (strcmp(name, "decisions") == 0)
        decision_log_print(&mount->parts.stats->decisions, mount->parts.stats->mounted_at, out);
    else if (strcmp(name, "activity") == 0)
        fs_print_activity(mount->fs, out);
    else
        return false;
    return true;
}

static bool may_grow(const char *name)
{
    return strcmp(name, "stats") == 0 || strcmp(name, "timing") == 0 ||
           strcmp(name, "decisions") == 0 || strcmp(name, "activity") == 0;
}

static void reply_value(fuse_req_t req, const char *name, size_t room)
{
    char *value = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&value, &length);
    bool known = out && print_value(fuse_req_userdata(req), name, out);
    if (!out || fclose(out) != 0)
        fuse_reply_err(req, ENOMEM);
    else if (!known)
        fuse_reply_err(req, ENODATA);
    else if (room == 0 && may_grow(name))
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
void control_getxattr(fuse_req_t req, fuse_ino_t ino, const char *name, size_t size)
{
    const char *control = control_name(ino, name);
    if (control && strcmp(control, "activity") == 0 && !may_control(req))
        fuse_reply_err(req, EPERM); /* It names other users' files and processes. */
    else if (control)
        reply_value(req, control, size);
    else
        fuse_reply_err(req,
                       strncmp(name, "system.", strlen("system.")) == 0 ? EOPNOTSUPP : ENODATA);
}

/* Never listed: `cp -a` and `rsync -X` would carry them to another mount. */
void control_listxattr(fuse_req_t req, fuse_ino_t ino, size_t size)
{
    (void)ino;
    if (size == 0)
        fuse_reply_xattr(req, 0);
    else
        fuse_reply_buf(req, NULL, 0);
}

void control_removexattr(fuse_req_t req, fuse_ino_t ino, const char *name)
{
    fuse_reply_err(req, control_name(ino, name) ? EPERM : EOPNOTSUPP);
}

static bool stage(const struct kernel_mount *mount, struct control_order *order, const char *name,
                  const char *value, struct error *error)
{
    if (strcmp(name, "action") != 0) {
        order->retune = true;
        return tuning_stage(mount->parts.tuning, &order->values, name, value, error);
    }
    if (text_is(value, "reset_stats"))
        order->reset_stats = true;
    else if (text_is(value, "drop_caches"))
        order->drop_data = order->drop_metadata = true;
    else if (text_is(value, "drop_data"))
        order->drop_data = true;
    else
        return error_set(error,
                         "bad value '%.64s' for action: use reset_stats, drop_caches or drop_data",
                         value);
    return true;
}

static bool carry_out(struct kernel_mount *mount, struct control_order *order, struct error *error)
{
    if (order->retune && !tuning_apply(mount->parts.tuning, &order->values, error))
        return false;
    if (order->drop_data)
        fs_drop_data(mount->fs);
    if (order->drop_metadata)
        order->complete_at = fs_drop_metadata(mount->fs);
    if (order->reset_stats)
        stats_reset(mount->parts.stats, timers_now(mount->parts.timers));
    return true;
}

static void answer_ioctl(fuse_req_t req, int error, const char *text)
{
    struct control_request request = {.error = error};
    snprintf(request.text, sizeof request.text, "%s", text ? text : "");
    fuse_reply_ioctl(req, 0, &request, sizeof request);
}

static void send_answer(const struct control_answer *answer)
{
    const struct kernel_mount *mount = fuse_req_userdata(answer->req);
    if (answer->to_ioctl)
        answer_ioctl(answer->req, 0, answer->retuned ? tuning_warning(mount->parts.tuning) : NULL);
    else
        fuse_reply_err(answer->req, 0);
}

static void send_late_answer(struct timer *timer)
{
    struct control_answer *answer = CONTAINER_OF(timer, struct control_answer, timer);
    LIST_REMOVE(answer, link);
    send_answer(answer);
    free(answer);
}

static void answer_when_complete(fuse_req_t req, const struct control_order *order, bool to_ioctl)
{
    struct kernel_mount *mount = fuse_req_userdata(req);
    struct control_answer answer = {
        .timer.fire = send_late_answer, .req = req, .to_ioctl = to_ioctl, .retuned = order->retune};
    struct control_answer *late =
        order->complete_at > timers_now(mount->parts.timers) ? malloc(sizeof *late) : NULL;
    if (!late) {
        send_answer(&answer);
        return;
    }
    *late = answer;
    LIST_INSERT_HEAD(&mount->control_answers, late, link);
    timer_arm(mount->parts.timers, &late->timer, order->complete_at);
}

void control_answer_all(struct kernel_mount *mount)
{
    struct control_answer *answer;
    struct control_answer *next;
    LIST_FOREACH_SAFE(answer, &mount->control_answers, link, next) {
        timer_cancel(mount->parts.timers, &answer->timer);
        send_late_answer(&answer->timer);
    }
}

static bool set_attribute(struct kernel_mount *mount, struct control_order *order, const char *name,
                          const char *value, size_t size)
{
    if (size > 0 && value[size - 1] == '\0')
        size--; /* C programs often count the terminator. */
    if (size >= VALUE_MAX || memchr(value, '\0', size))
        return false;
    char text[VALUE_MAX];
    memcpy(text, value, size);
    text[size] = '\0';
    struct error unheard;
    return stage(mount, order, name, text, &unheard) && carry_out(mount, order, &unheard);
}

void control_setxattr(fuse_req_t req, fuse_ino_t ino, const char *name, const char *value,
                      size_t size, int flags)
{
    (void)flags;
    struct kernel_mount *mount = fuse_req_userdata(req);
    struct control_order order = {.values = mount->parts.tuning->values};
    const char *control = control_name(ino, name);
    if (!control)
        fuse_reply_err(req, EOPNOTSUPP);
    else if (!may_control(req))
        fuse_reply_err(req, EPERM);
    else if (!set_attribute(mount, &order, control, value, size))
        fuse_reply_err(req, EINVAL);
    else
        answer_when_complete(req, &order, false);
}

static bool set_lines(struct kernel_mount *mount, struct control_order *order, char *lines,
                      struct error *error)
{
    for (char *line; (line = strsep(&lines, "\n"));) {
        char *value = strchr(line, '=');
        if (text_is(line, ""))
            continue;
        if (!value)
            return error_set(error, "'%.64s' is not of the form NAME=VALUE", line);
        *value++ = '\0';
        if (!stage(mount, order, line, value, error))
            return false;
    }
    return carry_out(mount, order, error);
}

void control_release(struct kernel_mount *mount, const struct fuse_file_info *info)
{
    if (mount->recording_through != info->fh)
        return;
    recorder_stop(mount->recorder);
    mount->recorder = NULL;
    mount->recording_through = 0;
}

static int take_record_step(fuse_req_t req, const struct fuse_file_info *info,
                            struct record_request *request)
{
    struct kernel_mount *mount = fuse_req_userdata(req);
    if (!may_control(req))
        return EPERM;
    if (request->version != OBSERVATION_VERSION)
        return EPROTO;
    if (mount->recorder && mount->recording_through != info->fh)
        return EBUSY;
    if (request->step > RECORD_STOP || (request->step == RECORD_START) != !mount->recorder)
        return EINVAL;
    if (!mount->recorder && !(mount->recorder = recorder_start(mount->fs, fuse_req_ctx(req)->pid)))
        return ENOMEM;
    mount->recording_through = info->fh;
    request->size = (uint32_t)recorder_drain(mount->recorder, request->data, sizeof request->data);
    request->more = !recorder_empty(mount->recorder);
    request->dropped = recorder_dropped(mount->recorder);
    if (request->step == RECORD_STOP)
        control_release(mount, info);
    return 0;
}

static void serve_recorder(fuse_req_t req, const struct fuse_file_info *info, const void *in)
{
    struct record_request request;
    memcpy(&request, in, offsetof(struct record_request, data));
    int error = take_record_step(req, info, &request);
    if (error)
        fuse_reply_err(req, error);
    else
        fuse_reply_ioctl(req, 0, &request, offsetof(struct record_request, data) + request.size);
}

void control_ioctl(fuse_req_t req, fuse_ino_t ino, unsigned command, void *argument,
                   struct fuse_file_info *info, unsigned flags, const void *in, size_t in_size,
                   size_t out_size)
{
    (void)argument;
    (void)flags;
    if (ino == FUSE_ROOT_ID && command == CONTROL_RECORD &&
        in_size == sizeof(struct record_request) && out_size == in_size) {
        serve_recorder(req, info, in);
        return;
    }
    struct control_request request;
    if (ino != FUSE_ROOT_ID || command != CONTROL_SET || in_size != sizeof request ||
        out_size != sizeof request) {
        fuse_reply_err(req, ENOTTY);
        return;
    }
    memcpy(&request, in, sizeof request);
    request.text[sizeof request.text - 1] = '\0';

    struct kernel_mount *mount = fuse_req_userdata(req);
    struct control_order order = {.values = mount->parts.tuning->values};
    struct error error;
    if (!may_control(req))
        answer_ioctl(req, EPERM, "only root and the user who mounted may change settings");
    else if (!set_lines(mount, &order, request.text, &error))
        answer_ioctl(req, EINVAL, error.text);
    else
        answer_when_complete(req, &order, true);
}
