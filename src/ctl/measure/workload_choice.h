/* What the user asks `sweep` or `tune` to measure, and the options that say it. */
#pragma once

#include <getopt.h>

#include "ctl/measure/measurement.h"

/* All zero is empty. The strings are those of the command line. */
struct workload_choice {
    enum workload workloads[WORKLOADS]; /* In the order given, each once. */
    size_t count;
    char *const *command; /* For WORKLOAD_COMMAND. */
    const char *trace;    /* The file for WORKLOAD_TRACE. */
    const char *prepare;  /* A line for the shell, run untimed before each run; or null. */
    bool warm;            /* The client's caches are kept from one run to the next. */
};

enum { OPTION_WORKLOAD = 0x2000, OPTION_TRACE, OPTION_PREPARE, OPTION_WARM };

/* For a command's table of long options. */
/* clang-format off */
#define WORKLOAD_OPTIONS                                                                           \
    {"workload", required_argument, NULL, OPTION_WORKLOAD},                                        \
    {"trace", required_argument, NULL, OPTION_TRACE},                                              \
    {"prepare", required_argument, NULL, OPTION_PREPARE},                                          \
    {"warm", no_argument, NULL, OPTION_WARM}
/* clang-format on */

/* Takes what follows "--" as the command, and lowers `*argc` to what stands before. */
bool workload_choice_take_command(struct workload_choice *choice, int *argc, char **argv,
                                  struct error *error);
/* `option` is one of WORKLOAD_OPTIONS. */
bool workload_choice_take(struct workload_choice *choice, int option, const char *argument,
                          struct error *error);
/* After the last option. Puts the command last; with nothing chosen, it is read and write. */
void workload_choice_finish(struct workload_choice *choice, bool only_reads);
bool workload_choice_has(const struct workload_choice *choice, enum workload workload);
/* Whether all the workloads are streams, whose length we may choose. */
bool workload_choice_is_streams(const struct workload_choice *choice);
