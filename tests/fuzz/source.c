/* Whatever parses is within the limits, and means the same when written as a URL. */
#include "fuzz.h"

#include <stdio.h>

#include "base/mount_source.h"

static char *append_escaped(char *end, const char *text)
{
    for (; *text; text++)
        end += snprintf(end, sizeof "%00", "%%%02x", (unsigned char)*text);
    return end;
}

static void check_as_url(const struct mount_source *source)
{
    char url[4 * sizeof *source];
    char *end = append_escaped(stpcpy(url, "nfs://"), source->host);
    append_escaped(stpcpy(end, "/"), source->path + 1);
    struct mount_source again;
    struct error error;
    bool parsed = mount_source_parse(url, &again, &error);
    assert(parsed && strcmp(again.host, source->host) == 0);
    assert(strcmp(again.path, source->path) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct mount_source source;
    struct error error = {""};
    if (mount_source_parse(text, &source, &error)) {
        assert(source.host[0] && strlen(source.host) <= SOURCE_HOST_MAX);
        assert(source.path[0] && strlen(source.path) <= SOURCE_PATH_MAX);
        if (source.path[0] == '/')
            check_as_url(&source);
    } else {
        assert(error.text[0]);
    }
    free(text);
    return 0;
}
