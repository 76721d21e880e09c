#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/timer.h"
#include "ctl/command.h"
#include "ctl/render/render.h"
#include "ctl/stats/schedule.h"
#include "ctl/top/view.h"
#include "ctl/util/interrupt.h"
#include "settings/control.h"

#define CLEAR_SCREEN "\033[H\033[J"
/* The mount stops counting unless it is looked at, however long the interval is. */
#define LOOK_EVERY (ACTIVITY_WATCH_SECONDS * SECOND / 3)

/* For what is no terminal: room for whole names, and for about ten of each kind. */
enum { PLAIN_COLUMNS = 2000, PLAIN_LINES = 36 };

static void free_look(struct top_look *look)
{
    snapshot_free(&look->stats);
    free(look->busy.items);
    free(look->activity);
}

/* The mount is open only for a moment, so that watching does not keep it busy. */
static bool take_look(const char *point, struct top_look *look, struct error *error)
{
    *look = (struct top_look){0};
    struct mount mount;
    if (!mount_open(&mount, point, error))
        return false;
    bool ok = mount_settings(&mount, &look->settings, error) &&
              mount_timing(&mount, &look->stats, error) &&
              mount_activity(&mount, &look->activity, error);
    if (look->activity)
        look->busy = busy_parse(look->activity);
    mount_close(&mount);
    return ok;
}

static bool await_look(const char *point, nanos due, struct top_look *look, struct error *error)
{
    for (;;) {
        sleep_until(min_i64(due, monotonic_now() + LOOK_EVERY));
        bool last = monotonic_now() >= due;
        bool ok = take_look(point, look, error);
        if (!ok || last)
            return ok;
        free_look(look);
    }
}

static void show(const struct mount *mount, const struct top_look *before,
                 const struct top_look *after, bool first)
{
    struct terminal terminal = terminal_of(stdout);
    struct winsize size;
    bool sized = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row;
    struct document document;
    document_init(&document);
    top_view(mount, before, after, sized ? terminal.columns : PLAIN_COLUMNS,
             sized ? size.ws_row : PLAIN_LINES, &document);
    fputs(terminal.interactive ? CLEAR_SCREEN : first ? "" : "\n", stdout);
    render_text(&document, &terminal, stdout);
    document_free(&document);
}

static bool watch(const struct mount *mount, const struct schedule *schedule, struct error *error)
{
    struct top_look before;
    bool ok = take_look(mount->point, &before, error);
    nanos due = monotonic_now();
    for (uint64_t shown = 0; ok && (!schedule->count || shown < schedule->count); shown++) {
        struct top_look after;
        due = max_i64(due + schedule->interval, monotonic_now());
        ok = await_look(mount->point, due, &after, error);
        if (ok)
            show(mount, &before, &after, shown == 0);
        free_look(&before);
        before = after;
        if (fflush(stdout) != 0)
            break;
    }
    free_look(&before);
    return ok;
}

int command_top(int argc, char **argv)
{
    static const struct option flags[] = {
        {"interval", required_argument, NULL, 'i'},
        {"count", required_argument, NULL, 'c'},
        {0},
    };
    struct error error;
    struct schedule schedule = {0};
    const char *path = NULL;
    for (int option; (option = next_option(argc, argv, flags)) != -1;)
        if (!(option == 'i' ? schedule_set_interval : schedule_set_count)(&schedule, optarg,
                                                                          &error))
            return usage_error("%s", error.text);
    for (int i = optind; i < argc; i++)
        if (!schedule_take_operand(&schedule, &path, argv[i], &error))
            return usage_error("%s", error.text);
    if (!path)
        return usage_error("name a path in the mount");
    if (!schedule.interval)
        schedule.interval = SECOND;

    struct mount mount;
    if (!mount_open(&mount, path, &error))
        return exit_status(false, &error);
    mount_close(&mount);
    setvbuf(stdout, NULL, _IOFBF, 0); /* A screen that is written at once does not flicker. */
    return exit_status(watch(&mount, &schedule, &error), &error);
}
