/* How the program ends. */
#pragma once

#include "base/error.h"
#include "base/log.h"

/* All but STATUS_DATA_LOST are those of mount(8). */
enum exit_status {
    STATUS_OK = 0,
    STATUS_USAGE = 1,
    STATUS_SYSTEM = 2,
    STATUS_DATA_LOST = 3,
    STATUS_MOUNT_FAILED = 32,
};

static inline enum exit_status fail_with(enum exit_status status, const struct error *error)
{
    log_error("%s", error->text);
    return status;
}
