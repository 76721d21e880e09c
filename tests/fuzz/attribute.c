/* A live value of any tunable is refused and changes nothing, or reads back as what it set. */
#include "fuzz.h"

#include "settings/live.h"

static bool same_values(const struct tunables *a, const struct tunables *b)
{
    for (size_t i = 0; i < tunable_count; i++)
        if (strcmp(tunable_format(&tunable_table[i], a).text,
                   tunable_format(&tunable_table[i], b).text) != 0)
            return false;
    return true;
}

static void check(const struct tuning *tuning, const struct tunable *tunable, const char *text)
{
    struct tunables staged = tuning->values;
    struct error error = {""};
    if (!tuning_stage(tuning, &staged, tunable->name, text, &error)) {
        assert(error.text[0] && same_values(&staged, &tuning->values));
        return;
    }
    struct tunables again = tuning->values;
    bool accepted =
        tuning_stage(tuning, &again, tunable->name, tunable_format(tunable, &staged).text, &error);
    assert(accepted && same_values(&again, &staged));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    const struct server_limits limits = {.rsize_max = MIB, .wsize_max = MIB};
    const struct tunables defaults = tunables_default();
    struct tuning tuning;
    tuning_init(&tuning, &defaults, &limits);
    char *text = fuzz_text(data + 1, size - 1);
    check(&tuning, &tunable_table[data[0] % tunable_count], text);
    free(text);
    return 0;
}
