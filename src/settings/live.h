/* The settings in force on a mount, and changes to them. */
#pragma once

#include "settings/table.h"

/* As the server and the transport state them; sizes may pass TRANSFER_MAX. */
struct server_limits {
    uint64_t rsize_max;
    uint64_t wsize_max;
    uint64_t rsize_preferred;
    uint64_t wsize_preferred;
    uint64_t file_size_max;
    uint32_t name_max;
};

/* A part of the daemon that follows the settings or adds to them. Any function may be null. */
struct tuning_listener {
    void (*changed)(struct tuning_listener *listener);
    void (*print_settings)(struct tuning_listener *listener, FILE *out); /* name=value lines */
    const char *(*warning)(struct tuning_listener *listener); /* As for tuning_warning. */
    TAILQ_ENTRY(tuning_listener) link;
};

struct tuning {
    struct tunables values;     /* A size may be AUTO, and then the cache chooses it. */
    struct tunables unprofiled; /* What profile=none goes back to. */
    struct server_limits limits;
    TAILQ_HEAD(, tuning_listener) listeners;
};

/* Fills in sizes that were not given, and lowers, with a warning, those above the server's. */
void tuning_init(struct tuning *tuning, const struct tunables *asked,
                 const struct server_limits *limits);
void tuning_listen(struct tuning *tuning, struct tuning_listener *listener);
void tuning_unlisten(struct tuning *tuning, struct tuning_listener *listener);

/* A live change, all or nothing: copy `values`, stage each setting in the copy, then apply it. */
bool tuning_stage(const struct tuning *tuning, struct tunables *staged, const char *name,
                  const char *value, struct error *error);
bool tuning_apply(struct tuning *tuning, const struct tunables *staged, struct error *error);

/* The largest size that may be in force, for limits.rsize_max or limits.wsize_max. */
uint64_t tuning_size_max(const struct tuning *tuning, uint64_t server_max);

/* The value of the `settings` attribute. */
void tuning_print(const struct tuning *tuning, FILE *out);
/* Why the settings in force are of no use, or null. */
const char *tuning_warning(const struct tuning *tuning);
