/* What an output stream can show. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct terminal {
    bool interactive; /* It may be sent escape codes: not a pipe, nor dumb, nor under NO_COLOR. */
    bool blocks;      /* It may also be sent Unicode's block characters. */
    size_t columns;
};

struct terminal terminal_of(FILE *stream);
