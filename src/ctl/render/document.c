#include "ctl/render/document.h"

#include <stdlib.h>
#include <string.h>

#include "ctl/render/escape.h"
#include "ctl/util/alloc.h"

void document_init(struct document *document)
{
    STAILQ_INIT(&document->blocks);
    document->html_only = false;
}

static void free_table(struct table *table)
{
    for (size_t i = 0; i < table->entry_count; i++)
        free(table->entries[i].text);
    free(table->entries);
    free(table->alignment);
}

static void free_chart(struct chart *chart)
{
    for (size_t i = 0; i < chart->series_count; i++) {
        free(chart->series[i].name);
        free(chart->series[i].points);
    }
    free(chart->series);
    free(chart->x_label);
}

static void free_bars(struct bars *bars)
{
    for (size_t i = 0; i < bars->row_count; i++)
        free(bars->rows[i].label);
    free(bars->rows);
    for (size_t side = 0; side < BARS_SIDES; side++)
        free(bars->titles[side]);
}

void document_free(struct document *document)
{
    for (struct block *block; (block = STAILQ_FIRST(&document->blocks));) {
        STAILQ_REMOVE_HEAD(&document->blocks, link);
        if (block->kind == BLOCK_TABLE)
            free_table(&block->table);
        else if (block->kind == BLOCK_CHART)
            free_chart(&block->chart);
        else if (block->kind == BLOCK_BARS)
            free_bars(&block->bars);
        free(block->text);
        free(block);
    }
}

static struct block *add_block(struct document *document, enum block_kind kind, const char *text)
{
    struct block *block = allocate(sizeof *block);
    block->kind = kind;
    block->html_only = document->html_only;
    block->text = escape_visible(text);
    STAILQ_INSERT_TAIL(&document->blocks, block, link);
    return block;
}

void document_add(struct document *document, enum block_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vprintf(format, arguments);
    va_end(arguments);
    add_block(document, kind, text);
    free(text);
}

struct table *document_table(struct document *document, const char *caption, const char *alignment)
{
    struct table *table = &add_block(document, BLOCK_TABLE, caption)->table;
    table->alignment = text_printf("%s", alignment);
    return table;
}

struct table_entry *table_add(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vprintf(format, arguments);
    va_end(arguments);
    struct table_entry *entry = APPEND(table->entries, table->entry_count);
    entry->text = escape_visible(text);
    free(text);
    return entry;
}

void table_add_each(struct table *table, const char *const *texts)
{
    for (; *texts; texts++)
        table_add(table, "%s", *texts);
}

bool table_column_is_empty(const struct table *table, size_t column)
{
    size_t columns = strlen(table->alignment);
    for (size_t i = columns + column; i < table->entry_count; i += columns)
        if (*table->entries[i].text)
            return false;
    return true;
}

struct chart *document_chart(struct document *document, const char *caption, const char *x_label,
                             enum axis y_axis)
{
    struct chart *chart = &add_block(document, BLOCK_CHART, caption)->chart;
    chart->x_label = escape_visible(x_label);
    chart->y_axis = y_axis;
    return chart;
}

struct series *chart_add(struct chart *chart, const char *name, enum series_style style,
                         size_t colour)
{
    struct series *series = APPEND(chart->series, chart->series_count);
    *series = (struct series){.name = escape_visible(name), .style = style, .colour = colour};
    return series;
}

void series_add(struct series *series, struct point point)
{
    *APPEND(series->points, series->point_count) = point;
}

struct bars *document_bars(struct document *document, const char *caption, const char *left,
                           const char *right)
{
    struct bars *bars = &add_block(document, BLOCK_BARS, caption)->bars;
    bars->titles[0] = escape_visible(left);
    bars->titles[1] = escape_visible(right);
    return bars;
}

void bars_add(struct bars *bars, const char *label, uint64_t left, uint64_t right)
{
    *APPEND(bars->rows, bars->row_count) = (struct bar_row){escape_visible(label), {left, right}};
}

double bars_length(const struct bars *bars, size_t row, size_t side)
{
    uint64_t most = 1;
    for (size_t i = 0; i < bars->row_count; i++)
        most = max_u64(most, bars->rows[i].counts[side]);
    return (double)bars->rows[row].counts[side] / (double)most;
}
