/* Turns what the kernel asked of a mount back into what the application asked of the kernel. */
#pragma once

#include <stdio.h>

#include "base/trace.h"

struct transcript;

struct transcript_totals {
    uint64_t events;
    uint64_t dropped; /* By the mount, or here for the limits of the format. */
};

/* Errors of writing show in the stream. */
struct transcript *transcript_begin(FILE *stream);
/* Its names follow it in memory. */
void transcript_add(struct transcript *transcript, const struct trace_observation *seen);
/* Completes the file, and frees the transcript. `dropped` is the mount's count. */
struct transcript_totals transcript_end(struct transcript *transcript, uint64_t dropped);
