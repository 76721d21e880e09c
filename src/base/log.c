#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>

enum { LINE_BYTES = 2048, ESCAPE_BYTES = 4 };

static const char *program_name = "nfschunkfs";
static bool debug_enabled;
static bool syslog_enabled;

void log_open(const char *program, bool debug)
{
    program_name = program;
    debug_enabled = debug;
}

void log_use_syslog(void)
{
    openlog(program_name, LOG_PID, LOG_DAEMON);
    syslog_enabled = true;
}

/* The bytes in the character at `text`, or 0 if a terminal might act on it. */
static size_t printable_length(const unsigned char *text)
{
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f ? 1 : 0;
    bool c1_control = text[0] == 0xc2 && text[1] < 0xa0;
    bool overlong = (text[0] == 0xe0 && text[1] < 0xa0) || (text[0] == 0xf0 && text[1] < 0x90);
    bool no_character = (text[0] == 0xed && text[1] > 0x9f) || (text[0] == 0xf4 && text[1] > 0x8f);
    if (text[0] < 0xc2 || text[0] > 0xf4 || c1_control || overlong || no_character)
        return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    for (size_t i = 1; i < length; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

void log_escape(const char *text, char *escaped, size_t capacity)
{
    const unsigned char *next = (const unsigned char *)text;
    size_t used = 0;
    while (*next && used + ESCAPE_BYTES < capacity) {
        size_t length = printable_length(next);
        if (length) {
            memcpy(escaped + used, next, length);
            used += length;
            next += length;
        } else {
            snprintf(escaped + used, capacity - used, "\\x%02x", *next++);
            used += ESCAPE_BYTES;
        }
    }
    escaped[used] = '\0';
}

__attribute__((format(printf, 2, 0))) static void emit(int priority, const char *format,
                                                       va_list arguments)
{
    if (priority == LOG_DEBUG && !debug_enabled)
        return;
    char line[LINE_BYTES];
    char escaped[LINE_BYTES * ESCAPE_BYTES];
    vsnprintf(line, sizeof line, format, arguments);
    log_escape(line, escaped, sizeof escaped);
    if (syslog_enabled)
        syslog(priority, "%s", escaped);
    else
        fprintf(stderr, "%s: %s%s\n", program_name, priority == LOG_WARNING ? "warning: " : "",
                escaped);
}

#define DEFINE_LOG_FUNCTION(name, priority)                                                        \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        emit(priority, format, arguments);                                                         \
        va_end(arguments);                                                                         \
    }

DEFINE_LOG_FUNCTION(log_error, LOG_ERR)
DEFINE_LOG_FUNCTION(log_warning, LOG_WARNING)
DEFINE_LOG_FUNCTION(log_notice, LOG_NOTICE)
DEFINE_LOG_FUNCTION(log_debug, LOG_DEBUG)
