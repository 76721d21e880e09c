/* Any list of options gives an error, or a plan that the other parts can rely on. */
#include "fuzz.h"

#include "daemon/options/config.h"

static bool is_transfer_size(uint64_t size)
{
    return !size || (size >= TRANSFER_MIN && size <= TRANSFER_MAX);
}

static void check(const struct plan *plan)
{
    assert(plan->nfs.version == 2 || plan->nfs.version == 3);
    assert(plan->nfs.timeo > 0 && plan->nfs.retrans != UNSET);
    assert(plan->nfs.nconnect >= 1 && plan->nfs.nconnect <= 16);
    assert(0 <= plan->fs.acregmin && plan->fs.acregmin <= plan->fs.acregmax);
    assert(0 <= plan->fs.acdirmin && plan->fs.acdirmin <= plan->fs.acdirmax);
    assert(is_transfer_size(plan->options.tunables.rsize));
    assert(is_transfer_size(plan->options.tunables.wsize));
    /* These are arrays inside one struct, where a sanitizer would miss an overflow. */
    assert(strlen(plan->options.forwarded) < sizeof plan->options.forwarded);
    assert(strlen(plan->fuse_options) < sizeof plan->fuse_options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct plan plan;
    char *text = fuzz_text(data, size);
    struct error error = {""};
    const struct mount_request request = {.source = "h:/p", .options = text, .by_helper = size % 2};
    if (plan_make(&request, &plan, &error))
        check(&plan);
    else
        assert(error.text[0]);
    free(text);
    return 0;
}
