/* How a mount is read and retuned from outside. */
#pragma once

#include <sys/ioctl.h>

/* Extended attributes of the mount's root: a tunable's name, "settings", "stats" or "action". */
#define CONTROL_PREFIX "user.nfschunkfs."

/* Linux's limit for the value of an extended attribute. */
enum { CONTROL_VALUE_MAX = 65536 };

/*
 * An ioctl on the root directory, which also works where setxattr cannot: on read-only mounts and
 * sticky roots. `text` carries NAME=VALUE lines in, which are applied all or not at all; NAME is a
 * tunable, "model" or "action". If they are refused, `error` comes back as an errno value, and
 * `text` says why. Otherwise `text` is empty, or warns of the settings now in force.
 */
struct control_request {
    int error;
    char text[8188];
};

#define CONTROL_SET _IOWR('N', 0xc1, struct control_request)
