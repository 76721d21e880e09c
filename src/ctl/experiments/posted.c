/* The figures as they were posted. Nothing here reaches the model: it sees only the profiles. */
#include "ctl/experiments/experiment.h"

#define POSTED(load, rpc, block, value, how, bytes)                                                \
    .workload = WORKLOAD_##load, .size = (rpc), .block_size = (block), .posted = (value),          \
    .basis = BASIS_##how, .short_bytes = (bytes)

static const char sco_slow_write[] =
    "At 4096 and 2048, bs=1k writes as fast as bs=100k. Only this figure falls behind.";
static const char sco_fast_read[] =
    "These reads equal the 8192 row, and would take half as long for each RPC as those of 512. "
    "The size was probably not in force.";

static const struct figure sco_figures[] = {
    {POSTED(WRITE, 8192, 100 * KIB, 150, FITTED, 200 * KIB), .flags = IN_BRIEF | COMPARED},
    {POSTED(WRITE, 8192, 1024, 122, DOUBTFUL, 200 * KIB), .note = sco_slow_write},
    {POSTED(WRITE, 8192, 512, 28, PREDICTED, 40 * KIB), .flags = IN_BRIEF | COMPARED},
    {POSTED(WRITE, 4096, 100 * KIB, 90, FITTED, 200 * KIB)},
    {POSTED(WRITE, 4096, 1024, 89, PREDICTED, 160 * KIB)},
    {POSTED(WRITE, 4096, 512, 27, PREDICTED, 40 * KIB)},
    {POSTED(WRITE, 2048, 100 * KIB, 53, FITTED, 100 * KIB)},
    {POSTED(WRITE, 2048, 1536, 40, PREDICTED, 60 * KIB)},
    {POSTED(WRITE, 2048, 1234, 33, PREDICTED, 40 * UINT64_C(1234))},
    {POSTED(WRITE, 2048, 1025, 28, PREDICTED, 40 * UINT64_C(1025)), .flags = IN_BRIEF | COMPARED},
    {POSTED(WRITE, 2048, 1024, 52, PREDICTED, 80 * KIB), .flags = IN_BRIEF},
    {POSTED(WRITE, 2048, 512, 28, PREDICTED, 40 * KIB)},
    {POSTED(WRITE, 1024, 100 * KIB, 27, FITTED, 100 * KIB)},
    {POSTED(WRITE, 1024, 1024, 27, PREDICTED, 40 * KIB)},
    {POSTED(WRITE, 1024, 512, 28, PREDICTED, 40 * KIB)},
    {POSTED(WRITE, 512, 100 * KIB, 14, FITTED, 100 * KIB)},
    {POSTED(WRITE, 512, 1024, 14, PREDICTED, 20 * KIB)},
    {POSTED(WRITE, 512, 512, 14, PREDICTED, 20 * KIB)},
    {POSTED(READ, 8192, 100 * KIB, 705, FITTED, 1000 * KIB), .flags = COMPARED},
    {POSTED(READ, 8192, 1024, 705, PREDICTED, 1000 * KIB)},
    {POSTED(READ, 8192, 512, 688, PREDICTED, 1000 * KIB)},
    {POSTED(READ, 4096, 100 * KIB, 415, FITTED, 600 * KIB)},
    {POSTED(READ, 4096, 1024, 415, PREDICTED, 600 * KIB)},
    {POSTED(READ, 4096, 512, 403, PREDICTED, 600 * KIB)},
    {POSTED(READ, 2048, 100 * KIB, 316, FITTED, 400 * KIB), .flags = COMPARED},
    {POSTED(READ, 2048, 1024, 307, PREDICTED, 400 * KIB)},
    {POSTED(READ, 1024, 100 * KIB, 691, DOUBTFUL, 200 * KIB), .note = sco_fast_read},
    {POSTED(READ, 1024, 1024, 690, DOUBTFUL, 200 * KIB), .note = sco_fast_read},
    {POSTED(READ, 1024, 512, 651, DOUBTFUL, 200 * KIB), .note = sco_fast_read},
    {POSTED(READ, 512, 100 * KIB, 143, FITTED, 200 * KIB)},
    {POSTED(READ, 512, 1024, 142, PREDICTED, 200 * KIB)},
    {POSTED(READ, 512, 512, 139, PREDICTED, 200 * KIB)},
    {0},
};

