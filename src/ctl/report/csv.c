#include "ctl/report/csv.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ctl/mount/distribution.h"
#include "ctl/render/escape.h"
#include "ctl/report/common_views.h"

static void print_text(const char *text, FILE *out)
{
    fputc(',', out);
    if (text && *text)
        print_csv_field(out, text);
}

static void print_and_free(char *text, FILE *out)
{
    print_text(text, out);
    free(text);
}

static void print_estimate(struct estimate estimate, FILE *out)
{
    if (estimate.count)
        fprintf(out, ",%.9g,%.9g,%.9g", estimate.median, estimate.low, estimate.high);
    else
        fputs(",,,", out);
}

static void print_row(const struct report *report, const struct measurement *cell, FILE *out)
{
    fprintf(out, "%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64, workload_name(cell->workload),
            cell->rpc_size[READING], cell->rpc_size[WRITING], cell->block_size);
    print_and_free(settings_join(&cell->settings, " "), out);
    print_estimate(
        !workload_is_stream(cell->workload) ? (struct estimate){0} : measurement_rate(cell), out);
    print_estimate(measurement_seconds(cell), out);
    fprintf(out, ",%.4f,%zu", measurement_rate(cell).confidence, cell->run_count);
    print_and_free(sizes_summary(&cell->traffic, "read"), out);
    print_and_free(sizes_summary(&cell->traffic, "write"), out);
    fprintf(out, ",%d,%zu,%" PRIu64 ",%d,", measurement_sizes_differ(cell), cell->disturbed_runs,
            snapshot_retransmissions(&cell->traffic), measurement_is_modelled(cell));
    if (cell->reference_rate > 0)
        fprintf(out, "%.9g", cell->reference_rate);
    print_text(cell->reference_note, out);
    print_text(cell->label, out);
    print_and_free(escape_command(cell->command ? cell->command : (char *[]){NULL}), out);
    print_text(report->mount.source, out);
    print_text(report->mount.point, out);
    fprintf(out, ",%.9g", view_all_calls(cell));
    print_and_free(view_calls(cell, PROC_COUNT), out);
    fprintf(out, ",%d,%" PRIu64, measurement_is_ramp(cell), measurement_streams(cell));
    fputc('\n', out);
}

void report_print_csv(const struct report *report, FILE *out)
{
    fputs("workload,rsize,wsize,block_size,settings,"
          "bytes_per_second,bytes_per_second_low,bytes_per_second_high,"
          "seconds,seconds_low,seconds_high,confidence,runs,read_sizes_seen,write_sizes_seen,"
          "sizes_differ,disturbed_runs,retransmissions,model_on,"
          "reference_bytes_per_second,reference_note,label,command,source,mountpoint,"
          "rpcs_per_run,procedures,ramp,streams\n",
          out);
    for (size_t i = 0; i < report->cells.count; i++)
        print_row(report, report->cells.items[i], out);
}
