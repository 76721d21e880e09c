/* One workload under one set of settings, and what was measured. The manual calls it a cell. */
#pragma once

#include "ctl/measure/estimate.h"
#include "ctl/mount/setting_list.h"
#include "ctl/mount/snapshot.h"
#include "stats/counters.h"
#include "stats/proc.h"

enum workload {
    WORKLOAD_READ,
    WORKLOAD_WRITE,
    WORKLOAD_REWRITE, /* Reads each block and writes it back. */
    WORKLOAD_RANDREAD,
    WORKLOAD_RANDWRITE,
    WORKLOAD_COPY,
    WORKLOAD_SMALLFILES, /* From here on they are tasks: see task.h. */
    WORKLOAD_TRACE,
    WORKLOAD_COMMAND,
};
enum { WORKLOADS = WORKLOAD_COMMAND + 1, RUNS_MAX = 99 };

struct run {
    uint64_t bytes; /* Of the file, counted once; 0 for a task. */
    nanos elapsed;
    nanos began;
    nanos steady; /* What those bytes take within a long stream; 0 if the run counts as a whole. */
};

static inline struct run run_sum(struct run a, struct run b)
{
    return (struct run){.bytes = a.bytes + b.bytes, .elapsed = a.elapsed + b.elapsed};
}

/* Strings belong to the caller and must outlive the cell. */
struct measurement {
    /* What to measure. */
    enum workload workload;
    struct setting_list settings; /* On top of those that the mount had when the runner began. */
    uint64_t block_size;          /* Of the application's reads and writes. */
    uint64_t file_size;           /* 0 sizes the runs to take the plan's run_time. */
    nanos think_time;             /* A pause after each block. */
    bool two_streams;             /* At once, each with its own files and half of the bytes. */
    char *const *command;         /* For WORKLOAD_COMMAND. */
    double expected_rate;         /* Bytes a second, if known: it saves the pilot runs. */
    uint64_t run_bytes; /* If not 0, the length of each run, for a caller who knows it fits. */

    /* Only passed on to JSON and CSV. */
    const char *label;
    double reference_rate; /* Someone else's figure in bytes a second, or 0. */
    const char *reference_note;

    /* What was measured. */
    uint64_t rpc_size[DIRECTIONS]; /* The rsize and wsize in force, last of all if automatic. */
    bool auto_size[DIRECTIONS];
    struct run runs[RUNS_MAX];
    size_t run_count;
    size_t disturbed_runs;
    size_t ramp_runs;        /* Those that ended before the steady state. */
    struct snapshot traffic; /* Summed over the runs. */

    /* The runner's notes. */
    struct run pilot;  /* The last run that only served to size the next. */
    bool piloted;      /* That run was long enough to predict from. */
    bool overshot;     /* A run was left out as too long; only one is. */
    struct run pooled; /* The pieces so far of a run on a lossy link. */
    bool pool_disturbed;
    nanos learning;      /* Runs in which an automatic size was still searching. */
    size_t extra_pieces; /* Beyond one for each run. */
    uint64_t next_bytes;
    double round_trip; /* The least seen, in seconds: other work only ever adds to it. */
    nanos overhead;    /* Untimed work around a run. */
};

static inline uint64_t measurement_streams(const struct measurement *cell)
{
    return cell->two_streams ? 2 : 1;
}

/* Cells keep their addresses. All zero is empty. */
struct measurement_list {
    struct measurement **items;
    size_t count;
};

/* With blocks of 128k and no settings of its own. */
struct measurement *measurements_add(struct measurement_list *cells, enum workload workload);
void measurements_free(struct measurement_list *cells);

const char *workload_name(enum workload workload);
/* Whether it moves blocks of one large file, and so has a rate. The others have only a time. */
bool workload_is_stream(enum workload workload);
bool workload_uses(enum workload workload, enum direction direction);
/* READING, if it uses both. */
enum direction workload_direction(enum workload workload);
/* "read" or "write", "rsize" or "wsize", "rdepth" or "wdepth". */
const char *direction_name(enum direction direction);
const char *direction_size_name(enum direction direction);
const char *direction_depth_name(enum direction direction);
/* Of a size, a depth, a way of clustering or readahead. */
enum direction direction_of_setting(const char *name);

/* Bytes a second, in the steady state where we sized the runs; for a task, runs a second. Higher is
 * better for both. */
struct estimate measurement_rate(const struct measurement *cell);
struct estimate measurement_seconds(const struct measurement *cell);
/* The sum of its runs, an unfinished one included. */
struct run measurement_total(const struct measurement *cell);
/* The rate of that sum; 0 if there is none. */
double measurement_overall_rate(const struct measurement *cell);
/* The rsize, or for a workload that only writes the wsize. */
uint64_t measurement_rpc_size(const struct measurement *cell);
bool measurement_is_auto(const struct measurement *cell);
/* The same size as text, or "auto". */
struct unit_text measurement_size_text(const struct measurement *cell);
/* Whether the RPCs had other sizes than those set, beyond the last one of each run. */
bool measurement_sizes_differ(const struct measurement *cell);
/* The mean number of calls in a run. */
double measurement_calls(const struct measurement *cell, enum proc proc);
/* Whether most runs were too short to tell the rate of a long stream. */
bool measurement_is_ramp(const struct measurement *cell);
/* Whether RPCs were lost, and too few to tell the rate of a long stream. */
bool measurement_has_few_losses(const struct measurement *cell);
/* Whether its runs differ so much that their median may be off by more than a tenth. */
bool measurement_is_unsteady(const struct measurement *cell);
bool measurement_is_modelled(const struct measurement *cell);
/* The median rate, or a task's median time. */
struct unit_text measurement_figure(const struct measurement *cell);

/* The one with the highest median. Null if none was measured. */
struct measurement *measurements_best(struct measurement *const *cells, size_t count);
/* Whether there are runs enough to compare the two, and they show no measurable difference. */
bool measurement_ties(const struct measurement *cell, const struct measurement *best);
/* Whether enough RPCs were sent again to bear on the rate. */
bool measurement_is_lossy(const struct measurement *cell);
