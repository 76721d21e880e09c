#include "ctl/command.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "ctl/measure/measurement.h"
#include "ctl/util/alloc.h"
#include "settings/table.h"

static const struct subcommand *running;

int subcommand_run(const struct subcommand *subcommand, int argc, char **argv)
{
    running = subcommand;
    return running->run(argc, argv);
}

static void print_usage(FILE *out)
{
    fprintf(out, "Usage: nfschunkctl %s %s\n", running->name, running->operands);
}

static void print_help(void)
{
    print_usage(stdout);
    printf("%s.\n%s%s", running->summary, *running->options ? "\n" : "", running->options);
    if (strcmp(running->name, "set") == 0) {
        putchar('\n');
        tunables_print_help(stdout);
    }
}

int usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vprintf(format, arguments);
    va_end(arguments);
    log_error("%s", message);
    free(message);
    print_usage(stderr);
    return EXIT_USAGE;
}

int next_option(int argc, char **argv, const struct option *options)
{
    return next_option_or_letter(argc, argv, options, ":h");
}

int next_option_or_letter(int argc, char **argv, const struct option *options, const char *letters)
{
    opterr = 0;
    int option = getopt_long(argc, argv, letters, options, NULL);
    if (option == 'h' || (option == '?' && strcmp(argv[optind - 1], "--help") == 0)) {
        print_help();
        exit(EXIT_SUCCESS);
    }
    if (option == ':')
        exit(usage_error("%s needs a value", argv[optind - 1]));
    if (option == '?' && optopt > ' ' && strncmp(argv[optind - 1], "--", 2) != 0)
        exit(usage_error("unknown option '-%c'", optopt));
    if (option == '?')
        exit(usage_error("unknown option '%s'", argv[optind - 1]));
    return option;
}

int exit_status(bool ok, const struct error *error)
{
    return ok ? EXIT_SUCCESS : fail_with(EXIT_FAILURE, error);
}

bool parse_repeats_option(const char *text, size_t *repeats, struct error *error)
{
    uint64_t count;
    if (!parse_count(text, &count) || !count || count > RUNS_MAX)
        return error_set(error, "bad --repeats '%.64s': use a count from 1 to %d", text, RUNS_MAX);
    *repeats = (size_t)count;
    return true;
}

bool parse_time_option(const char *text, nanos *time, struct error *error)
{
    return (parse_duration(text, time) && *time >= 100 * MILLISECOND &&
            *time <= 1000 * (3600 * SECOND)) ||
           error_set(error, "bad --time '%.64s': use a duration from 100ms to 1000h", text);
}
