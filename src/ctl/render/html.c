#include <inttypes.h>
#include <string.h>

#include "ctl/render/escape.h"
#include "ctl/render/render.h"

/* sN are the shades and cN the colours of series. Those colours stay apart for the colour-blind. */
static const char style[] =
    ":root{color-scheme:light dark;--page:#fff;--ink:#1b1f24;--soft:#57606a;--rule:#d8dee4;"
    "--well:#f4f6f8;--note:#fff4d1;--edge:#c98a00;"
    "--s1:#f2f6fb;--s2:#dbe8f6;--s3:#b9d4ee;--s4:#8db9e2;--s5:#2f72b6;--s6:#14497f;--top:#fff;"
    "--c0:#0067b1;--c1:#c85200;--c2:#00835f;--c3:#a8498a;--c4:#8a6d00;--c5:#5b6470;--c6:#1fa0c4;"
    "--c7:#6a45c2}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#12161c;--ink:#e4e8ed;--soft:#9da7b3;"
    "--rule:#303844;--well:#1b212a;--note:#382e10;--edge:#e0ac2b;"
    "--s1:#19212c;--s2:#1c2f46;--s3:#204164;--s4:#275885;--s5:#62a3dc;--s6:#a9d3f7;--top:#0b1520;"
    "--c0:#5db2f0;--c1:#ff9a52;--c2:#3fcf9f;--c3:#e793c8;--c4:#e3cb4f;--c5:#aab3bf;--c6:#8fe6f7;"
    "--c7:#b59cff}}\n"
    "body{margin:0 auto;padding:1rem 1rem 3rem;max-width:54rem;background:var(--page);"
    "color:var(--ink);font:1rem/1.5 system-ui,sans-serif}\n"
    "h1{font-size:1.5rem;line-height:1.25}h1,h2,p,figcaption{overflow-wrap:anywhere}\n"
    "h2{font-size:1.2rem;margin-top:2.2rem;padding-bottom:.2rem;"
    "border-bottom:1px solid var(--rule)}\n"
    ".note{background:var(--note);border-left:4px solid var(--edge);padding:.5rem .8rem}\n"
    "pre{background:var(--well);padding:.6rem .8rem;margin:.4rem 0;white-space:pre-wrap;"
    "overflow-wrap:anywhere;font-size:.875rem}\n"
    "figure{margin:1.5rem 0}figcaption{font-weight:600;font-size:.9rem;margin-bottom:.4rem}\n"
    ".scroll{overflow-x:auto}\n"
    "table{border-collapse:collapse;font-size:.875rem;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.2rem .6rem;text-align:left;white-space:nowrap;"
    "border-bottom:1px solid var(--rule)}th{color:var(--soft);font-weight:600}\n"
    ".r{text-align:right}.b{font-weight:700}\n"
    ".long{white-space:normal;min-width:14rem;overflow-wrap:anywhere}\n"
    ".s1{background:var(--s1)}.s2{background:var(--s2)}.s3{background:var(--s3)}"
    ".s4{background:var(--s4)}.s5{background:var(--s5)}.s6{background:var(--s6)}"
    ".s5,.s6{color:var(--top)}\n"
    ".c0{color:var(--c0)}.c1{color:var(--c1)}.c2{color:var(--c2)}.c3{color:var(--c3)}"
    ".c4{color:var(--c4)}.c5{color:var(--c5)}.c6{color:var(--c6)}.c7{color:var(--c7)}\n"
    ".bars{width:100%}.bars td{padding-left:.3rem;padding-right:.3rem}.bar{width:40%}"
    ".bar div{height:.8rem;min-width:2px;background:currentColor}\n"
    ".plot{padding:.6rem .5rem 2.8rem 4.6rem}.plot svg{display:block;width:100%;height:15rem}\n"
    "svg{overflow:visible}text{fill:var(--soft);font-size:.75rem}\n"
    "line,circle{stroke:currentColor;stroke-width:2}circle{fill:currentColor}\n"
    ".grid{stroke:var(--rule);stroke-width:1}.error{stroke-width:1.25}"
    ".fitted line{stroke-dasharray:5 4;stroke-width:1.5}.reference circle{fill:none}\n"
    ".legend{display:flex;flex-wrap:wrap;gap:.1rem 1.2rem;font-size:.8rem;overflow-wrap:anywhere}"
    ".legend svg{width:24px;height:10px;margin-right:.4rem}\n"
    "@media(max-width:36rem){body{padding:.5rem .6rem 2rem}h1{font-size:1.1rem}"
    "h2{font-size:1.05rem}"
    ".minor{display:none}table{font-size:.75rem}th,td{padding:.2rem .3rem}"
    "th,td.l{white-space:normal}}\n";

