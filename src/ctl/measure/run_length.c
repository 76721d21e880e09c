#include "ctl/measure/run_length.h"

#include <math.h>

#include "ctl/measure/workload.h"
#include "ctl/mount/distribution.h"
#include "ctl/util/format.h"

/*
 * Every run pays for a few round trips at its ends, so rates compare fairly only between runs of
 * about the same duration.
 */
#define SHORTEST_SHARE 0.7
#define LONGEST_SHARE 2.0
/* A short run may get through far above the true rate: as a burst, or by losing nothing. */
#define GROWTH_MAX 8.0
/* How far beyond proportion a step may go, and so how far it can overshoot the run time. */
#define BOLDNESS_MAX 2.0

enum { METADATA_RPCS_PER_FILE = 6, QUEUED_ROUND_TRIPS = 4, ENOUGH_RPCS = 6 };

static uint64_t unit_of(const struct measurement *cell)
{
    if (workload_is_random(cell->workload))
        return cell->block_size;
    uint64_t unit = 1;
    for (enum direction direction = READING; direction <= WRITING; direction++)
        if (workload_uses(cell->workload, direction))
            unit = max_u64(unit, cell->rpc_size[direction]);
    return unit;
}

uint64_t runs_enough_rpcs(uint64_t rpcs)
{
    return rpcs > 1 ? max_u64(rpcs, min_u64(2 * rpcs, ENOUGH_RPCS)) : rpcs;
}

uint64_t runs_next_bytes(const struct measurement *cell, nanos run_time, uint64_t limit)
{
    uint64_t unit = unit_of(cell) * measurement_streams(cell);
    uint64_t bytes = cell->run_bytes ? cell->run_bytes : cell->next_bytes;
    if (!bytes)
        bytes = (uint64_t)(cell->expected_rate * to_seconds(run_time));
    uint64_t units = max_u64((bytes + unit / 2) / unit, 1);
    bytes = (cell->run_bytes ? units : runs_enough_rpcs(units)) * unit;
    return min_u64(bytes, limit < unit ? limit : limit / unit * unit);
}

nanos runs_expected_cost(const struct measurement *cell, uint64_t bytes)
{
    struct run last = cell->run_count ? cell->runs[cell->run_count - 1] : cell->pilot;
    if (!last.elapsed && cell->expected_rate > 0)
        last = (struct run){.bytes = (uint64_t)cell->expected_rate, .elapsed = SECOND};
    double scale = last.bytes ? (double)bytes / (double)last.bytes : 1;
    return (nanos)fmin((double)last.elapsed * scale, 1e18) + cell->overhead;
}

/* Time grows less than in proportion to the bytes, so two pilots tell more than one. */
static double growth_after_pilot(struct run earlier, struct run run, nanos run_time)
{
    double proportional = (double)run_time / (double)run.elapsed;
    double bold = BOLDNESS_MAX * proportional;
    if (earlier.bytes && earlier.bytes < run.bytes && earlier.elapsed < run.elapsed) {
        double rate = (double)(run.bytes - earlier.bytes) / (double)(run.elapsed - earlier.elapsed);
        bold = fmin(bold, 1 + rate * (double)(run_time - run.elapsed) / (double)run.bytes);
    } else if (!earlier.bytes) {
        bold = proportional;
    }
    return fmin(fmax(proportional, bold), GROWTH_MAX);
}

bool runs_record(struct measurement *cell, struct run run, nanos run_time, bool longest_possible)
{
    bool sized_by_us =
        workload_is_stream(cell->workload) && (!cell->file_size || run.bytes < cell->file_size);
    if (sized_by_us && !cell->run_count && !cell->run_bytes) {
        double share = (double)run.elapsed / (double)run_time;
        double growth = share < 1 ? growth_after_pilot(cell->pilot, run, run_time) : 1 / share;
        cell->next_bytes = (uint64_t)((double)run.bytes * growth);
        uint64_t next = runs_next_bytes(cell, run_time, UINT64_MAX);
        bool too_short = share < SHORTEST_SHARE && !longest_possible && next > run.bytes;
        bool too_long = share > LONGEST_SHARE && next < run.bytes && !cell->overshot;
        cell->overshot |= too_long;
        if (too_short || too_long || cell->file_size) {
            cell->pilot = run;
            cell->piloted = !too_short;
            return false;
        }
    }
    cell->runs[cell->run_count++] = run;
    if (sized_by_us)
        cell->next_bytes = (uint64_t)(measurement_overall_rate(cell) * to_seconds(run_time));
    return true;
}

bool runs_pool(struct measurement *cell, struct run piece, nanos run_time)
{
    cell->pilot = cell->pooled = run_sum(cell->pooled, piece);
    cell->next_bytes = min_u64(
        2 * piece.bytes, (uint64_t)(measurement_overall_rate(cell) * to_seconds(run_time)) + 1);
    if ((double)cell->pooled.elapsed < SHORTEST_SHARE * (double)run_time) {
        cell->extra_pieces++;
        return false;
    }
    cell->runs[cell->run_count++] = cell->pooled;
    cell->pooled = (struct run){0};
    return true;
}

void runs_raise_piece(struct measurement *cell, struct run all, nanos run_time)
{
    double bytes = (double)all.bytes * (double)run_time / (double)max_i64(all.elapsed, run_time);
    cell->next_bytes = max_u64(cell->next_bytes, (uint64_t)(bytes / 2));
}

double runs_saturated_rate(struct run run, const struct snapshot *traffic)
{
    double idle = latency_of_opening(traffic);
    double loaded = fmax(latency_round_trip(traffic, "read"), latency_round_trip(traffic, "write"));
    return idle > 0 && loaded > QUEUED_ROUND_TRIPS * idle
               ? (double)run.bytes / to_seconds(run.elapsed)
               : 0;
}

static uint64_t metadata_rpcs(const struct snapshot *traffic)
{
    static const char *const others[] = {"read", "write", "commit", "fsstat", "null"};
    uint64_t calls = snapshot_total(traffic, "calls");
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        calls -= snapshot_get(traffic, "rpc.%s.calls", others[i]);
    return calls;
}

bool runs_was_disturbed(const struct measurement *cell, struct run run,
                        const struct snapshot *traffic)
{
    if (snapshot_get(traffic, "server.outages") || snapshot_get(traffic, "server.connects"))
        return true;
    enum workload workload = cell->workload;
    if (!workload_is_stream(workload)) /* Its own I/O looks like anyone's. */
        return false;
    uint64_t files = (workload == WORKLOAD_COPY ? 2 : 1) * measurement_streams(cell);
    uint64_t written = workload_uses(workload, WRITING) ? run.bytes : 0;
    /* The kernel rounds reads to pages, and reads ahead wherever it sees a pattern. */
    uint64_t slack = workload_is_random(workload) ? 64 * KIB * (run.bytes / cell->block_size) : 0;
    uint64_t read =
        workload_uses(workload, READING) ? run.bytes + slack + cell->block_size + MIB : 0;
    if (workload == WORKLOAD_RANDREAD)
        read += run.bytes;
    return snapshot_get(traffic, "app.open.calls") > files ||
           snapshot_get(traffic, "app.write.bytes") > written ||
           snapshot_get(traffic, "app.read.bytes") > read ||
           metadata_rpcs(traffic) > files * METADATA_RPCS_PER_FILE;
}
