#include "ctl/render/progress.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timer.h"
#include "ctl/render/terminal.h"
#include "ctl/util/format.h"

enum { BAR_WIDTH = 24, LINE_BYTES = 256 };

void progress_start(struct progress_bar *progress, nanos deadline)
{
    *progress = (struct progress_bar){
        .shown = terminal_of(stderr).interactive,
        .started = monotonic_now(),
        .deadline = deadline,
    };
}

void progress_show(const struct progress_bar *progress, double done, const char *activity)
{
    if (!progress->shown)
        return;
    double spent = to_seconds(monotonic_now() - progress->started);
    done = fmin(1, fmax(done, spent / to_seconds(progress->deadline - progress->started)));
    char left[32] = "";
    if (progress->deadline != NEVER || done > 0.01) {
        long seconds = lround(ceil(spent / fmax(done, 1e-12) - spent));
        snprintf(left, sizeof left, "%ld:%02ld left", seconds / 60, seconds % 60);
    }
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < done * BAR_WIDTH - 0.5 ? '#' : '.';
    char line[LINE_BYTES];
    char visible[LINE_BYTES];
    snprintf(line, sizeof line, "[%s] %3.0f%%  %s  %s", bar, 100 * done, left, activity);
    log_escape(line, visible, sizeof visible);
    fprintf(stderr, "\r%.*s\033[K", (int)terminal_of(stderr).columns - 1, visible);
}

void progress_clear(const struct progress_bar *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
}
