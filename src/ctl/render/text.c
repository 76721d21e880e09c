#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/render/render.h"
#include "ctl/util/alloc.h"

#define BOLD "\033[1m"
#define YELLOW "\033[1;33m"
#define PLAIN "\033[0m"

enum { PARAGRAPH_COLUMNS = 100, BAR_COLUMNS = 22, COUNT_COLUMNS = 10, EIGHTHS = 8 };

static size_t width_of(const char *text, size_t length)
{
    size_t width = 0;
    for (size_t i = 0; i < length; i++)
        width += (text[i] & 0xc0) != 0x80;
    return width;
}

static size_t width(const char *text)
{
    return width_of(text, strlen(text));
}

static void pad(size_t count, FILE *out)
{
    fprintf(out, "%*s", (int)count, "");
}

static const char *code(const struct terminal *terminal, const char *escape)
{
    return terminal->interactive ? escape : "";
}

static void print_wrapped(const char *text, size_t used, const struct terminal *terminal, FILE *out)
{
    size_t columns = (size_t)min_u64(terminal->columns, PARAGRAPH_COLUMNS);
    while (*(text += strspn(text, " "))) {
        size_t length = strcspn(text, " ");
        size_t word = width_of(text, length);
        if (used) {
            bool fits = used + 1 + word <= columns;
            fputc(fits ? ' ' : '\n', out);
            used = fits ? used + 1 : 0;
        }
        fwrite(text, 1, length, out);
        used += word;
        text += length;
    }
    fputc('\n', out);
}

/* Both colours are set, so that a shade reads the same on a light and a dark terminal. */
static void start_style(const struct table_entry *entry, bool heading, FILE *out)
{
    static const struct {
        int foreground;
        int background;
    } colours[SHADES] = {{16, 255}, {16, 195}, {16, 153}, {16, 111}, {231, 26}, {231, 19}};
    unsigned level = shade_level(entry->shade);
    if (level)
        fprintf(out, "\033[38;5;%d;48;5;%dm", colours[level - 1].foreground,
                colours[level - 1].background);
    if (entry->strong || heading)
        fputs(BOLD, out);
}

/* Padding is owed until more text follows, so that no plain line ends in spaces. */
static void print_row(const struct table *table, size_t first, const size_t *widths,
                      const struct terminal *terminal, FILE *out)
{
    size_t owed = 0;
    for (size_t column = 0; table->alignment[column]; column++) {
        const struct table_entry *entry = &table->entries[first + column];
        if (!widths[column])
            continue;
        size_t gap = widths[column] - width(entry->text);
        size_t before = 1 + (table->alignment[column] == 'r' ? gap : 0);
        size_t after = gap + 2 - before;
        if (!*entry->text) {
            owed += before + after;
        } else if (terminal->interactive && (entry->shade > 0 || entry->strong || !first)) {
            pad(owed, out);
            start_style(entry, !first, out);
            fprintf(out, "%*s%s%*s" PLAIN, (int)before, "", entry->text,
                    entry->shade > 0 ? (int)after : 0, "");
            owed = entry->shade > 0 ? 0 : after;
        } else {
            fprintf(out, "%*s%s", (int)(owed + before), "", entry->text);
            owed = after;
        }
    }
    fputc('\n', out);
}

static void print_table(const struct table *table, const struct terminal *terminal, FILE *out)
{
    size_t columns = strlen(table->alignment);
    size_t *widths = allocate(columns * sizeof *widths);
    for (size_t i = 0; i < table->entry_count; i++)
        widths[i % columns] = (size_t)max_u64(widths[i % columns], width(table->entries[i].text));
    for (size_t column = 0; column < columns; column++)
        if (table_column_is_empty(table, column))
            widths[column] = 0;
    for (size_t first = 0; first + columns <= table->entry_count; first += columns)
        print_row(table, first, widths, terminal, out);
    free(widths);
}

/* Returns the columns taken. Anything above zero shows. */
static size_t print_bar(double length, const struct terminal *terminal, FILE *out)
{
    static const char *const blocks[EIGHTHS] = {"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    size_t eighths = (size_t)ceil(length * BAR_COLUMNS * EIGHTHS);
    size_t columns = 0;
    for (; eighths; columns++) {
        size_t part = (size_t)min_u64(eighths, EIGHTHS);
        fputs(terminal->blocks ? blocks[part - 1] : "#", out);
        eighths -= part;
    }
    return columns;
}

static void print_bars(const struct bars *bars, const struct terminal *terminal, FILE *out)
{
    int label = (int)strlen("size");
    for (size_t row = 0; row < bars->row_count; row++)
        label = (int)max_i64(label, (int64_t)width(bars->rows[row].label));
    fprintf(out, "%s %*s  %-*s%s%s\n", code(terminal, BOLD), label, "size",
            COUNT_COLUMNS + BAR_COLUMNS + 2, bars->titles[0], bars->titles[1],
            code(terminal, PLAIN));
    for (size_t row = 0; row < bars->row_count; row++) {
        fprintf(out, " %*s", label, bars->rows[row].label);
        size_t owed = 1;
        for (size_t side = 0; side < BARS_SIDES; side++) {
            uint64_t count = bars->rows[row].counts[side];
            if (!count) {
                owed += COUNT_COLUMNS + BAR_COLUMNS + 2;
                continue;
            }
            fprintf(out, "%*s%*" PRIu64 " ", (int)owed, "", COUNT_COLUMNS, count);
            owed = 1 + BAR_COLUMNS - print_bar(bars_length(bars, row, side), terminal, out);
        }
        fputc('\n', out);
    }
}

static void print_block(const struct block *block, const struct terminal *terminal, FILE *out)
{
    if (block->kind == BLOCK_TITLE || block->kind == BLOCK_HEADING) {
        fprintf(out, "%s%s%s\n", code(terminal, BOLD), block->text, code(terminal, PLAIN));
    } else if (block->kind == BLOCK_CODE) {
        fprintf(out, "  %s\n", block->text);
    } else if (block->kind == BLOCK_WARNING) {
        fprintf(out, "%sNote:%s", code(terminal, YELLOW), code(terminal, PLAIN));
        print_wrapped(block->text, strlen("Note:"), terminal, out);
    } else if (*block->text) {
        print_wrapped(block->text, 0, terminal, out);
    }
    if (block->kind == BLOCK_TABLE)
        print_table(&block->table, terminal, out);
    else if (block->kind == BLOCK_BARS)
        print_bars(&block->bars, terminal, out);
}

void render_text(const struct document *document, const struct terminal *terminal, FILE *out)
{
    const struct block *previous = NULL;
    const struct block *block;
    STAILQ_FOREACH(block, &document->blocks, link) {
        if (block->html_only || block->kind == BLOCK_CHART)
            continue;
        if (previous && previous->kind != BLOCK_HEADING && block->kind != BLOCK_CODE)
            fputc('\n', out);
        print_block(block, terminal, out);
        previous = block;
    }
}

void print_document(const struct document *document)
{
    struct terminal terminal = terminal_of(stdout);
    render_text(document, &terminal, stdout);
}
