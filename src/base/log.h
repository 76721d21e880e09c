/* One-line messages to standard error or syslog. Control characters come out escaped. */
#pragma once

#include "base/util.h"

/* Debug messages are dropped unless `debug` is set. */
void log_open(const char *program, bool debug);
void log_use_syslog(void);

void log_error(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_notice(const char *format, ...) PRINTF_LIKE(1);
void log_debug(const char *format, ...) PRINTF_LIKE(1);

/* Copies `text` with \xNN for each byte that is neither printable ASCII nor printable UTF-8. */
void log_escape(const char *text, char *escaped, size_t capacity);
