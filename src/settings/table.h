/* The table of tunables, which drives mount options, live attributes, validation and help. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/units.h"

/* The value of a size or count that is set to `auto`. */
#define AUTO UINT64_MAX

#define TRANSFER_MIN UINT64_C(512)
#define TRANSFER_MAX MIB
#define DEPTH_MAX UINT64_C(1024)

enum auto_switch { SWITCH_AUTO, SWITCH_ON, SWITCH_OFF };
enum wcluster { WCLUSTER_ON, WCLUSTER_OFF, WCLUSTER_WHOLE };
enum stable { STABLE_OFF, STABLE_DATA, STABLE_FILE };
enum prefetch { PREFETCH_AUTO, PREFETCH_OFF };
enum cto { CTO_ON, CTO_OFF };
enum lookupcache { LOOKUPCACHE_ALL, LOOKUPCACHE_POSITIVE, LOOKUPCACHE_NONE };
enum duplex { DUPLEX_FULL, DUPLEX_SHARED };

/* One bit for each row of tunable_table. */
typedef uint64_t tunable_set;

/* The modelled link and server. Chances are in parts per million, and a rate of 0 is unlimited. */
struct model_tunables {
    nanos link_rtt;
    uint64_t link_bandwidth; /* Bits a second. */
    enum duplex link_duplex;
    uint64_t link_mtu;
    uint64_t link_overhead;
    uint64_t link_loss;
    uint64_t link_burst;
    uint64_t link_burst_loss;
    uint64_t link_timeout; /* Nanoseconds, or AUTO. */
    uint64_t link_seed;
    nanos server_rpc_time;
    uint64_t server_transfer_max;
    nanos disk_sync_time;
    nanos disk_seek_time;
    uint64_t disk_read_rate; /* Bytes a second. */
    uint64_t disk_write_rate;
};

struct tunables {
    uint64_t rsize; /* For both sizes, 0 asks for the server's choice and is never in force. */
    uint64_t wsize;
    uint64_t readahead;
    enum auto_switch rcluster;
    enum wcluster wcluster;
    uint64_t wbuffer;
    uint64_t rdepth;
    uint64_t wdepth;
    enum stable stable;
    enum auto_switch pagecache;
    uint64_t blksize;
    uint64_t cache_size;
    nanos dirty_age;
    enum prefetch prefetch;
    nanos acregmin;
    nanos acregmax;
    nanos acdirmin;
    nanos acdirmax;
    enum cto cto;
    enum lookupcache lookupcache;
    unsigned profile; /* An index into profile_names. */
    struct model_tunables model;

    tunable_set given;    /* Parsed since these values were last in force. A profile leaves them. */
    tunable_set profiled; /* These belong to the profile, and go when it goes. */
};

struct value_kind;

struct tunable {
    const char *name;
    const struct value_kind *kind;
    size_t offset; /* In struct tunables. */
    uint64_t min;
    uint64_t max;
    bool allows_auto;
    bool allows_zero; /* Although `min` is above it. */
    bool of_model;
    const char *const *words; /* The choices in the order of their enum, then null. */
    const char *initial;      /* Null where the server decides. */
    const char *help;
};

extern const struct tunable tunable_table[];
extern const size_t tunable_count;

struct tunable_text {
    char text[128];
};

struct tunables tunables_default(void);
/* Null if there is none of that name. */
const struct tunable *tunable_find(const char *name);
/* Changes `values` only if `text` is allowed, as "default" always is. */
bool tunable_parse(const struct tunable *tunable, const char *text, struct tunables *values,
                   struct error *error);
/* The value as it reads back: sizes in plain bytes. */
struct tunable_text tunable_format(const struct tunable *tunable, const struct tunables *values);
/* What is allowed, such as "auto, or a count from 1 to 1024". */
struct tunable_text tunable_allowed(const struct tunable *tunable);
void tunables_print_help(FILE *out);

/* NAME=VALUE lines. */
void tunables_print(const struct tunables *values, tunable_set set, FILE *out);
tunable_set tunable_bit(const struct tunable *tunable);
tunable_set tunables_of_model(void);
tunable_set tunables_differing(const struct tunables *a, const struct tunables *b);
void tunables_copy(struct tunables *to, const struct tunables *from, tunable_set set);

/* The tunables that the setting `actimeo` stands for, then null. */
extern const char *const actimeo_parts[];
bool actimeo_parse(const char *text, struct tunables *values, struct error *error);
/* A maximum that is not in `chosen` gives way to its minimum, and else a minimum to its maximum. */
void cache_times_settle(struct tunables *values, tunable_set chosen);

/* Whether the model changes anything. */
bool model_is_on(const struct model_tunables *model);
/* The setting `model`, which stands for all of the model's and can only turn it off. */
bool model_parse(const char *text, struct tunables *values, struct error *error);
