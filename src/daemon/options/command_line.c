#include "daemon/options/command_line.h"

#include <getopt.h>
#include <string.h>

static bool is_helper_name(const char *program)
{
    const char *slash = strrchr(program, '/');
    return strncmp(slash ? slash + 1 : program, "mount.", strlen("mount.")) == 0;
}

static bool add_options(struct command_line *command, const char *options, struct error *error)
{
    size_t used = strlen(command->options);
    size_t room = sizeof command->options - used;
    int length = snprintf(command->options + used, room, "%s%s", used ? "," : "", options);
    return (size_t)length < room ||
           error_set(error, "the options are longer than %d bytes", OPTIONS_MAX);
}

static bool take_flag(struct command_line *command, int flag, const char *argument,
                      struct error *error)
{
    switch (flag) {
    case 'h':
        command->action = COMMAND_HELP;
        return true;
    case 'V':
        command->action = COMMAND_VERSION;
        return true;
    case 'o':
        return add_options(command, optarg, error);
    case 'r':
        return add_options(command, "ro", error);
    case 'w':
        return add_options(command, "rw", error);
    case 'd':
        command->foreground = true;
        return add_options(command, "debug", error);
    case 'f':
        *(command->by_helper ? &command->fake : &command->foreground) = true;
        return true;
    case 's': /* To FUSE programs it means one thread, which is all we use. */
        return !command->by_helper || add_options(command, "sloppy", error);
    case 'v':
        command->verbose = true;
        return true;
    case 'n': /* There is no /etc/mtab to spare. */
    case 't': /* mount(8) repeats a type that has a dot in it. */
        return true;
    case 'N':
        return error_set(error, "-N is not supported: run mount under nsenter --mount instead");
    case ':':
        return error_set(error, "-%c needs an argument: see nfschunkfs --help", optopt);
    default:
        if (optopt && strncmp(argument, "--", 2) != 0)
            return error_set(error, "unknown flag '-%c': see nfschunkfs --help", optopt);
        return error_set(error, "unknown flag '%.64s': see nfschunkfs --help", argument);
    }
}

static bool take_operand(struct command_line *command, const char *operand, struct error *error)
{
    if (command->mountpoint)
        return error_set(error, "unexpected argument '%.64s': mount options follow -o", operand);
    *(command->source ? &command->mountpoint : &command->source) = operand;
    return true;
}

bool command_line_parse(int argc, char **argv, struct command_line *command, struct error *error)
{
    static const struct option long_flags[] = {
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {NULL, 0, NULL, 0},
    };
    /* The leading - has operands returned in place, as this, even under POSIXLY_CORRECT. */
    enum { OPERAND = 1 };

    *command = (struct command_line){.by_helper = argc > 0 && is_helper_name(argv[0])};
    const char *flags = command->by_helper ? "-:hVo:rwfsvnt:N:" : "-:hVo:rwfsvd";
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, flags, long_flags, NULL)) != -1;) {
        if (flag == OPERAND ? !take_operand(command, optarg, error)
                            : !take_flag(command, flag, argv[optind - 1], error))
            return false;
        if (command->action != COMMAND_MOUNT)
            return true;
    }
    for (; optind < argc; optind++)
        if (!take_operand(command, argv[optind], error))
            return false;
    return command->mountpoint ||
           error_set(error,
                     "no %s given: use nfschunkfs host:/path MOUNTPOINT [-o OPTIONS], "
                     "or see --help",
                     command->source ? "mount point" : "source");
}

void command_line_print_help(FILE *out)
{
    fputs("Usage: nfschunkfs SOURCE MOUNTPOINT [-f] [-d] [-o OPTION[,OPTION]...]\n"
          "       mount -t nfschunkfs SOURCE MOUNTPOINT [-o OPTION[,OPTION]...]\n"
          "Mount an NFS export, with READs and WRITEs of exactly the sizes you choose.\n"
          "SOURCE is host:/path, [IPv6 address]:/path or nfs://host[:port]/path.\n"
          "\n"
          "  nfschunkfs server:/u1 /mnt -o rsize=4096\n"
          "  setfattr -n user.nfschunkfs.rsize -v 32k /mnt\n"
          "  getfattr --only-values -n user.nfschunkfs.stats /mnt\n"
          "  fusermount3 -u /mnt\n"
          "\n"
          "Flags:\n"
          "  -o OPTIONS     Tunables and mount options, separated by commas\n"
          "  -f             Stay in the foreground, and log to standard error\n"
          "  -d             The same, and log each request\n"
          "  -r, -w         The same as -o ro and -o rw\n"
          "  -v             Say what is mounted\n"
          "  -h, --help     Print this help\n"
          "  -V, --version  Print the version\n"
          "\n"
          "Tunables (-o NAME=VALUE, or live as the attribute user.nfschunkfs.NAME):\n",
          out);
    tunables_print_help(out);
    fputs("\nMount options (as in nfs(5), and fixed once mounted):\n", out);
    option_table_print_help(out);
    fputs("  cto, nocto              The tunables cto=on and cto=off\n"
          "\nnfsvers=N, tcp and udp work too.\n"
          "nfschunkfs(8) lists the options that are ignored or refused.\n",
          out);
}
