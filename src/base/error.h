/* A failure, in words for the user. */
#pragma once

#include "base/util.h"

/* One line without a newline, which names the cause and, where there is one, the remedy. */
struct error {
    char text[512];
};

/* Always false, so that a failing function can end in `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Logs the error, and returns `status` for the program to exit with. */
int fail_with(int status, const struct error *error);
