#include "daemon/options/parse.h"

#include <ctype.h>
#include <string.h>

#include "base/log.h"
#include "daemon/options/compat.h"

struct parser {
    struct options *options;
    bool like_kernel;
    char unknown[128]; /* The first such name. It is judged last, as `sloppy` may follow it. */
    struct error *error;
};

/* One option. Room is left for an alias, which may be longer than what was typed. */
struct word {
    char text[OPTIONS_MAX + 32];
};

/* Takes the next option off `*list`. Commas between double quotes are part of it. */
static bool next_word(const char **list, struct word *word)
{
    const char *start = *list;
    while (*start == ',' || isspace((unsigned char)*start))
        start++;
    const char *end = start;
    for (bool quoted = false; *end && (quoted || *end != ','); end++)
        if (*end == '"')
            quoted = !quoted;
    *list = end;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    snprintf(word->text, sizeof word->text, "%.*s", (int)(end - start), start);
    return end > start;
}

/* Ends `word` at its equals sign, and returns what followed; null if there is none. */
static const char *split_value(struct word *word)
{
    char *equals = strchr(word->text, '=');
    if (!equals)
        return NULL;
    *equals = '\0';
    return equals + 1;
}

static void forward(struct options *options, const char *option)
{
    char *next = strchr(options->forwarded, '\0');
    *next++ = ',';
    for (; *option; option++) {
        if (*option == ',' || *option == '\\')
            *next++ = '\\';
        *next++ = *option;
    }
    *next = '\0';
}

/* What the kernel's client makes of an rsize or wsize outside our range, as in nfs(5). */
static const char *kernel_size(const char *name, const char *value)
{
    uint64_t size;
    if (!parse_size(value, &size) || !size || (size >= TRANSFER_MIN && size <= TRANSFER_MAX))
        return value;
    bool above = size > TRANSFER_MAX;
    const char *instead = above ? "1M" : "4k";
    log_warning("%s=%s is %s; using %s", name, value,
                above ? "above the maximum" : "below the minimum", instead);
    return instead;
}

static bool set_tunable(struct parser *parser, const struct tunable *tunable, const char *value)
{
    struct options *options = parser->options;
    if (parser->like_kernel &&
        (strcmp(tunable->name, "rsize") == 0 || strcmp(tunable->name, "wsize") == 0))
        value = kernel_size(tunable->name, value);
    if (*value && strcmp(tunable->name, "profile") == 0) {
        snprintf(options->profile, sizeof options->profile, "%s", value);
        return true;
    }
    return tunable_parse(tunable, value, &options->tunables, parser->error);
}

/* Applies an option that one of the two tables may know. */
static bool apply_own(struct parser *parser, struct word *word)
{
    const char *value = split_value(word);
    const char *name = word->text;
    const struct tunable *tunable = tunable_find(name);
    if (tunable)
        return set_tunable(parser, tunable, value ? value : "");
    if (strcmp(name, "model") == 0)
        return model_parse(value ? value : "", &parser->options->tunables, parser->error);
    const struct mount_option *option = option_find(name);
    if (option)
        return option_set(option, name, value, &parser->options->values, parser->error);
    if (!parser->unknown[0])
        snprintf(parser->unknown, sizeof parser->unknown, "%.60s%s%.60s", name, value ? "=" : "",
                 value ? value : "");
    return true;
}

static bool refuse(struct parser *parser, const struct word *typed, const struct compat_option *why)
{
    return error_set(parser->error, "cannot honour '%.64s': %s", typed->text, why->text);
}

static bool apply_alias(struct parser *parser, const struct word *typed, const char *meaning)
{
    const char *equals = strchr(typed->text, '=');
    struct word word;
    while (next_word(&meaning, &word)) {
        size_t length = strlen(word.text);
        if (word.text[length - 1] == '=' && equals)
            snprintf(word.text + length, sizeof word.text - length, "%s", equals + 1);
        const struct compat_option *known = compat_option_find(word.text);
        if (known && known->action == COMPAT_REFUSE)
            return refuse(parser, typed, known);
        if (!apply_own(parser, &word))
            return error_set(parser->error, "%.64s: %s", typed->text, parser->error->text);
    }
    return true;
}

static bool apply(struct parser *parser, struct word *word)
{
    const struct compat_option *known = compat_option_find(word->text);
    if (!known)
        return apply_own(parser, word);
    switch (known->action) {
    case COMPAT_ALIAS:
        return apply_alias(parser, word, known->text);
    case COMPAT_REFUSE:
        return refuse(parser, word, known);
    case COMPAT_FORWARD:
        forward(parser->options, word->text);
        break;
    case COMPAT_WARN:
        log_warning("'%.64s' has no effect: %s", word->text, known->text);
        break;
    case COMPAT_IGNORE:
        break;
    }
    return true;
}

static bool report_unknown(const char *option, struct error *error)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(option, "="), option);
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < tunable_count; i++)
        suggestion_offer(&suggestion, tunable_table[i].name, strlen(tunable_table[i].name));
    option_table_suggest(&suggestion);
    compat_option_suggest(&suggestion);
    if (suggestion.best[0] && strcmp(suggestion.best, name) != 0)
        return error_set(error, "unknown option '%s': did you mean '%s'?", option, suggestion.best);
    return error_set(error, "unknown option '%s': see nfschunkfs --help", option);
}

static bool quotes_balance(const char *text)
{
    bool balanced = true;
    for (; (text = strchr(text, '"')); text++)
        balanced = !balanced;
    return balanced;
}

bool options_parse(const char *text, bool like_kernel, struct options *options, struct error *error)
{
    *options = (struct options){.values = option_values_default(), .tunables = tunables_default()};
    if (strlen(text) > OPTIONS_MAX)
        return error_set(error, "the options are longer than %d bytes", OPTIONS_MAX);
    if (!quotes_balance(text))
        return error_set(error, "a double quote in the options is not closed");
    struct parser parser = {.options = options, .like_kernel = like_kernel, .error = error};
    struct word word;
    while (next_word(&text, &word))
        if (!apply(&parser, &word))
            return false;
    return !parser.unknown[0] || options->values.sloppy || report_unknown(parser.unknown, error);
}
