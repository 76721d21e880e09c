/* Posted and measured figures on one chart. */
#include <stdlib.h>

#include "ctl/experiments/experiment.h"
#include "ctl/util/alloc.h"

/* The figures of one curve. With a `size`, only those, and against the block size. */
struct selection {
    struct curve curve;
    uint64_t size;
};

static bool is_selected(const struct selection *selection, const struct figure *figure)
{
    const struct curve *curve = &selection->curve;
    return figure->workload == curve->workload && figure->basis != BASIS_DOUBTFUL &&
           (!curve->block_size || figure->block_size == curve->block_size) &&
           (!selection->size || figure->size == selection->size);
}

static void draw_series(const struct reproduction *run, struct chart *chart,
                        const struct selection *selection, enum series_style style, size_t colour)
{
    bool posted = style == SERIES_REFERENCE;
    struct series *series = NULL;
    for (size_t i = 0; i < run->result_count; i++) {
        const struct figure *figure = run->results[i].figure;
        double rate = posted ? figure_posted_rate(run->experiment, figure)
                             : seeds_rate(run, run->results[i].era);
        if (!is_selected(selection, figure) || rate <= 0)
            continue;
        if (!series) {
            char *name = text_printf("%s, %s", selection->curve.name, posted ? "posted" : "ours");
            series = chart_add(chart, name, style, colour);
            free(name);
        }
        double x = (double)(selection->size ? figure->block_size : figure->size);
        double y =
            chart->y_axis == AXIS_RATE ? rate : figure_from_rate(run->experiment, figure, rate);
        series_add(series, (struct point){x, y, y, y});
    }
}

static void draw_pair(const struct reproduction *run, struct chart *chart,
                      struct selection selection, size_t colour)
{
    draw_series(run, chart, &selection, SERIES_MEASURED, colour);
    draw_series(run, chart, &selection, SERIES_REFERENCE, colour);
}

void reproduction_draw(struct reproduction *run)
{
    const struct experiment *experiment = run->experiment;
    struct document *document = &run->report.document;
    enum axis axis = experiment->unit == UNIT_SECONDS ? AXIS_SECONDS : AXIS_RATE;
    struct chart *chart = document_chart(document, "Posted and ours, without the doubtful figures",
                                         "rsize and wsize", axis);
    for (size_t i = 0; experiment->curves[i].name; i++)
        draw_pair(run, chart, (struct selection){experiment->curves[i], 0}, i);

    if (experiment->cliff_size) {
        char *caption =
            text_printf("Writing at wsize=%s", format_size(experiment->cliff_size).text);
        chart = document_chart(document, caption, "block size", axis);
        draw_pair(run, chart,
                  (struct selection){{"write", WORKLOAD_WRITE, 0}, experiment->cliff_size}, 0);
        free(caption);
    }
}
