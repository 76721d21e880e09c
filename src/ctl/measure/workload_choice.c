#include "ctl/measure/workload_choice.h"

#include <string.h>

bool workload_choice_has(const struct workload_choice *choice, enum workload workload)
{
    for (size_t i = 0; i < choice->count; i++)
        if (choice->workloads[i] == workload)
            return true;
    return false;
}

bool workload_choice_is_streams(const struct workload_choice *choice)
{
    for (size_t i = 0; i < choice->count; i++)
        if (!workload_is_stream(choice->workloads[i]))
            return false;
    return true;
}

static void add(struct workload_choice *choice, enum workload workload)
{
    if (!workload_choice_has(choice, workload))
        choice->workloads[choice->count++] = workload;
}

static bool add_named(struct workload_choice *choice, const char *name, size_t length,
                      struct error *error)
{
    for (enum workload workload = WORKLOAD_READ; workload <= WORKLOAD_SMALLFILES; workload++) {
        const char *known = workload_name(workload);
        if (strlen(known) == length && strncmp(name, known, length) == 0) {
            add(choice, workload);
            return true;
        }
    }
    return error_set(error,
                     "unknown workload '%.*s': use read, write, rewrite, randread, randwrite, "
                     "copy or smallfiles, or give a command after --",
                     (int)min_u64(length, 64), name);
}

static bool add_list(struct workload_choice *choice, const char *list, struct error *error)
{
    for (;;) {
        size_t length = strcspn(list, ",");
        if (!add_named(choice, list, length, error))
            return false;
        if (!list[length])
            return true;
        list += length + 1;
    }
}

bool workload_choice_take_command(struct workload_choice *choice, int *argc, char **argv,
                                  struct error *error)
{
    int ours = 1;
    while (ours < *argc && strcmp(argv[ours], "--") != 0)
        ours++;
    if (ours == *argc - 1)
        return error_set(error, "a command must follow --");
    if (ours < *argc)
        choice->command = argv + ours + 1;
    *argc = ours;
    return true;
}

bool workload_choice_take(struct workload_choice *choice, int option, const char *argument,
                          struct error *error)
{
    switch (option) {
    case OPTION_WORKLOAD:
        return add_list(choice, argument, error);
    case OPTION_TRACE:
        if (choice->trace)
            return error_set(error, "--trace is given twice: measure one at a time");
        choice->trace = argument;
        add(choice, WORKLOAD_TRACE);
        return true;
    case OPTION_PREPARE:
        if (choice->prepare)
            return error_set(error, "--prepare is given twice: join the commands with &&");
        choice->prepare = argument;
        return true;
    default:
        choice->warm = true;
        return true;
    }
}

void workload_choice_finish(struct workload_choice *choice, bool only_reads)
{
    if (choice->command)
        add(choice, WORKLOAD_COMMAND);
    if (choice->count)
        return;
    add(choice, WORKLOAD_READ);
    if (!only_reads)
        add(choice, WORKLOAD_WRITE);
}
