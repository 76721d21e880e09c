/*
 * A seeded simulation on a fake clock. The cache and the retry layer are the real ones:
 *
 *     app.c -> cache -> nfs -> rpc -> network.c -> server.c
 */
#pragma once

#include "cache/cache.h"
#include "nfs/stateless/client.h"

enum { FILES = 3, FILE_BYTES_MAX = 640 * 1024 };

struct totals {
    uint64_t operations;
    uint64_t checked_bytes;
    uint64_t transmissions;
    uint64_t late_duplicates; /* Copies that met their first still running. */
    uint64_t cuts;
    uint64_t crashes;
    uint64_t truncates;
    uint64_t retunes;
    uint64_t rewritten_bytes;
};

extern struct timers timers;
extern struct totals *totals;

/* main.c */

/* From 0 to one below `bound`. */
uint64_t draw(uint64_t bound);
bool one_in(uint64_t odds);
/* Up to `most`, with small values as likely as large ones by their number of digits. */
uint64_t draw_scaled(uint64_t most);
void arm_after(struct timer *timer, nanos delay);
_Noreturn void fail_seed(const char *format, ...) PRINTF_LIKE(1);

/* server.c */

struct image {
    uint64_t size;
    char bytes[FILE_BYTES_MAX]; /* Zero beyond `size`. */
};

void server_start(void);
struct attr server_attr(size_t file);
const struct image *server_disk(size_t file);
/* Runs a copy of a call, whose buffer the caller supplies. Returns the outcome. */
int server_execute(struct call *call);
/* Any part of what was not yet stable is lost, and the verifier changes. */
void server_crash(void);

/* network.c */

struct rpc_dialer *network_start(bool datagrams);
/* Ends the faults. */
void network_heal(void);
/* Drops the copies that are still under way. */
void network_stop(void);

/* app.c */

void app_start(struct backend *server, struct stats *stats, unsigned operations);
/* All operations are over, and a last fsync of each file too. */
bool app_finished(void);
bool app_winding_down(void);
/* Every byte that an fsync has acknowledged must be on the server's disk. */
void app_check_acknowledged(void);
void app_stop(void);
