#include "ctl/util/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

static void *checked(void *memory)
{
    if (!memory) {
        log_error("out of memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *allocate(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *array_extend(void *array, size_t count, size_t element_size)
{
    bool full = (count & (count - 1)) == 0; /* The capacity is the next power of two. */
    if (full)
        array = checked(reallocarray(array, count ? 2 * count : 1, element_size));
    memset((char *)array + count * element_size, 0, element_size);
    return array;
}

char *text_vprintf(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vprintf(format, arguments);
    va_end(arguments);
    return text;
}

void text_append(char **text, const char *separator, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *tail = text_vprintf(format, arguments);
    va_end(arguments);
    char *head = *text;
    *text = head && *head ? text_printf("%s%s%s", head, separator, tail) : text_printf("%s", tail);
    free(head);
    free(tail);
}
