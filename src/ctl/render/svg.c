/* Positions are percentages, so a chart fits any width while its text keeps its size. */
#include <math.h>

#include "ctl/render/escape.h"
#include "ctl/render/render.h"
#include "ctl/util/format.h"

/* Keeps the outermost points off the frame. */
#define X_MARGIN 3.0

enum { COLOURS = 8, MOST_LINEAR_STEPS = 5, MOST_X_TICKS = 12, MOST_NARROW_X_TICKS = 6 };

/* On a logarithmic scale these are exponents. */
struct scale {
    double low;
    double high;
    double step;
};

struct frame {
    enum axis y_axis;
    struct scale x;
    struct scale y;
};

static bool drawable(const struct chart *chart, const struct point *point)
{
    return point->x >= 1 && isfinite(point->y) &&
           (point->y > 0 || chart->y_axis != AXIS_LOG_SECONDS);
}

static bool has_error_bar(const struct point *point)
{
    return point->low > 0 && point->low < point->high;
}

static struct scale linear_scale(double most)
{
    static const double steps[] = {1, 2, 5, 10};
    most = most > 0 ? most : 1;
    double decade = pow(10, floor(log10(most / MOST_LINEAR_STEPS)));
    size_t i = 0;
    while (i + 1 < ARRAY_LENGTH(steps) && most > MOST_LINEAR_STEPS * steps[i] * decade)
        i++;
    double step = steps[i] * decade;
    return (struct scale){0, ceil(most / step) * step, step};
}

static struct scale exponent_scale(double least, double most)
{
    struct scale scale = {floor(least), ceil(most), 1};
    if (scale.low == scale.high) {
        scale.low = fmin(scale.low, fmax(scale.low - 1, 0));
        scale.high++;
    }
    scale.step = ceil((scale.high - scale.low + 1) / MOST_X_TICKS);
    return scale;
}

/* False if there is nothing to draw. */
static bool find_frame(const struct chart *chart, struct frame *frame)
{
    struct scale x = {INFINITY, 0, 0};
    struct scale y = {INFINITY, 0, 0};
    for (size_t i = 0; i < chart->series_count; i++) {
        for (size_t j = 0; j < chart->series[i].point_count; j++) {
            const struct point *point = &chart->series[i].points[j];
            if (!drawable(chart, point))
                continue;
            x.low = fmin(x.low, point->x);
            x.high = fmax(x.high, point->x);
            y.low = fmin(y.low, has_error_bar(point) ? point->low : point->y);
            y.high = fmax(y.high, has_error_bar(point) ? point->high : point->y);
        }
    }
    if (x.low > x.high)
        return false;
    frame->y_axis = chart->y_axis;
    frame->x = exponent_scale(log2(x.low), log2(x.high));
    frame->y = chart->y_axis == AXIS_LOG_SECONDS ? exponent_scale(log10(y.low), log10(y.high))
                                                 : linear_scale(y.high);
    return true;
}

static double share(const struct scale *scale, double value)
{
    return (value - scale->low) / (scale->high - scale->low);
}

static double left_of(const struct frame *frame, double x)
{
    return X_MARGIN + (100 - 2 * X_MARGIN) * share(&frame->x, log2(x));
}

static double top_of(const struct frame *frame, double y)
{
    return 100 - 100 * share(&frame->y, frame->y_axis == AXIS_LOG_SECONDS ? log10(y) : y);
}

static struct unit_text y_text(const struct frame *frame, double y)
{
    if (y == 0)
        return (struct unit_text){"0"};
    return frame->y_axis == AXIS_RATE ? format_rate(y) : format_seconds(y);
}

static void print_line(const char *class, double x1, double y1, double x2, double y2, FILE *out)
{
    fprintf(out, "<line class=\"%s\" x1=\"%.2f%%\" y1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"%.2f%%\"/>\n",
            class, x1, y1, x2, y2);
}

static long tick_count(const struct scale *scale)
{
    return 1 + (long)((scale->high - scale->low) / scale->step + 1e-6);
}

