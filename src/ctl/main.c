#include <errno.h>
#include <jansson.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "config.h"
#include "ctl/command.h"
#include "ctl/util/alloc.h"
#include "ctl/util/interrupt.h"

#define OUTPUT_HELP                                                                                \
    "  --json FILE, --csv FILE, --html FILE\n"                                                     \
    "                     save the results; - is standard output\n"

#define WORKLOAD_HELP                                                                              \
    "  --workload LIST    read, write, rewrite, randread, randwrite, copy, smallfiles;\n"          \
    "                     default read,write\n"                                                    \
    "  --trace FILE       replay what 'nfschunkctl record' saved\n"                                \
    "  --prepare COMMAND  a line for the shell, run untimed before each run\n"                     \
    "  --warm             keep the client's caches from run to run\n"

static const struct subcommand commands[] = {
    {"list", command_list, "[--json]", "Show the nfschunkfs mounts", ""},
    {"get", command_get, "PATH [NAME...] [--json]", "Show all settings, or the values of some", ""},
    {"set", command_set, "PATH NAME=VALUE...", "Change settings, all or none",
     "  NAME=default        The value that a mount without options has\n"
     "  model=off           Turn the model of a link and a server off\n"
     "  action=reset_stats  Zero the statistics\n"
     "  action=drop_caches  Forget cached data, names, attributes and rights\n"
     "  action=drop_data    Forget cached data alone\n"},
    {"stats", command_stats, "[PATH] [INTERVAL [COUNT]] [OPTION]", "Show what goes on the wire",
     "  --json        one object a line\n"
     "  --prometheus  Prometheus's text format\n"
     "  --mountstats  the format of /proc/self/mountstats, for mountstats -f\n"},
    {"top", command_top, "PATH [OPTION]...", "Watch the calls, and the busiest files and processes",
     "  --interval DURATION  default 1s\n"
     "  --count N            stop after N screens\n"},
    {"explain", command_explain, "PATH [--json] [-- COMMAND...]",
     "Say where the time went, and which setting would help",
     "  --json  one object; the command's output goes to standard error\n"
     "\nIt judges the time of COMMAND, or else that since the statistics were reset.\n"},
    {"record", command_record, "PATH -o FILE [-- COMMAND...]",
     "Save what applications do, for sweep and tune to replay",
     "  -o, --output FILE  where to save the trace; it holds no names and no contents\n"
     "\nIt records the whole mount while COMMAND runs, or else until Ctrl-C.\n"},
    {"sweep", command_sweep, "PATH [OPTION]... [-- COMMAND...]", "Measure a grid of settings",
     "  --sizes LIST       rsize and wsize, or auto; default 4k..1M, within the server's limits\n"
     "  --bs LIST          the application's block sizes; default 128k\n"
     "  --set NAME=LIST    a further setting to vary; may be repeated\n" WORKLOAD_HELP
     "  --time DURATION    the bound on the whole sweep; default 2s a cell, more on a long link\n"
     "  --repeats N        runs of each cell, if time allows; default 7\n"
     "  --file-size SIZE   bytes in each run; by default runs are sized to fit the "
     "time\n" OUTPUT_HELP
     "\nA LIST has commas, and 4k..32k stands for 4k,8k,16k,32k. If PATH is a file, it is\n"
     "only read. A COMMAND is timed as the workload.\n"},
    {"tune", command_tune, "PATH [OPTION]... [-- COMMAND...]",
     "Find out whether other settings would be faster",
     "  --apply            put the recommended settings in force\n" WORKLOAD_HELP
     "  --time DURATION    default 40s, more on a long link; none for a command\n" OUTPUT_HELP
     "\nA COMMAND is timed as the workload, and is run a dozen times or more.\n"},
    {"reproduce", command_reproduce, "NAME PATH [OPTION]...",
     "Repeat a classic block-size experiment on a modelled link",
     "  --set NAME=VALUE   a setting on top of the experiment's; may be repeated\n"
     "  --repeats N        runs of each figure; default 1\n"
     "  --brief            only a few of the figures\n"
     "  --full             files of the original size, which takes up to half an hour\n" OUTPUT_HELP
     "\nNAME is sco-1995, sun-1989, linux-1999 or xfs-2001. Each takes up to two minutes.\n"},
};

static void print_overview(FILE *out)
{
    fputs("Usage: nfschunkctl COMMAND [ARGUMENT]...\n\n", out);
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\nPATH is any path inside a mount. See 'nfschunkctl COMMAND --help' and "
          "nfschunkctl(1).\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return subcommand_run(&commands[i], argc - 1, argv + 1);
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
        puts("nfschunkctl " PACKAGE_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (argc > 1)
        log_error("unknown command '%s'", name);
    print_overview(stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");  /* Not LC_NUMERIC: the formats need their decimal point. */
    signal(SIGCHLD, SIG_DFL); /* If inherited as ignored, no child could be waited for. */
    log_open("nfschunkctl", false);
    json_set_alloc_funcs(allocate, free);
    int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        log_error("cannot write the output: %s", strerror(errno));
        status = EXIT_FAILURE;
    }
    interrupt_deliver();
    return status;
}
