#include "ctl/mount/mountinfo.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "ctl/util/alloc.h"

enum { ID, PARENT, DEVICE, ROOT, POINT, OPTIONS, FIRST_FIELDS };
enum { TYPE, SOURCE, SUPER_OPTIONS, LAST_FIELDS };

static void unescape(const char *text, char plain[static PATH_MAX])
{
    size_t used = 0;
    while (*text && used < PATH_MAX - 1) {
        if (text[0] == '\\' && strspn(text + 1, "01234567") >= 3) {
            plain[used++] = (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0'));
            text += 4;
        } else {
            plain[used++] = *text++;
        }
    }
    plain[used] = '\0';
}

static bool split(char *text, char **fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fields[i] = strsep(&text, " \n");
    return fields[count - 1] != NULL;
}

static bool says_read_only(const char *options)
{
    return strcmp(options, "ro") == 0 || strncmp(options, "ro,", 3) == 0;
}

static bool parse_line(char *line, struct mountinfo *entry)
{
    char *first[FIRST_FIELDS];
    char *last[LAST_FIELDS];
    char *dash = strstr(line, " - ");
    if (!dash || !split(dash + 3, last, LAST_FIELDS) || !split(line, first, FIRST_FIELDS) ||
        strcmp(last[TYPE], "fuse.nfschunkfs") != 0)
        return false;
    char *colon;
    unsigned long major_number = strtoul(first[DEVICE], &colon, 10);
    if (*colon != ':')
        return false;
    entry->device = makedev((unsigned)major_number, (unsigned)strtoul(colon + 1, NULL, 10));
    entry->whole = strcmp(first[ROOT], "/") == 0;
    entry->read_only = says_read_only(first[OPTIONS]) || says_read_only(last[SUPER_OPTIONS]);
    unescape(first[POINT], entry->point);
    unescape(last[SOURCE], entry->source);
    return true;
}

bool mountinfo_next(FILE *table, struct mountinfo *entry)
{
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getline(&line, &capacity, table) > 0)
        found = parse_line(line, entry);
    free(line);
    return found;
}

char *mountinfo_escape(const char *text)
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
