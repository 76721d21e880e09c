/* Going to the background, so that the caller still learns whether the mount worked. */
#pragma once

#include "base/error.h"

/*
 * Returns only in a child, which keeps the terminal for its errors. The parent exits with 0 when
 * the child detaches, or else with the child's status. False if there can be no child.
 */
bool background_fork(const char *mountpoint, struct error *error);
/* Lets the caller go on, and logs to syslog from here. Does nothing unless a parent waits. */
void background_detach(const char *source, const char *mountpoint);
