/* How the program ends. */
#pragma once

/* All but STATUS_DATA_LOST are those of mount(8). */
enum {
    STATUS_OK = 0,
    STATUS_USAGE = 1,
    STATUS_SYSTEM = 2,
    STATUS_DATA_LOST = 3,
    STATUS_MOUNT_FAILED = 32,
};
