/* The subcommands, and what they share. Each gets its name as argv[0], and returns the exit status.
 */
#pragma once

#include <getopt.h>

#include "base/error.h"
#include "base/units.h"

enum { EXIT_USAGE = 2 };

struct subcommand {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *operands;
    const char *summary;
    const char *options;
};

int subcommand_run(const struct subcommand *subcommand, int argc, char **argv);

int command_list(int argc, char **argv);
int command_get(int argc, char **argv);
int command_set(int argc, char **argv);
int command_stats(int argc, char **argv);
int command_top(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_record(int argc, char **argv);
int command_sweep(int argc, char **argv);
int command_tune(int argc, char **argv);
int command_reproduce(int argc, char **argv);

/*
 * getopt_long with long options only. It answers --help itself, and ends the program with
 * EXIT_USAGE on an unknown option or a missing value. -1 after the last option.
 */
int next_option(int argc, char **argv, const struct option *options);
/* With short options too. `letters` is getopt's, and starts with ":h". */
int next_option_or_letter(int argc, char **argv, const struct option *options, const char *letters);
/* Prints the message and the command's usage, and returns EXIT_USAGE. */
int usage_error(const char *format, ...) PRINTF_LIKE(1);
/* Prints the error unless `ok`, and returns the exit status. */
int exit_status(bool ok, const struct error *error);
/* The value of --repeats. */
bool parse_repeats_option(const char *text, size_t *repeats, struct error *error);
/* The value of --time. */
bool parse_time_option(const char *text, nanos *time, struct error *error);
