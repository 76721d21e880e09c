/* Any list of options gives an error, or a config that the other parts can rely on. */
#include "fuzz.h"

#include "daemon/options/config.h"

static bool is_transfer_size(uint64_t size)
{
    return !size || size == AUTO || (size >= TRANSFER_MIN && size <= TRANSFER_MAX);
}

static void check(const struct mount_config *config)
{
    assert(config->nfs.version >= 2 && config->nfs.version <= 4);
    assert(config->nfs.minor_version <= (config->nfs.version == 4 ? 2 : 0));
    assert(config->nfs.version < 4 || config->nfs.transport == NFS_TCP);
    assert(config->nfs.timeo > 0 && config->nfs.retrans != UNSET);
    assert(config->nfs.nconnect >= 1 && config->nfs.nconnect <= 16);
    struct tunables times = config->options.tunables;
    cache_times_settle(&times, times.given);
    assert(0 <= times.acregmin && times.acregmin <= times.acregmax);
    assert(0 <= times.acdirmin && times.acdirmin <= times.acdirmax);
    assert(is_transfer_size(config->options.tunables.rsize));
    assert(is_transfer_size(config->options.tunables.wsize));
    /* These are arrays inside one struct, where a sanitizer would miss an overflow. */
    assert(strlen(config->options.forwarded) < sizeof config->options.forwarded);
    assert(strlen(config->fuse_options) < sizeof config->fuse_options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct mount_config config;
    char *text = fuzz_text(data, size);
    struct error error = {""};
    const struct mount_request request = {.source = "h:/p", .options = text, .by_helper = size % 2};
    if (config_make(&request, &config, &error))
        check(&config);
    else
        assert(error.text[0]);
    free(text);
    return 0;
}
