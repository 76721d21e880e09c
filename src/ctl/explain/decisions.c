#include "ctl/explain/decisions.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"

enum { SHOWN_MAX = 4 };

/* "SECONDS NAME SIZE STATE: REASON". Null if it is none. */
static json_t *parse(char *line, const struct setting_list *settings)
{
    const char *seconds = strsep(&line, " ");
    const char *name = strsep(&line, " ");
    const char *digits = strsep(&line, " ");
    const char *state = strsep(&line, " ");
    nanos time;
    uint64_t size;
    if (!line || !settings_is(settings, name, "auto") || !parse_duration(seconds, &time) ||
        !parse_count(digits, &size))
        return NULL;
    return json_pack("{sf ss sI sb ss}", "seconds", (double)time / SECOND, "setting", name, "size",
                     (json_int_t)size, "settled", strcmp(state, "settled:") == 0, "reason", line);
}

json_t *decisions_read(const struct mount *mount, const struct setting_list *settings)
{
    json_t *decisions = json_array();
    char *text = mount_decisions(mount);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        json_array_append_new(decisions, parse(line, settings));
    free(text);
    return decisions;
}

static json_int_t size_of(const json_t *decision)
{
    return json_integer_value(json_object_get(decision, "size"));
}

static const char *text_of(const json_t *decision, const char *key)
{
    return json_string_value(json_object_get(decision, key));
}

/* Each change of the settled size, and a trial that is still under way. */
static json_t *changes_of(const json_t *decisions, const char *setting)
{
    json_t *changes = json_array();
    json_t *settled = NULL;
    json_t *latest = NULL;
    for (size_t i = 0; i < json_array_size(decisions); i++) {
        json_t *decision = json_array_get(decisions, i);
        if (strcmp(text_of(decision, "setting"), setting) != 0)
            continue;
        latest = json_is_true(json_object_get(decision, "settled")) ? NULL : decision;
        if (!latest && size_of(decision) != size_of(settled))
            json_array_append(changes, settled = decision);
    }
    json_array_append(changes, latest);
    while (json_array_size(changes) > SHOWN_MAX)
        json_array_remove(changes, 0);
    return changes;
}

void decisions_view(const json_t *decisions, struct document *document)
{
    static const char *const settings[] = {"rsize", "wsize"};
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++) {
        json_t *changes = changes_of(decisions, settings[i]);
        for (size_t j = 0; j < json_array_size(changes); j++) {
            const json_t *change = json_array_get(changes, j);
            bool settled = json_is_true(json_object_get(change, "settled"));
            document_add(document, BLOCK_PARAGRAPH, "%.0f s after mounting, %s=auto %s %s: %s.",
                         json_real_value(json_object_get(change, "seconds")), settings[i],
                         settled ? "settled on" : "began to try",
                         format_size((uint64_t)size_of(change)).text, text_of(change, "reason"));
        }
        json_decref(changes);
    }
}