static const struct curve sco_curves[] = {
    {"read, bs=100k", WORKLOAD_READ, 100 * KIB},
    {"write, bs=100k", WORKLOAD_WRITE, 100 * KIB},
    {"write, bs=512", WORKLOAD_WRITE, 512},
    {0},
};

static const char sun_mislabelled[] =
    "This trial, with its wc, has 2048 in its own fstab line and the times of the default size.";

#define SUN_CP(size, seconds, how) POSTED(COPY, size, 8192, seconds, how, 512 * KIB), .name = "cp"
#define SUN_WC(size, seconds, how)                                                                 \
    POSTED(READ, size, 8192, seconds, how, 512 * KIB), .name = "wc", .think_time = 83 * MILLISECOND

/* Each is the mean of three posted runs. */
static const struct figure sun_figures[] = {
    {SUN_CP(8192, 93.7, FITTED), .flags = IN_BRIEF | COMPARED},
    {SUN_CP(2048, 290.3, FITTED), .flags = IN_BRIEF | COMPARED},
    {SUN_CP(1024, 107.3, DOUBTFUL), .note = sun_mislabelled},
    {SUN_WC(8192, 105.7, FITTED)},
    {SUN_WC(2048, 129.3, FITTED), .flags = COMPARED},
    {SUN_WC(1024, 105, DOUBTFUL), .note = sun_mislabelled},
    {0},
};

static const struct ratio sun_ratios[] = {
    {"cp's time at 2048 over that at 8192", WORKLOAD_COPY, 2048, 8192},
    {"wc's time at 2048 over that at 8192", WORKLOAD_READ, 2048, 8192},
    {0},
};

static const struct curve sun_curves[] = {{"cp", WORKLOAD_COPY, 0}, {"wc", WORKLOAD_READ, 0}, {0}};

#define LINUX(version, load, size, seconds, how, what)                                             \
    POSTED(load, size, 32 * KIB, seconds, how, 4 * MIB), .name = version " " what,                 \
                                                         .profile = "linux-1999-" version

static const struct figure linux_figures[] = {
    {LINUX("v2", WRITE, 8192, 2.63, FITTED, "write"), .flags = IN_BRIEF},
    {LINUX("v2", READ, 8192, 0.62, FITTED, "read"), .flags = IN_BRIEF | COMPARED},
    {LINUX("v3", WRITE, 32768, 0.82, FITTED, "write"), .flags = IN_BRIEF | COMPARED | NEEDS_V3},
    {LINUX("v3", READ, 32768, 8.58, CALIBRATED, "read"), .flags = COMPARED | RANDOM | NEEDS_V3,
     .note = "The loss was chosen to give this time, so the match explains nothing. Page-sized "
             "READs that each stalled 8.4 ms would fit the post as well."},
    {0},
};

static const struct curve read_and_write[] = {
    {"read", WORKLOAD_READ, 0}, {"write", WORKLOAD_WRITE, 0}, {0}};

static const struct figure xfs_figures[] = {
    {POSTED(WRITE, 8192, 8192, 5937, FITTED, 64 * MIB), .flags = IN_BRIEF | COMPARED | NEEDS_V3},
    {POSTED(READ, 8192, 8192, 10512, PREDICTED, 64 * MIB), .flags = IN_BRIEF | COMPARED | NEEDS_V3},
    {POSTED(REWRITE, 8192, 8192, 1988, PREDICTED, 32 * MIB), .flags = NEEDS_V3,
     .note = "The model's disk has no parity to read back, and does not seek between reading and "
             "flushing its cache, so it rewrites too fast."},
    {POSTED(RANDREAD, 8192, 8192, 120.3, FITTED, 4 * MIB), .flags = NEEDS_V3 | COUNTS_BLOCKS,
     .name = "seeks", .full_bytes = 64 * MIB},
    {POSTED(WRITE, 32768, 8192, 0, UNPOSTED, 64 * MIB), .flags = NEEDS_V3},
    {POSTED(READ, 32768, 8192, 0, UNPOSTED, 64 * MIB), .flags = NEEDS_V3},
    {0},
};

