#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

bool error_set(struct error *error, const char *format, ...)
{
    struct error result; /* The old text may be among the arguments. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    *error = result;
    return false;
}

int fail_with(int status, const struct error *error)
{
    log_error("%s", error->text);
    return status;
}
