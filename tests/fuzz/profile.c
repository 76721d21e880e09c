/* Any file gives an error, or a profile whose every value could also be set live. */
#include "fuzz.h"

#include "settings/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tunables profile = tunables_default();
    struct error error = {""};
    if (!profile_parse((const char *)data, size, &profile, &error)) {
        assert(error.text[0]);
        return 0;
    }
    for (const struct tunable *row = tunable_table; row < tunable_table + tunable_count; row++) {
        if (profile.given & tunable_bit(row)) {
            bool accepted =
                tunable_parse(row, tunable_format(row, &profile).text, &profile, &error);
            assert(accepted);
        }
    }
    return 0;
}