static const struct ratio xfs_ratios[] = {
    {"write rate at 32768 over that at 8192", WORKLOAD_WRITE, 32768, 8192},
    {"read rate at 32768 over that at 8192", WORKLOAD_READ, 32768, 8192},
    {0},
};

static const struct ratio no_ratios[] = {{0}};

const struct experiment experiments[] = {
    {
        .name = "sco-1995",
        .source = "Serge A. Babkin, \"Re: NFS benchmarking: iosize granularity?\", "
                  "freebsd-hackers, November 1995",
        .setting = "An SCO client ran dd against a FreeBSD server over 10 Mb/s Ethernet.",
        .mechanism =
            "One stable WRITE goes at a time, and waits about 34 ms for the disk whatever its "
            "size, so the rate follows the bytes in each. A write joins a cluster only if all of "
            "it fits: two of 1024 fit in 2048, and two of 1025 do not. Writes below the client's "
            "1k buffer gather only up to it, so bs=512 gains nothing from a larger wsize. These "
            "two rules were read from the figures; the costs were fitted at bs=100k alone.",
        .unit = UNIT_KIB_PER_SECOND,
        .full_bytes = 1000 * KIB,
        .full_size = "1000k, as we do not know the original size",
        .figures = sco_figures,
        .ratios = no_ratios,
        .curves = sco_curves,
        .cliff_size = 2048,
    },
    {
        .name = "sun-1989",
        .source = "Monty Mullig, \"rsize, wsize bench marks\"",
        .setting = "A diskless Sun 3/50 ran cp and wc on a file that a Sun 4/280 served.",
        .mechanism =
            "Each synchronous WRITE costs about three turns of the disk, so cp pays dearly for "
            "four times as many. wc spent 83 ms of the client's processor on each 8k, which the "
            "reader here spends asleep. Beside that, a few more READs add little.",
        .unit = UNIT_SECONDS,
        .full_bytes = 9517094,
        .full_size = "the original 9,517,094 bytes",
        .figures = sun_figures,
        .ratios = sun_ratios,
        .curves = sun_curves,
    },
    {
        .name = "linux-1999",
        .source = "Andrew Schretter, linux-kernel, April 1999",
        .setting = "Linux 2.2.5 copied a file to and from a Sun Ultra 60 at 100 Mb/s, asking for "
                   "32768 over NFSv2 and over NFSv3.",
        .mechanism =
            "NFSv2 stops at 8k and writes synchronously: 512 stable WRITEs against 128 unstable "
            "ones. A READ reply of 32k is a burst of 23 fragments. If the client drops any, the "
            "whole READ waits out a timeout of 0.7 s, and a dozen of those make the slow read.",
        .unit = UNIT_SECONDS,
        .full_bytes = 4 * MIB,
        .full_size = "the original 4 MiB",
        .figures = linux_figures,
        .ratios = no_ratios,
        .curves = read_and_write,
    },
    {
        .name = "xfs-2001",
        .source = "Federico Sevilla III, \"Playing around with NFS+XFS\"",
        .setting = "Linux 2.4.9 ran bonnie++ over NFSv3 on XFS and RAID 5, at a size of 8192.",
        .mechanism =
            "Writes run at the speed of the server's disks, and overlapped reads at that of a "
            "100 Mb/s link. Neither waits for single RPCs, so the 32768 that the author hoped "
            "more from would have left writes as they were. Reads could have gained only the "
            "gap between the posted figure and a full link, about a tenth.",
        .unit = UNIT_KIB_PER_SECOND,
        .full_bytes = GIB,
        .full_size = "the original 1 GiB",
        .figures = xfs_figures,
        .ratios = xfs_ratios,
        .curves = read_and_write,
    },
    {0},
};
