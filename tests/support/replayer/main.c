/*
 * One step of a replay by itself, so that its calls can be counted apart. After a run it prints the
 * seconds that it took, and its own peak memory in KiB.
 *
 *     replayer prepare|run TRACE FOLDER
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/timer.h"
#include "ctl/trace/replay.h"
#include "ctl/util/interrupt.h"

/* getrusage would count what the process was before its exec. */
static long peak_memory(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        err(EXIT_FAILURE, "/proc/self/status");
    long kib = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            kib = strtol(line + strlen("VmHWM:"), NULL, 10);
    fclose(status);
    return kib;
}

int main(int argc, char **argv)
{
    if (argc != 4 || (strcmp(argv[1], "prepare") != 0 && strcmp(argv[1], "run") != 0))
        errx(2, "usage: replayer prepare|run TRACE FOLDER");
    bool runs = strcmp(argv[1], "run") == 0;
    log_open("replayer", false);
    interrupt_catch();
    struct error error;
    struct trace_replay *replay = trace_replay_open(argv[2], &error);
    nanos started = monotonic_now();
    bool ok = replay && (runs ? trace_replay_run : trace_replay_prepare)(replay, argv[3], &error);
    if (ok && runs)
        printf("%f %ld\n", (double)(monotonic_now() - started) / SECOND, peak_memory());
    trace_replay_close(replay);
    return ok ? EXIT_SUCCESS : fail_with(EXIT_FAILURE, &error);
}
