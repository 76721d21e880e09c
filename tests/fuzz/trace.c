/* Any file gives an error, or an index whose every path stays inside the replay's folder. */
#include "fuzz.h"

#include "ctl/trace/index.h"

static void check_path(const char *text)
{
    assert(strcmp(text, ".") == 0 || (text[0] != '/' && !text[strspn(text, "0123456789/")]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct trace_file file = {.stream = fmemopen((void *)data, size, "r"), .name = "input"};
    if (!file.stream)
        return 0;
    struct trace_index index;
    struct error error = {""};
    bool ok = trace_index_read(&index, &file, &error);
    assert(ok || error.text[0]);
    /* Hardly any input has the right checksum, so this holds for all that was read before it. */
    struct trace_path_text buffer;
    for (uint32_t path = 0; path < index.path_count; path++)
        check_path(trace_path_text(&index, path, &buffer));
    for (size_t i = 0; i < index.found_count; i++)
        check_path(trace_found_text(&index, &index.found[i], &buffer));
    trace_index_free(&index);
    fclose(file.stream);
    return 0;
}
