#include "settings/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PROFILE_FILE_MAX = 64 * 1024 };

void profile_switch(struct tunables *values, const struct tunables *profile,
                    const struct tunables *unprofiled)
{
    tunables_copy(values, unprofiled, values->profiled & ~values->given);
    values->profile = profile->profile;
    values->profiled = profile->profile == PROFILE_NONE ? 0 : profile->given | tunables_of_model();
    tunables_copy(values, profile, values->profiled & ~values->given);
}

static bool read_profile(FILE *file, struct tunables *profile, struct error *error)
{
    char *bytes = malloc(PROFILE_FILE_MAX + 1);
    size_t length = bytes ? fread(bytes, 1, PROFILE_FILE_MAX + 1, file) : 0;
    bool good;
    if (!bytes || ferror(file))
        good = error_set(error, "%s", strerror(errno));
    else if (length > PROFILE_FILE_MAX)
        good = error_set(error, "larger than 64k, which no profile is");
    else
        good = profile_parse(bytes, length, profile, error);
    free(bytes);
    return good &&
           (profile->given || error_set(error, "it sets nothing: write NAME = VALUE lines"));
}

static bool load(const char *name_or_path, struct tunables *profile, struct error *error)
{
    const struct tunable *choice = tunable_find("profile");
    bool users_default = text_is(name_or_path, "default") && access(name_or_path, F_OK) == 0;
    if (!users_default && tunable_parse(choice, name_or_path, profile, error))
        return profile_builtin(profile->profile, profile, error);

    FILE *file = fopen(name_or_path, "re");
    if (!file && errno == ENOENT && !strchr(name_or_path, '/'))
        return error_set(error, "no profile or file is named '%.64s': use a file's path, %s",
                         name_or_path, tunable_allowed(choice).text);
    bool good = file ? read_profile(file, profile, error) : error_set(error, "%s", strerror(errno));
    if (file)
        fclose(file);
    profile->profile = PROFILE_CUSTOM;
    return good || error_set(error, "profile %.200s: %s", name_or_path, error->text);
}

bool profile_choose(const char *name_or_path, struct tunables *asked, struct error *error)
{
    struct tunables defaults = tunables_default();
    struct tunables profile = defaults;
    if (!load(name_or_path, &profile, error))
        return false;
    profile_switch(asked, &profile, &defaults);
    return true;
}

bool profile_expand(const char *name_or_path, FILE *out, struct error *error)
{
    struct tunables profile = tunables_default();
    if (!load(name_or_path, &profile, error))
        return false;
    fprintf(out, "profile=%s\n", profile_names[profile.profile]);
    if (profile.profile == PROFILE_CUSTOM)
        tunables_print(&profile, profile.given, out);
    return true;
}
