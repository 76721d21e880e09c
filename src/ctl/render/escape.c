#include "ctl/render/escape.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "ctl/util/alloc.h"

char *escape_visible(const char *text)
{
    size_t capacity = 4 * strlen(text) + sizeof "\\xNN";
    char *visible = allocate(capacity);
    log_escape(text, visible, capacity);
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

char *escape_field(const char *text)
{
    char *escaped = allocate(4 * strlen(text) + 1);
    char *end = escaped;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte <= ' ' || *byte >= 0x7f || *byte == '\\' || *byte == '#')
            end += snprintf(end, sizeof "\\ooo", "\\%03o", *byte);
        else
            *end++ = (char)*byte;
    }
    return escaped;
}

void print_element(const char *open, const char *text, const char *close, FILE *out)
{
    fputs(open, out);
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
    fputs(close, out);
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
