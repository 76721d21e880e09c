/* A document as text, and as HTML. */
#pragma once

#include "ctl/render/document.h"
#include "ctl/render/terminal.h"

enum { SHADES = 6 };

/* From 1 to SHADES, or 0 for none. The steps are finer near the best, where choices are made. */
static inline unsigned shade_level(double shade)
{
    static const double floors[SHADES] = {0, 0.2, 0.4, 0.6, 0.8, 0.95};
    unsigned level = 0;
    while (level < SHADES && shade > floors[level])
        level++;
    return level;
}

void render_text(const struct document *document, const struct terminal *terminal, FILE *out);
/* The same, on standard output. */
void print_document(const struct document *document);
/* One file with no script and no outside resource. */
void render_html(const struct document *document, FILE *out);
/* Part of the HTML. */
void render_chart(const struct chart *chart, FILE *out);
