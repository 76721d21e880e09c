/* The command line, of nfschunkfs itself and of its links mount.nfschunkfs and mount.fuse.*. */
#pragma once

#include "daemon/options/parse.h"

enum command_action { COMMAND_MOUNT, COMMAND_HELP, COMMAND_VERSION };

struct command_line {
    enum command_action action;
    const char *source;
    const char *mountpoint;
    char options[OPTIONS_MAX + 1]; /* Of every -o, and of the flags that stand for options. */
    bool by_helper;
    bool foreground;
    bool fake;
    bool verbose;
};

bool command_line_parse(int argc, char **argv, struct command_line *command, struct error *error);
void command_line_print_help(FILE *out);
