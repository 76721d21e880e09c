/* What a report says, apart from how it looks: text.c and html.c each render it. */
#pragma once

#include "base/util.h"

struct table_entry {
    char *text;
    double shade; /* Up to 1 for the best; 0 for none. */
    bool strong;
};

/* Entries fill the rows from left to right, and the first row is the heading. */
struct table {
    char *alignment; /* 'l' or 'r' for each column. */
    struct table_entry *entries;
    size_t entry_count;
};

struct point {
    double x;
    double y;
    double low; /* An error bar, unless low equals high. */
    double high;
};

enum series_style {
    SERIES_MEASURED,  /* Dots, joined in the order given. */
    SERIES_REFERENCE, /* Hollow marks: someone else's figures. */
    SERIES_FITTED,    /* A dashed line. */
};

struct series {
    char *name;
    enum series_style style;
    size_t colour; /* Series that belong together share a number. */
    struct point *points;
    size_t point_count;
};

enum axis {
    AXIS_RATE,    /* Bytes a second, from zero. */
    AXIS_SECONDS, /* From zero. */
    AXIS_LOG_SECONDS,
};

/* The x axis is always bytes, and logarithmic. */
struct chart {
    char *x_label;
    enum axis y_axis;
    struct series *series;
    size_t series_count;
};

enum { BARS_SIDES = 2 };

/* Two histograms side by side, over the same rows. */
struct bars {
    char *titles[BARS_SIDES];
    struct bar_row {
        char *label;
        uint64_t counts[BARS_SIDES];
    } * rows;
    size_t row_count;
};

enum block_kind {
    BLOCK_TITLE,
    BLOCK_HEADING,
    BLOCK_PARAGRAPH,
    BLOCK_WARNING,
    BLOCK_CODE, /* One line to copy, never wrapped. */
    BLOCK_TABLE,
    BLOCK_CHART, /* Only HTML draws charts. */
    BLOCK_BARS,
};

struct block {
    enum block_kind kind;
    bool html_only;
    char *text; /* For a table, chart or bars: its caption, which may be empty. */
    union {
        struct table table;
        struct chart chart;
        struct bars bars;
    };
    STAILQ_ENTRY(block) link;
};

/* All text is copied, with control characters and broken UTF-8 made visible as \xNN. */
struct document {
    STAILQ_HEAD(, block) blocks;
    bool html_only; /* Given to the blocks that are added from now on. */
};

void document_init(struct document *document);
void document_free(struct document *document);

/* A title, heading, paragraph, warning or line of code. */
void document_add(struct document *document, enum block_kind kind, const char *format, ...)
    PRINTF_LIKE(3);

struct table *document_table(struct document *document, const char *caption, const char *alignment);
/* The result is valid until the next entry is added. */
struct table_entry *table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2);
/* A dash unless `known`, and then the arguments are not evaluated. */
#define TABLE_ADD_IF(known, table, ...)                                                            \
    ((known) ? table_add(table, __VA_ARGS__) : table_add(table, "-"))
/* Up to a null. */
void table_add_each(struct table *table, const char *const *texts);
/* Below its heading. Such a column is not shown. */
bool table_column_is_empty(const struct table *table, size_t column);

struct chart *document_chart(struct document *document, const char *caption, const char *x_label,
                             enum axis y_axis);
/* The result is valid until the next series is added. */
struct series *chart_add(struct chart *chart, const char *name, enum series_style style,
                         size_t colour);
void series_add(struct series *series, struct point point);

struct bars *document_bars(struct document *document, const char *caption, const char *left,
                           const char *right);
void bars_add(struct bars *bars, const char *label, uint64_t left, uint64_t right);
/* As a share of the longest bar on that side. */
double bars_length(const struct bars *bars, size_t row, size_t side);
