/* How a mount is read and retuned from outside. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

/* Extended attributes of the mount's root: a tunable's name, "settings", "stats", "timing",
 * "decisions", "activity" or "action". */
#define CONTROL_PREFIX "user.nfschunkfs."

/* Linux's limit for the value of an extended attribute. */
enum { CONTROL_VALUE_MAX = 65536 };

/* Files and threads are counted for this long after each read of "activity". The busiest are those
 * with the most bytes, where each request counts for some more. */
enum { ACTIVITY_WATCH_SECONDS = 30, ACTIVITY_REQUEST_WEIGHT = 4096 };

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

enum record_step { RECORD_START, RECORD_DRAIN, RECORD_STOP };

/*
 * Another ioctl on the root directory. The recording belongs to the descriptor that started it, and
 * ends at the latest when that is closed. It fails with EPERM, with EBUSY if another descriptor is
 * recording, and with EPROTO if `version` is not the daemon's OBSERVATION_VERSION.
 */
struct record_request {
    uint32_t version;
    uint32_t step;
    uint64_t dropped; /* Since the start. */
    uint32_t size;
    uint32_t more;       /* Not all that was waiting has fitted. */
    uint64_t data[2040]; /* `size` bytes of whole observations. An ioctl carries under 16 KiB. */
};

#define CONTROL_RECORD _IOWR('N', 0xc2, struct record_request)
