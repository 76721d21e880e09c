#include "base/mount_table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#define MOUNTINFO "/proc/self/mountinfo"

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

static bool parse_line(char *line, struct mount_entry *entry, bool *ours)
{
    char *first[FIRST_FIELDS];
    char *last[LAST_FIELDS];
    char *dash = strstr(line, " - ");
    if (!dash || !split(dash + 3, last, LAST_FIELDS) || !split(line, first, FIRST_FIELDS))
        return false;
    char *colon;
    unsigned long major_number = strtoul(first[DEVICE], &colon, 10);
    if (*colon != ':')
        return false;
    *ours = strcmp(last[TYPE], "fuse.nfschunkfs") == 0;
    entry->device = makedev((unsigned)major_number, (unsigned)strtoul(colon + 1, NULL, 10));
    entry->whole = strcmp(first[ROOT], "/") == 0;
    entry->read_only = says_read_only(first[OPTIONS]) || says_read_only(last[SUPER_OPTIONS]);
    unescape(first[POINT], entry->point);
    unescape(last[SOURCE], entry->source);
    return true;
}

static bool read_entry(FILE *table, struct mount_entry *entry, bool *ours)
{
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getline(&line, &capacity, table) > 0)
        found = parse_line(line, entry, ours);
    free(line);
    return found;
}

FILE *mount_table_open(struct error *error)
{
    FILE *table = fopen(MOUNTINFO, "re");
    if (!table)
        error_set(error, "cannot read " MOUNTINFO ": %s", strerror(errno));
    return table;
}

bool mount_table_next(FILE *table, struct mount_entry *entry)
{
    for (bool ours; read_entry(table, entry, &ours);)
        if (ours)
            return true;
    return false;
}

bool mount_table_has(const char *directory, const char *source)
{
    FILE *table = mount_table_open(&(struct error){""});
    if (!table)
        return false;
    bool found = false;
    struct mount_entry entry;
    for (bool ours; read_entry(table, &entry, &ours);)
        if (strcmp(entry.point, directory) == 0)
            found = ours && (!source || strcmp(entry.source, source) == 0);
    fclose(table);
    return found;
}
