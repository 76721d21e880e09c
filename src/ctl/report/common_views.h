/* Parts of a document that several commands show. */
#pragma once

#include "ctl/measure/measurement.h"
#include "ctl/render/document.h"

/* `profile` may be null. */
void view_model_warning(struct document *document, const char *profile);

/* The application's request sizes beside the RPC sizes. Nothing if there were none. */
void view_sizes(struct document *document, const char *caption, const struct snapshot *traffic,
                enum direction direction);

/* A cell's rate, or a task's time, shaded against the best rate. */
struct table_entry *view_figure(struct table *table, const struct measurement *cell,
                                double best_rate);
/* The mean number of RPCs in a run. */
double view_all_calls(const struct measurement *cell);
/* The same by procedure, the `most` commonest first: "lookup 40, read 20". Free it. */
char *view_calls(const struct measurement *cell, size_t most);
/* What a workload is called in a heading. Free it. */
char *view_workload(const struct measurement *cell);
/* Two entries: the RPC sizes that were seen, or a task's procedures, and the retransmissions. */
void view_wire(struct table *table, const struct measurement *cell);
/* A row for each cell. `best` may be null. */
void view_cells(struct document *document, struct measurement *const *cells, size_t count,
                const struct measurement *best);
/* Explains each flag that view_cells has given to any of these cells. */
void view_flags(struct document *document, const struct measurement_list *cells);

/* A cell's figure and interval at its RPC size. */
struct point view_point(const struct measurement *cell);

/* The time of an RPC against its size, and the line fitted to it. */
void view_fit(struct document *document, const char *caption, const double *sizes,
              const double *seconds, size_t count, struct line_fit fit);
/* "2.10 ms per RPC + 8.50 ns per byte (118 MB/s)". Free it. */
char *view_fit_text(struct line_fit fit);
