/* The classic experiments: what was posted, how to run each figure again, and what came out. */
#pragma once

#include "ctl/report/report.h"

/* How far the profile was made to agree with a figure. */
enum basis {
    BASIS_PREDICTED,
    BASIS_FITTED,
    BASIS_CALIBRATED, /* Fitted through a mechanism that the post does not confirm. */
    BASIS_DOUBTFUL,   /* It contradicts its neighbours, and was never fitted. */
    BASIS_UNPOSTED,
};

enum figure_unit { UNIT_KIB_PER_SECOND, UNIT_SECONDS, UNIT_BLOCKS_PER_SECOND };

enum figure_flag {
    IN_BRIEF = 1 << 0,
    COMPARED = 1 << 1, /* Also run with the default client. */
    RANDOM = 1 << 2,   /* The mean over seeds. */
    NEEDS_V3 = 1 << 3,
    COUNTS_BLOCKS = 1 << 4, /* In blocks a second, whatever the experiment's unit. */
};

struct figure {
    enum workload workload;
    uint64_t size; /* rsize and wsize. */
    uint64_t block_size;
    double posted; /* In `unit`; seconds are for `full_bytes`. 0 if there is no figure. */
    enum basis basis;
    unsigned flags; /* enum figure_flag */
    uint64_t short_bytes;

    const char *name; /* Where the workload's does not say it. */
    const char *note;
    nanos think_time;
    /* Where they differ from the experiment's. */
    const char *profile;
    uint64_t full_bytes;
};

/* One workload's figure at one size, over that at another. */
struct ratio {
    const char *name;
    enum workload workload;
    uint64_t size;
    uint64_t base_size;
};

/* The figures of one workload: at one block size, or at any if that is 0. */
struct curve {
    const char *name;
    enum workload workload;
    uint64_t block_size;
};

/* Each list ends with a member that is all zero. */
struct experiment {
    const char *name; /* Also that of its profile. */
    const char *setting;
    const char *source; /* The post. */
    const char *mechanism;
    enum figure_unit unit;
    uint64_t full_bytes;
    const char *full_size; /* In words. */
    const struct figure *figures;
    const struct ratio *ratios;
    const struct curve *curves;
    uint64_t cliff_size; /* If not 0, writes of this size are also drawn against the block size. */
};

extern const struct experiment experiments[];

enum run_extent { EXTENT_BRIEF, EXTENT_SHORT, EXTENT_FULL };

/* A figure's cells, one for each seed, within the report's. */
struct seeds {
    size_t first;
    size_t count;
};

struct figure_result {
    const struct figure *figure;
    char *label;
    char *modern_label;
    struct seeds era;
    struct seeds modern;
};

struct reproduction {
    const struct experiment *experiment;
    const char *only_profile; /* Null for all of the experiment's. */
    enum run_extent extent;
    struct setting_list changes; /* The user's, on top of the experiment's settings. */
    size_t repeats;
    bool left_out_v3;
    struct figure_result *results;
    size_t result_count;
    struct report report;
};

const char *figure_name(const struct figure *figure);
const char *figure_profile(const struct experiment *experiment, const struct figure *figure);
enum figure_unit figure_unit(const struct experiment *experiment, const struct figure *figure);
uint64_t figure_full_bytes(const struct experiment *experiment, const struct figure *figure);
/* Between bytes a second and the figure's unit. 0 stays 0. */
double figure_from_rate(const struct experiment *experiment, const struct figure *figure,
                        double rate);
double figure_posted_rate(const struct experiment *experiment, const struct figure *figure);
const char *basis_name(enum basis basis);

/* Over the mean time of the seeds. 0 unless all of them ran. */
double seeds_rate(const struct reproduction *run, struct seeds seeds);

/* Fills in the report's document, with the charts that reproduction_draw adds, and its findings. */
void reproduction_describe(struct reproduction *run);
void reproduction_draw(struct reproduction *run);
