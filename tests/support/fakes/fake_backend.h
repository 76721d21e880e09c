/* A server of one file that runs and answers calls in any order, and can crash. */
#pragma once

#include "backend/backend.h"

enum { FAKE_FILE_MAX = 8 << 20, FAKE_PENDING_MAX = 4096, FAKE_LOG_MAX = 1 << 16 };

struct logged_call {
    enum backend_op op;
    uint64_t offset;
    uint32_t length;
    enum stability stable;
    uint32_t uid;
};

struct fake_backend {
    struct backend backend;
    uint64_t random;
    unsigned short_percent; /* Of READs and WRITEs that do only a part. */
    int error;              /* For every call, while it is set. */
    int commit_error;
    uint32_t refused_uid; /* Unless 0, this user's calls fail with EACCES. */
    bool never_stable;
    bool forgetful; /* It crashes before each COMMIT. */

    const struct handle *stalled; /* Calls for it wait until fake_unstall. */
    struct call_queue stalled_calls;

    struct attr attr;
    char data[FAKE_FILE_MAX];
    char durable[FAKE_FILE_MAX]; /* What a crash leaves. */
    uint64_t durable_size;
    uint64_t verifier;

    struct pending_call {
        struct call *call;
        bool run;
    } pending[FAKE_PENDING_MAX];
    size_t pending_count;
    struct logged_call log[FAKE_LOG_MAX]; /* The first ones. */
    size_t log_count;
};

/* `fake` starts zeroed. */
void fake_init(struct fake_backend *fake, uint64_t seed);
/* From 0 to `bound` - 1. */
uint64_t fake_random(struct fake_backend *fake, uint64_t bound);
/* Runs or answers one pending call, picked at random. False if there is none. */
bool fake_step(struct fake_backend *fake);
void fake_unstall(struct fake_backend *fake);
void fake_crash(struct fake_backend *fake);
void fake_truncate(struct fake_backend *fake, uint64_t size);