static void print_axes(const struct frame *frame, const char *x_label, FILE *out)
{
    for (long i = 0; i < tick_count(&frame->y); i++) {
        double mark = frame->y.low + (double)i * frame->y.step;
        double y = frame->y_axis == AXIS_LOG_SECONDS ? pow(10, mark) : mark;
        print_line("grid", 0, top_of(frame, y), 100, top_of(frame, y), out);
        fprintf(out, "<text x=\"-6\" y=\"%.2f%%\" dy=\"4\" text-anchor=\"end\">%s</text>\n",
                top_of(frame, y), y_text(frame, y).text);
    }
    for (long i = 0; i < tick_count(&frame->x); i++) {
        double x = exp2(frame->x.low + (double)i * frame->x.step);
        bool minor = i % 2 && tick_count(&frame->x) > MOST_NARROW_X_TICKS;
        fprintf(out,
                "<text%s x=\"%.2f%%\" y=\"100%%\" dy=\"18\" text-anchor=\"middle\">%s</text>\n",
                minor ? " class=\"minor\"" : "", left_of(frame, x), format_size((uint64_t)x).text);
    }
    print_element("<text x=\"50%\" y=\"100%\" dy=\"36\" text-anchor=\"middle\">", x_label,
                  "</text>\n", out);
}

static void print_error_bar(const struct frame *frame, const struct point *point, FILE *out)
{
    double left = left_of(frame, point->x);
    double ends[] = {top_of(frame, point->low), top_of(frame, point->high)};
    print_line("error", left, ends[0], left, ends[1], out);
    for (size_t i = 0; i < ARRAY_LENGTH(ends); i++)
        print_line("error", left - 0.7, ends[i], left + 0.7, ends[i], out);
}

static void print_class(const struct series *series, FILE *out)
{
    static const char *const styles[] = {[SERIES_MEASURED] = "measured",
                                         [SERIES_REFERENCE] = "reference",
                                         [SERIES_FITTED] = "fitted"};
    fprintf(out, " class=\"%s c%zu\"", styles[series->style], series->colour % COLOURS);
}

static int radius(const struct series *series)
{
    return series->style == SERIES_REFERENCE ? 5 : 2;
}

static void print_series(const struct chart *chart, const struct frame *frame,
                         const struct series *series, FILE *out)
{
    fputs("<g", out);
    print_class(series, out);
    fputs(">\n", out);
    const struct point *previous = NULL;
    for (size_t i = 0; i < series->point_count; i++) {
        const struct point *point = &series->points[i];
        if (!drawable(chart, point))
            continue;
        double left = left_of(frame, point->x);
        double top = top_of(frame, point->y);
        if (previous && series->style != SERIES_REFERENCE)
            print_line("curve", left_of(frame, previous->x), top_of(frame, previous->y), left, top,
                       out);
        if (has_error_bar(point))
            print_error_bar(frame, point, out);
        if (series->style != SERIES_FITTED)
            fprintf(out,
                    "<circle cx=\"%.2f%%\" cy=\"%.2f%%\" r=\"%d\"><title>%s: %s</title></circle>\n",
                    left, top, radius(series), format_size((uint64_t)point->x).text,
                    y_text(frame, point->y).text);
        previous = point;
    }
    fputs("</g>\n", out);
}

static void print_legend(const struct chart *chart, FILE *out)
{
    fputs("<div class=\"legend\">\n", out);
    for (size_t i = 0; i < chart->series_count; i++) {
        const struct series *series = &chart->series[i];
        fputs("<span><svg", out);
        print_class(series, out);
        fputs(">", out);
        if (series->style != SERIES_REFERENCE)
            print_line("curve", 0, 50, 100, 50, out);
        if (series->style != SERIES_FITTED)
            fprintf(out, "<circle cx=\"50%%\" cy=\"50%%\" r=\"%d\"/>", radius(series));
        print_element("</svg>", series->name, "</span>\n", out);
    }
    fputs("</div>\n", out);
}

void render_chart(const struct chart *chart, FILE *out)
{
    struct frame frame;
    if (!find_frame(chart, &frame)) {
        fputs("<p>Nothing was measured.</p>\n", out);
        return;
    }
    fputs("<div class=\"plot\"><svg>\n", out);
    print_axes(&frame, chart->x_label, out);
    for (size_t i = 0; i < chart->series_count; i++)
        print_series(chart, &frame, &chart->series[i], out);
    fputs("</svg></div>\n", out);
    print_legend(chart, out);
}
