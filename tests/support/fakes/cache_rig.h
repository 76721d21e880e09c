/* One open file in a real cache over the fake backend, on a fake clock. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cache/cache.h"
#include "fakes/fake_backend.h"

struct rig {
    struct fake_backend fake;
    struct timers timers;
    struct tuning tuning;
    struct stats stats;
    struct cache *cache;
    struct handle handle;
    struct attr_cache attrs;
    struct cached_file *file;
    struct cached_file *other; /* A second file, if the test makes one. */
    struct open_state *state;  /* Whose writes they are. */
    struct reader *reader;

    uint64_t lost_bytes;
    int lost_error;
    unsigned outdated;
    char result[FAKE_FILE_MAX]; /* Of the latest read. */
};

/* `size` bytes of noise are on the server. The settings are NAME=VALUE, separated by spaces. */
struct rig *rig_create(uint64_t seed, uint64_t size, const char *settings);
/* Flushes, and checks that all memory comes back. */
void rig_destroy(struct rig *rig);
void rig_set(struct rig *rig, const char *settings);

/* Lets 10 microseconds pass, and has the server take one step. False if it had none to take. */
bool rig_step(struct rig *rig);
void rig_run_until_idle(struct rig *rig);

/* Like write(2), these return once the application would be answered. */
int rig_write(struct rig *rig, uint64_t offset, const char *data, size_t length);
/* The count, or minus the error. */
int64_t rig_read(struct rig *rig, uint64_t offset, size_t length);
int rig_write_direct(struct rig *rig, uint64_t offset, const char *data, size_t length);
int64_t rig_read_direct(struct rig *rig, uint64_t offset, size_t length);
void rig_flush(struct rig *rig);
void rig_truncate(struct rig *rig, uint64_t size);

/* The state of that user, the same each time. */
struct open_state *rig_user(uint32_t uid);

size_t rig_calls(const struct rig *rig, enum backend_op op);
/* The calls to `op` cover `range` once, in pieces of `size` and a last, shorter one. */
void rig_assert_exact(const struct rig *rig, enum backend_op op, struct range range, uint64_t size);
void rig_fill(struct rig *rig, char *data, size_t length);
