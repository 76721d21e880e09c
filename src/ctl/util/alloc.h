/* Allocation that ends the program when it fails; restore_on_exit still puts the mount back. */
#pragma once

#include <stdarg.h>

#include "base/util.h"

/* Zeroed. */
void *allocate(size_t size);
/* Makes room for one more element after `count`, and zeroes it. */
void *array_extend(void *array, size_t count, size_t element_size);
char *text_printf(const char *format, ...) PRINTF_LIKE(1);
char *text_vprintf(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
/* Extends a heap string, which may be null. The separator is left out while it is empty. */
void text_append(char **text, const char *separator, const char *format, ...) PRINTF_LIKE(3);

/* Appends a zeroed element to a heap array and gives its address, valid until the next append. */
#define APPEND(array, count)                                                                       \
    ((array) = array_extend((array), (count), sizeof *(array)), &(array)[(count)++])
