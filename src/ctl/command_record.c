#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timer.h"
#include "ctl/command.h"
#include "ctl/mount/mount.h"
#include "ctl/trace/transcript.h"
#include "ctl/util/child.h"
#include "ctl/util/interrupt.h"
#include "settings/control.h"

/* The mount's ring holds about a second of the busiest work. */
#define DRAIN_PERIOD (50 * MILLISECOND)
/* So that a mount which is never idle does not keep the recorder from ending. A ring's worth. */
enum { BATCHES_MAX = 600 };

struct recording {
    struct mount mount;
    const char *output;
    char **command; /* Null to record until interrupted. */
    FILE *stream;
    struct transcript *transcript;
    struct record_request request;
};

static bool take_step(struct recording *recording, enum record_step step, struct error *error)
{
    struct record_request *request = &recording->request;
    const char *point = recording->mount.point;
    request->version = OBSERVATION_VERSION;
    request->step = step;
    if (ioctl(recording->mount.root, CONTROL_RECORD, request) == 0)
        return true;
    if (errno == EPERM)
        return error_set(error, "only root and the user who mounted may record");
    if (errno == EBUSY)
        return error_set(error, "%s is being recorded already, and takes one recorder at a time",
                         point);
    if (errno == ENOTTY || errno == EPROTO)
        return error_set(error, "another version of nfschunkfs serves %s: mount it again to record",
                         point);
    return error_set(error, "cannot record %s: %s", point, strerror(errno));
}

static bool write_failed(const struct recording *recording, struct error *error)
{
    return error_set(error, "cannot write %s: %s", recording->output, strerror(errno));
}

static bool drain(struct recording *recording, struct error *error)
{
    const struct record_request *request = &recording->request;
    for (int batches = 0; batches == 0 || (request->more && batches < BATCHES_MAX); batches++) {
        if (!take_step(recording, RECORD_DRAIN, error))
            return false;
        for (size_t at = 0; at < request->size;) {
            const struct trace_observation *seen = (const void *)((const char *)request->data + at);
            transcript_add(recording->transcript, seen);
            at += seen->size;
        }
    }
    return !ferror(recording->stream) || write_failed(recording, error);
}

/* The command is not disturbed if the recording fails. `status` is as from waitpid. */
static bool follow_command(struct recording *recording, int *status, struct error *error)
{
    pid_t pid;
    if (child_start(recording->command, recording->command[0], CHILD_PLAIN, &pid, error))
        return false;
    bool ok = true;
    while (waitpid(pid, status, WNOHANG) == 0) {
        if (!sleep_until(monotonic_now() + DRAIN_PERIOD)) {
            kill(pid, SIGTERM);
            break;
        }
        ok = ok && drain(recording, error);
    }
    return ok;
}

static bool follow_mount(struct recording *recording, struct error *error)
{
    fprintf(stderr, "Recording %s until Ctrl-C.\n", recording->mount.point);
    while (sleep_until(monotonic_now() + DRAIN_PERIOD))
        if (!drain(recording, error))
            return false;
    return true;
}

static void print_totals(const struct recording *recording, struct transcript_totals totals)
{
    fprintf(stderr, "Recorded %" PRIu64 " events in %s.\n", totals.events, recording->output);
    if (totals.dropped)
        log_warning("%" PRIu64 " events were dropped, so a replay will do less than the original",
                    totals.dropped);
    else if (!totals.events)
        log_warning("nothing used %s meanwhile", recording->mount.point);
}

/* The file is opened only once the mount has agreed, so that a refusal spoils no earlier trace. */
static bool record(struct recording *recording, int *status, struct error *error)
{
    if (!take_step(recording, RECORD_START, error))
        return false;
    if (!(recording->stream = fopen(recording->output, "we")))
        return write_failed(recording, error);
    recording->transcript = transcript_begin(recording->stream);
    bool ok = (recording->command ? follow_command(recording, status, error)
                                  : follow_mount(recording, error)) &&
              drain(recording, error);
    uint64_t dropped = recording->request.dropped;
    struct error unheard; /* Closing stops it too, but only a moment later. */
    take_step(recording, RECORD_STOP, &unheard);
    struct transcript_totals totals = transcript_end(recording->transcript, dropped);
    bool written = !ferror(recording->stream);
    if ((fclose(recording->stream) != 0 || !written) && ok)
        ok = write_failed(recording, error);
    if (ok)
        print_totals(recording, totals);
    return ok;
}

int command_record(int argc, char **argv)
{
    static const struct option flags[] = {{"output", required_argument, NULL, 'o'}, {0}};
    struct recording recording = {0};
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            recording.command = argv + i + 1;
            argc = i;
        }
    }
    while (next_option_or_letter(argc, argv, flags, ":ho:") != -1)
        recording.output = optarg;
    if (optind != argc - 1)
        return usage_error("name one path in the mount, and put -- before a command");
    if (!recording.output)
        return usage_error("name the file for the trace with -o");
    if (recording.command && !recording.command[0])
        return usage_error("a command must follow --");

    struct error error;
    int status = 0;
    if (!mount_open(&recording.mount, argv[optind], &error))
        return exit_status(false, &error);
    interrupt_catch();
    bool ok = record(&recording, &status, &error);
    mount_close(&recording.mount);
    if (!recording.command)
        exit(exit_status(ok, &error)); /* A signal is the proper end, and nothing to die of. */
    return exit_status(ok && child_succeeded(recording.command[0], status, &error), &error);
}
