#include "ctl/render/escape.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "ctl/util/alloc.h"

static bool is_utf8(const char *text)
{
    json_t *string = json_string(text);
    json_decref(string);
    return string != NULL;
}

char *escape_visible(const char *text)
{
    size_t capacity = 4 * strlen(text) + sizeof "\\xNN";
    char *visible = allocate(capacity);
    log_escape(text, visible, capacity);
    if (is_utf8(visible))
        return visible;
    /* Surrogates and numbers beyond Unicode harm no terminal, but parsers refuse them. */
    char *end = visible;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        end +=
            snprintf(end, sizeof "\\xNN", *byte >= ' ' && *byte < 0x7f ? "%c" : "\\x%02x", *byte);
    return visible;
}

json_t *escape_json(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *visible = escape_visible(text);
    string = json_string(visible);
    free(visible);
    return string;
}

static bool needs_quotes(const char *word)
{
    for (const char *next = word; *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr("%+,-./:=@_", *next))
            return true;
    return !*word;
}

char *escape_command(char *const *words)
{
    char *line = allocate(1);
    for (; *words; words++) {
        const char *rest = *words;
        const char *quote = needs_quotes(rest) ? "'" : "";
        text_append(&line, " ", "%s", quote);
        for (const char *mark; (mark = strchr(rest, '\'')); rest = mark + 1)
            text_append(&line, "", "%.*s'\\''", (int)(mark - rest), rest);
        text_append(&line, "", "%s%s", rest, quote);
    }
    return line;
}

void print_html(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

void print_csv_field(FILE *out, const char *text)
{
    char *visible = escape_visible(text);
    fputc('"', out);
    char first = visible[strspn(visible, " ")];
    if (first && strchr("=+-@", first)) /* A spreadsheet would take it for a formula. */
        fputc('\'', out);
    for (const char *next = visible; *next; next++) {
        if (*next == '"')
            fputc('"', out);
        fputc(*next, out);
    }
    fputc('"', out);
    free(visible);
}
