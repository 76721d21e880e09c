# All but the command line, for the unit tests too.
noinst_LIBRARIES += libctl.a
libctl_a_CFLAGS = $(SRC_CFLAGS) $(JANSSON_CFLAGS)
libctl_a_SOURCES = \
	src/ctl/experiments/charts.c \
	src/ctl/experiments/experiment.h \
	src/ctl/experiments/posted.c \
	src/ctl/experiments/units.c \
	src/ctl/experiments/view.c \
	src/ctl/explain/account.c \
	src/ctl/explain/advice.c \
	src/ctl/explain/decisions.c src/ctl/explain/decisions.h \
	src/ctl/explain/verdict.c src/ctl/explain/verdict.h \
	src/ctl/explain/words.h \
	src/ctl/measure/estimate.c src/ctl/measure/estimate.h \
	src/ctl/measure/measurement.c src/ctl/measure/measurement.h \
	src/ctl/measure/payload.c src/ctl/measure/payload.h \
	src/ctl/measure/restore_on_exit.c src/ctl/measure/restore_on_exit.h \
	src/ctl/measure/run_length.c src/ctl/measure/run_length.h \
	src/ctl/measure/runner.c src/ctl/measure/runner.h \
	src/ctl/measure/runner_private.h \
	src/ctl/measure/scratch.c src/ctl/measure/scratch.h \
	src/ctl/measure/small_files.c src/ctl/measure/small_files.h \
	src/ctl/measure/steady.c src/ctl/measure/steady.h \
	src/ctl/measure/task.c src/ctl/measure/task.h \
	src/ctl/measure/trial.c \
	src/ctl/measure/user_command.c src/ctl/measure/user_command.h \
	src/ctl/measure/workload.c src/ctl/measure/workload.h \
	src/ctl/measure/workload_choice.c src/ctl/measure/workload_choice.h \
	src/ctl/mount/distribution.c src/ctl/mount/distribution.h \
	src/ctl/mount/mount.c src/ctl/mount/mount.h \
	src/ctl/mount/setting_list.c src/ctl/mount/setting_list.h \
	src/ctl/mount/snapshot.c src/ctl/mount/snapshot.h \
	src/ctl/render/document.c src/ctl/render/document.h \
	src/ctl/render/escape.c src/ctl/render/escape.h \
	src/ctl/render/html.c \
	src/ctl/render/progress.c src/ctl/render/progress.h \
	src/ctl/render/render.h \
	src/ctl/render/svg.c \
	src/ctl/render/terminal.c src/ctl/render/terminal.h \
	src/ctl/render/text.c \
	src/ctl/report/common_views.c src/ctl/report/common_views.h \
	src/ctl/report/csv.c src/ctl/report/csv.h \
	src/ctl/report/json.c src/ctl/report/json.h \
	src/ctl/report/report.c src/ctl/report/report.h \
	src/ctl/stats/json.c \
	src/ctl/stats/mountstats.c \
	src/ctl/stats/prometheus.c \
	src/ctl/stats/sample.h \
	src/ctl/stats/schedule.c src/ctl/stats/schedule.h \
	src/ctl/stats/view.c \
	src/ctl/sweep/grid.c src/ctl/sweep/grid.h \
	src/ctl/sweep/view.c src/ctl/sweep/view.h \
	src/ctl/top/busiest.c src/ctl/top/busiest.h \
	src/ctl/top/view.c src/ctl/top/view.h \
	src/ctl/trace/format.c src/ctl/trace/format.h \
	src/ctl/trace/index.c src/ctl/trace/index.h \
	src/ctl/trace/order.c src/ctl/trace/order.h \
	src/ctl/trace/perform.c src/ctl/trace/perform.h \
	src/ctl/trace/prepare.c src/ctl/trace/prepare.h \
	src/ctl/trace/replay.c src/ctl/trace/replay.h \
	src/ctl/trace/schedule.c src/ctl/trace/schedule.h \
	src/ctl/trace/transcript.c src/ctl/trace/transcript.h \
	src/ctl/trace/tree.c src/ctl/trace/tree.h \
	src/ctl/tune/advice.c src/ctl/tune/advice.h \
	src/ctl/tune/candidate.c src/ctl/tune/candidate.h \
	src/ctl/tune/comparison.c src/ctl/tune/comparison.h \
	src/ctl/tune/diagnosis.c src/ctl/tune/diagnosis.h \
	src/ctl/tune/final_round.c src/ctl/tune/final_round.h \
	src/ctl/tune/latency_probe.c src/ctl/tune/latency_probe.h \
	src/ctl/tune/search.c src/ctl/tune/search.h \
	src/ctl/tune/verdict.c src/ctl/tune/verdict.h \
	src/ctl/tune/view.c src/ctl/tune/view.h \
	src/ctl/util/alloc.c src/ctl/util/alloc.h \
	src/ctl/util/child.c src/ctl/util/child.h \
	src/ctl/util/format.c src/ctl/util/format.h \
	src/ctl/util/interrupt.c src/ctl/util/interrupt.h

bin_PROGRAMS += nfschunkctl
nfschunkctl_CFLAGS = $(libctl_a_CFLAGS)
nfschunkctl_SOURCES = \
	src/ctl/command.c src/ctl/command.h \
	src/ctl/command_explain.c \
	src/ctl/command_record.c \
	src/ctl/command_reproduce.c \
	src/ctl/command_settings.c \
	src/ctl/command_stats.c \
	src/ctl/command_sweep.c \
	src/ctl/command_top.c \
	src/ctl/command_tune.c \
	src/ctl/main.c
nfschunkctl_LDADD = libctl.a libstats.a libsettings.a libbase.a $(JANSSON_LIBS)

dist_man_MANS += doc/nfschunkctl.1