enum { LONG_ENTRY_BYTES = 40 };

static void print_entry(const struct table_entry *entry, char alignment, const char *tag, FILE *out)
{
    fprintf(out, "<%s class=\"%c s%u%s%s\">", tag, alignment, shade_level(entry->shade),
            entry->strong ? " b" : "", strlen(entry->text) > LONG_ENTRY_BYTES ? " long" : "");
    print_element("", entry->text, "", out);
    fprintf(out, "</%s>", tag);
}

static void print_table(const struct table *table, FILE *out)
{
    size_t columns = strlen(table->alignment);
    fputs("<div class=\"scroll\"><table>\n", out);
    for (size_t first = 0; first + columns <= table->entry_count; first += columns) {
        fputs("<tr>", out);
        for (size_t column = 0; column < columns; column++)
            if (!table_column_is_empty(table, column))
                print_entry(&table->entries[first + column], table->alignment[column],
                            first ? "td" : "th", out);
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

static void print_bars(const struct bars *bars, FILE *out)
{
    fputs("<div class=\"scroll\"><table class=\"bars\">\n<tr><th class=\"r\">size</th>", out);
    for (size_t side = 0; side < BARS_SIDES; side++)
        print_element("<th colspan=\"2\">", bars->titles[side], "</th>", out);
    fputs("</tr>\n", out);
    for (size_t row = 0; row < bars->row_count; row++) {
        print_element("<tr><td class=\"r\">", bars->rows[row].label, "</td>", out);
        for (size_t side = 0; side < BARS_SIDES; side++) {
            uint64_t count = bars->rows[row].counts[side];
            if (count)
                fprintf(out,
                        "<td class=\"r\">%" PRIu64 "</td><td class=\"bar c%zu\">"
                        "<div style=\"width:%.1f%%\"></div></td>",
                        count, side, 100 * bars_length(bars, row, side));
            else
                fputs("<td></td><td class=\"bar\"></td>", out);
        }
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

static void print_figure(const struct block *block, FILE *out)
{
    fputs("<figure>", out);
    if (*block->text)
        print_element("<figcaption>", block->text, "</figcaption>\n", out);
    if (block->kind == BLOCK_TABLE)
        print_table(&block->table, out);
    else if (block->kind == BLOCK_CHART)
        render_chart(&block->chart, out);
    else
        print_bars(&block->bars, out);
    fputs("</figure>\n", out);
}

void render_html(const struct document *document, FILE *out)
{
    static const char *const tags[BLOCK_TABLE][2] = {
        [BLOCK_TITLE] = {"<h1>", "</h1>\n"},   [BLOCK_HEADING] = {"<h2>", "</h2>\n"},
        [BLOCK_PARAGRAPH] = {"<p>", "</p>\n"}, [BLOCK_WARNING] = {"<p class=\"note\">", "</p>\n"},
        [BLOCK_CODE] = {"<pre>", "</pre>\n"},
    };
    const struct block *block = STAILQ_FIRST(&document->blocks);
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
          out);
    print_element("<title>", block ? block->text : "", "</title>\n", out);
    fprintf(out, "<style>\n%s</style>\n</head>\n<body>\n", style);
    STAILQ_FOREACH(block, &document->blocks, link) {
        if (block->kind < BLOCK_TABLE)
            print_element(tags[block->kind][0], block->text, tags[block->kind][1], out);
        else
            print_figure(block, out);
    }
    fputs("</body>\n</html>\n", out);
}
