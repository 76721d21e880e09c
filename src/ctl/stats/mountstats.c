/* The format of /proc/self/mountstats. What only the kernel's client counts is given as 0. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/render/escape.h"
#include "ctl/stats/sample.h"
#include "ctl/util/alloc.h"
#include "stats/proc.h"

/* Positions on the "events:" line. */
enum {
    EVENT_OPEN = 4,
    EVENT_FSYNC = 15,
    EVENT_SHORT_READ = 22,
    EVENT_SHORT_WRITE = 23,
    EVENTS = 27
};

static const char *flavor_text(const struct setting_list *settings)
{
    return settings_is(settings, "sec", "krb5")    ? "flavor=6,pseudoflavor=390003"
           : settings_is(settings, "sec", "krb5i") ? "flavor=6,pseudoflavor=390004"
           : settings_is(settings, "sec", "krb5p") ? "flavor=6,pseudoflavor=390005"
                                                   : "flavor=1,pseudoflavor=1";
}

static void print_device(const struct sample *sample, FILE *out)
{
    char *source = escape_field(sample->mount->source);
    char *point = escape_field(sample->mount->point);
    /* The tools pass over every type but "nfs". */
    fprintf(out, "device %s mounted on %s with fstype nfs statvers=1.1\n", source, point);
    free(source);
    free(point);
    fprintf(out, "\topts:\t%s", sample->mount->read_only ? "ro" : "rw");
    static const char *const names[] = {"vers",  "rsize",   "wsize", "proto",
                                        "timeo", "retrans", "model"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (strstr(names[i], "size"))
            fprintf(out, ",%s=%" PRIu64, names[i],
                    snapshot_size(&sample->total, &sample->settings, names[i]));
        else if (settings_get(&sample->settings, names[i]))
            fprintf(out, ",%s=%s", names[i], settings_get(&sample->settings, names[i]));
    }
    fprintf(out, "\n\tage:\t%" PRIu64 "\n",
            snapshot_get(&sample->total, "time.counted_us") / 1000000);
    fprintf(out, "\tcaps:\tcaps=0x0,namlen=%" PRIu64 "\n\tsec:\t%s\n",
            settings_number(&sample->settings, "server.name_max"), flavor_text(&sample->settings));
}

static void print_events_and_bytes(const struct snapshot *stats, FILE *out)
{
    const uint64_t events[EVENTS] = {
        [EVENT_OPEN] = snapshot_get(stats, "app.open.calls"),
        [EVENT_FSYNC] = snapshot_get(stats, "app.fsync.calls"),
        [EVENT_SHORT_READ] = snapshot_get(stats, "rpc.read.short.reply"),
        [EVENT_SHORT_WRITE] = snapshot_get(stats, "rpc.write.short.reply"),
    };
    fputs("\tevents:", out);
    for (size_t i = 0; i < EVENTS; i++)
        fprintf(out, "%c%" PRIu64, i ? ' ' : '\t', events[i]);
    fprintf(out, "\n\tbytes:\t%" PRIu64 " %" PRIu64 " 0 0 %" PRIu64 " %" PRIu64 " 0 0\n",
            snapshot_get(stats, "app.read.bytes"), snapshot_get(stats, "app.write.bytes"),
            snapshot_get(stats, "rpc.read.bytes"), snapshot_get(stats, "rpc.write.bytes"));
}

static void print_transport(const struct sample *sample, FILE *out)
{
    const struct snapshot *stats = &sample->total;
    const char *transport = settings_get(&sample->settings, "proto");
    uint64_t calls = snapshot_total(stats, "calls");
    /* Always 3, as the operations below are NFSv3's. The options give the true version. */
    fputs("\tRPC iostats version: 1.1  p/v: 100003/3 (nfs)\n", out);
    if (transport && strncmp(transport, "udp", 3) == 0)
        fputs("\txprt:\tudp 0 0", out);
    else
        fprintf(out, "\txprt:\ttcp 0 0 %" PRIu64 " 0 0", snapshot_get(stats, "server.connects"));
    fprintf(out, " %" PRIu64 " %" PRIu64 " %" PRIu64 " 0 0 0 0 0\n",
            calls + snapshot_total(stats, "retrans"),
            calls - min_u64(calls, snapshot_get(stats, "server.in_flight")),
            snapshot_get(stats, "server.stray_replies"));
}

static void print_operation(const struct snapshot *stats, enum proc proc, FILE *out)
{
    const char *name = proc_name(proc);
    char *label = text_printf("%s", name);
    for (char *letter = label; *letter; letter++)
        *letter = (char)toupper(*letter);
    uint64_t calls = snapshot_get(stats, "rpc.%s.calls", name);
    uint64_t bytes = snapshot_get(stats, "rpc.%s.bytes", name);
    uint64_t queued = snapshot_get(stats, "rpc.%s.queue_us", name);
    uint64_t latency = snapshot_get(stats, "rpc.%s.latency_us", name);
    const uint64_t fields[] = {
        calls,
        calls + snapshot_get(stats, "rpc.%s.retrans", name),
        snapshot_get(stats, "rpc.%s.timeouts", name),
        proc == PROC_WRITE ? bytes : 0,
        proc == PROC_WRITE ? 0 : bytes,
        queued / 1000,
        (latency - min_u64(latency, queued)) / 1000,
        latency / 1000,
        snapshot_get(stats, "rpc.%s.errors", name),
    };
    fprintf(out, "\t%12s:", label);
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        fprintf(out, " %" PRIu64, fields[i]);
    fputc('\n', out);
    free(label);
}

void sample_print_mountstats(const struct sample *sample, FILE *out)
{
    print_device(sample, out);
    print_events_and_bytes(&sample->total, out);
    print_transport(sample, out);
    fputs("\tper-op statistics\n", out);
    for (enum proc proc = PROC_NULL; proc <= PROC_COMMIT; proc++)
        print_operation(&sample->total, proc, out);
    fputc('\n', out);
}
