/* Bounds-checking replacements for the primitives under all of libnfs's decoders. */
#pragma once

#include <stdbool.h>

/* Whether the library calls our replacements, here and in compat.c, rather than its own. */
bool checked_xdr_in_force(void);
