/* The text of a profile: NAME = VALUE lines, in whatever way an editor saved them. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "settings/profile.h"

enum { FORMAT_VERSION = 1 };

static bool starts_with(const char *bytes, size_t length, const char *prefix)
{
    return length >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

/* Only comments need more than ASCII. The two spaces are the no-break one and the narrow one. */
static char narrow(unsigned character)
{
    if (character == 0xa0 || character == 0x202f || character == 0xfeff)
        return ' ';
    return character < 0x80 ? (char)character : '?';
}

static size_t decode_utf16(const char *bytes, size_t length, size_t high, char *text)
{
    const unsigned char *unit = (const unsigned char *)bytes;
    for (size_t i = 0; i < length / 2; i++, unit += 2)
        text[i] = narrow((unsigned)unit[high] << 8 | unit[1 - high]);
    return length / 2;
}

/* Turns byte-order marks and no-break spaces, which come with pasted text, into spaces. */
static size_t decode_bytes(const char *bytes, size_t length, char *text)
{
    static const char *const blanks[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\xaf"};
    memcpy(text, bytes, length);
    for (size_t at = 0; at < length; at++)
        for (size_t i = 0; i < ARRAY_LENGTH(blanks); i++)
            if (starts_with(text + at, length - at, blanks[i]))
                memset(text + at, ' ', strlen(blanks[i]));
    return length;
}

/* `text` has room for `length` bytes. Returns how many it got. */
static size_t decode(const char *bytes, size_t length, char *text)
{
    if (starts_with(bytes, length, "\xff\xfe"))
        return decode_utf16(bytes, length, 1, text);
    if (starts_with(bytes, length, "\xfe\xff"))
        return decode_utf16(bytes, length, 0, text);
    return decode_bytes(bytes, length, text);
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

static char *unquote(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || (text[0] != '"' && text[0] != '\'') || text[length - 1] != text[0])
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static bool check_format(const char *value, struct error *error)
{
    uint64_t version;
    return (parse_count(value, &version) && version == FORMAT_VERSION) ||
           error_set(error, "format '%.64s' is unknown: this version reads format %d", value,
                     FORMAT_VERSION);
}

/* NOLINTBEGIN(misc-no-recursion): a built-in profile extends none. */

struct profile_reader {
    struct tunables *profile;
    struct tunables base; /* The built-in profile that it extends. */
    bool saved;           /* The text is what `nfschunkctl get` printed. */
};

/* What `get` prints beside the tunables. It tells of the mount, and is no part of a profile. */
static bool is_report(const char *name)
{
    static const char *const patterns[] = {
        "model",        "server.*", "version*",   "source", "vers",    "*proto",
        "*port",        "nconnect", "recovery",   "timeo",  "retrans", "ac",
        "rdirplus",     "lock",     "local_lock", "sync",   "allow_*", "default_permissions",
        "auto_unmount", "debug",    "*sec",       "tls_*",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static bool read_setting(char *name, const char *value, struct profile_reader *reader,
                         struct error *error)
{
    struct tunables *profile = reader->profile;
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (strcmp(name, "format") == 0)
        return check_format(value, error);
    if (reader->saved && is_report(name))
        return true;
    if (strcmp(name, "model") == 0)
        return profile->given & tunables_of_model()
                   ? error_set(error, "model contradicts an earlier line: keep one of them")
                   : model_parse(value, profile, error);
    if (strcmp(name, "actimeo") == 0)
        return actimeo_parse(value, profile, error);
    const struct tunable *tunable = tunable_find(name);
    if (!tunable)
        return error_set(error, "'%.64s' is not a tunable: nfschunkfs --help lists them", name);
    if (profile->given & tunable_bit(tunable))
        return error_set(error, "%s is set a second time: keep one of the lines", name);
    return tunable_parse(tunable, value, profile, error) &&
           (strcmp(name, "profile") != 0 ||
            profile_builtin(profile->profile, &reader->base, error));
}

static bool read_line(char *line, struct profile_reader *reader, struct error *error)
{
    line = trim(line);
    line[*line == ';' ? 0 : strcspn(line, "#")] = '\0';
    if (!*line)
        return true;
    char *equals = strchr(line, '=');
    if (!equals)
        return error_set(error, "'%.64s' is neither NAME = VALUE nor a # comment", trim(line));
    *equals = '\0';
    return read_setting(trim(line), unquote(trim(equals + 1)), reader, error);
}

static bool read_lines(char *text, struct tunables *profile, struct error *error)
{
    struct profile_reader reader = {.profile = profile,
                                    .saved = strstr(text, "server.rsize_max") != NULL};
    for (unsigned number = 1; *text; number++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] ? 1 : 0);
        *end = '\0';
        if (!read_line(text, &reader, error))
            return error_set(error, "line %u: %s", number, error->text);
        text = next;
    }
    tunables_copy(profile, &reader.base, reader.base.given & ~profile->given);
    profile->given = (profile->given | reader.base.given) & ~tunable_bit(tunable_find("profile"));
    return true;
}

bool profile_parse(const char *bytes, size_t length, struct tunables *profile, struct error *error)
{
    *profile = tunables_default();
    char *text = malloc(length + 1);
    if (!text)
        return error_set(error, "out of memory");
    length = decode(bytes, length, text);
    text[length] = '\0';
    bool good = strlen(text) == length ? read_lines(text, profile, error)
                                       : error_set(error, "not a text file: save it as UTF-8");
    free(text);
    return good;
}

bool profile_builtin(unsigned index, struct tunables *profile, struct error *error)
{
    if (!profile_parse(profile_texts[index], strlen(profile_texts[index]), profile, error))
        return error_set(error, "profile %s: %s", profile_names[index], error->text);
    profile->profile = index;
    return true;
}

/* NOLINTEND(misc-no-recursion) */
