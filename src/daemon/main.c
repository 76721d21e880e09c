#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/background.h"
#include "daemon/mountpoint.h"
#include "daemon/options/command_line.h"
#include "daemon/serve.h"
#include "fuse/mount.h"
#include "rpc/gss/gss.h"
#include "settings/profile.h"

/* A socket that took the place of a closed standard descriptor would receive our messages. */
static void open_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    /* The default of 50 microseconds would show in a modelled link. */
    prctl(PR_SET_TIMERSLACK, (unsigned long)MICROSECOND);
}

/* AUTH_SYS has room for 16 groups. Like the kernel's client, we send the first. */
static struct cred current_user(void)
{
    static gid_t groups[NGROUPS_MAX];
    struct cred user = {.uid = getuid(), .gid = getgid()};
    int count = getgroups(NGROUPS_MAX, groups);
    for (int i = 0; i < count && i < CRED_MAX_GROUPS; i++)
        user.groups[user.group_count++] = groups[i];
    return user;
}

static int mount_as_told(const struct command_line *command)
{
    static struct mount_config config;
    struct error error;
    const struct mount_request request = {
        .source = command->source,
        .mountpoint = command->mountpoint,
        .options = command->options,
        .by_helper = command->by_helper,
        .user = current_user(),
    };
    if (!config_make(&request, &config, &error))
        return fail_with(STATUS_USAGE, &error);
    struct options *options = &config.options;
    if (options->profile[0] && !profile_choose(options->profile, &options->tunables, &error))
        return fail_with(STATUS_USAGE, &error);
    log_open(PACKAGE_NAME, config.fs.debug);
    if (command->verbose)
        log_notice("%s %s on %s with options '%s'", command->fake ? "would mount" : "mounting",
                   command->source, command->mountpoint, command->options);
    if (command->fake)
        return STATUS_OK;
    if (options->values.remount)
        return mountpoint_remount(&config, &error) ? STATUS_OK
                                                   : fail_with(STATUS_MOUNT_FAILED, &error);
    prepare_process();
    if (!command->foreground && !background_fork(command->mountpoint, &error))
        return fail_with(STATUS_SYSTEM, &error);
    return serve(&config);
}

int main(int argc, char **argv)
{
    static struct command_line command;
    struct error error;
    if (argc == 1 && strcmp(argv[0], GSS_HELPER_NAME) == 0)
        rpc_gss_helper_main();
    open_standard_descriptors();
    if (!command_line_parse(argc, argv, &command, &error))
        return fail_with(STATUS_USAGE, &error);
    if (command.action == COMMAND_MOUNT)
        return mount_as_told(&command);
    if (command.action == COMMAND_HELP)
        command_line_print_help(stdout);
    else
        printf("%s\nlibfuse %s\nlibnfs %s\n", PACKAGE_STRING, libfuse_version(),
               nfs_library_version());
    if (fflush(stdout) == 0 && !ferror(stdout))
        return STATUS_OK;
    log_error("cannot write to standard output: %s", strerror(errno));
    return STATUS_SYSTEM;
}
