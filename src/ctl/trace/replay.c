#include "ctl/trace/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "base/log.h"
#include "ctl/trace/prepare.h"
#include "ctl/trace/schedule.h"
#include "ctl/util/alloc.h"

#define SPACE_WORTH_A_WORD GIB
/* Of the free space, so that others keep some. */
#define SPACE_SHARE 0.9
/* The handles, a duplicate for each thread, and the program's own. */
#define DESCRIPTORS (TRACE_HANDLES + TRACE_THREADS + 256)

struct trace_replay {
    char *name;
    struct trace_file file;
    struct trace_index index;
    struct trace_site site;
    bool space_checked; /* Only once, as later on the replay's own files take some. */
    bool warned_of_astray;
};

static void allow_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < DESCRIPTORS) {
        limit.rlim_cur = min_u64(DESCRIPTORS, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct trace_replay *trace_replay_open(const char *path, struct error *error)
{
    FILE *stream = fopen(path, "re");
    if (!stream) {
        error_set(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    struct trace_replay *replay = allocate(sizeof *replay);
    replay->name = text_printf("%s", path);
    replay->file = (struct trace_file){.stream = stream, .name = replay->name};
    trace_site_init(&replay->site, &replay->index);
    if (!trace_index_read(&replay->index, &replay->file, error) ||
        !(replay->index.events || error_set(error, "%s holds no events to replay", path))) {
        trace_replay_close(replay);
        return NULL;
    }
    if (replay->index.dropped)
        log_warning("%s lacks %" PRIu64 " events that were dropped while it was recorded", path,
                    replay->index.dropped);
    allow_descriptors();
    return replay;
}

static bool check_space(struct trace_replay *replay, const char *folder, struct error *error)
{
    struct statvfs space;
    if (statvfs(folder, &space) != 0)
        return error_set(error, "cannot reach %s: %s", folder, strerror(errno));
    double available = (double)space.f_bavail * (double)space.f_frsize;
    double needed = (double)replay->index.space;
    if (space.f_blocks && needed > SPACE_SHARE * available)
        return error_set(error, "%s needs up to %.0f MB in %s, where only %.0f MB are free",
                         replay->name, needed / 1e6, folder, available / 1e6);
    if (replay->index.space >= SPACE_WORTH_A_WORD)
        log_warning("%s will take up to %.0f MB in %s", replay->name, needed / 1e6, folder);
    replay->space_checked = true;
    return true;
}

bool trace_replay_prepare(struct trace_replay *replay, const char *folder, struct error *error)
{
    if ((!replay->space_checked && !check_space(replay, folder, error)) ||
        !trace_site_enter(&replay->site, folder, error))
        return false;
    bool ok = trace_prepare(&replay->site, error);
    trace_site_leave(&replay->site);
    return ok;
}

bool trace_replay_run(struct trace_replay *replay, const char *folder, struct error *error)
{
    if (!trace_site_enter(&replay->site, folder, error))
        return false;
    uint64_t astray;
    bool ok = trace_schedule(&replay->site, &replay->file, &astray, error);
    trace_site_leave(&replay->site);
    if (ok && astray && !replay->warned_of_astray) {
        replay->warned_of_astray = true;
        log_warning("%" PRIu64 " of the %" PRIu64 " events in %s failed in the replay", astray,
                    replay->index.events, replay->name);
    }
    return ok;
}

void trace_replay_close(struct trace_replay *replay)
{
    if (!replay)
        return;
    fclose(replay->file.stream);
    trace_site_free(&replay->site);
    trace_index_free(&replay->index);
    free(replay->name);
    free(replay);
}
