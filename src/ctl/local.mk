# All but the command line, for the unit tests too.
noinst_LIBRARIES += libctl.a
libctl_a_SOURCES = \
	src/ctl/advice.c src/ctl/advice.h \
	src/ctl/cell.c src/ctl/cell.h \
	src/ctl/choice.c src/ctl/choice.h \
	src/ctl/csv.c src/ctl/csv.h \
	src/ctl/diagnosis.c src/ctl/diagnosis.h \
	src/ctl/distribution.c src/ctl/distribution.h \
	src/ctl/document.c src/ctl/document.h \
	src/ctl/escape.c src/ctl/escape.h \
	src/ctl/estimate.c src/ctl/estimate.h \
	src/ctl/figures.c src/ctl/figures.h \
	src/ctl/grid.c src/ctl/grid.h \
	src/ctl/guardian.c src/ctl/guardian.h \
	src/ctl/html.c \
	src/ctl/interrupt.c src/ctl/interrupt.h \
	src/ctl/json.c src/ctl/json.h \
	src/ctl/memory.c src/ctl/memory.h \
	src/ctl/mount.c src/ctl/mount.h \
	src/ctl/mountinfo.c src/ctl/mountinfo.h \
	src/ctl/mountstats.c \
	src/ctl/payload.c src/ctl/payload.h \
	src/ctl/probe.c src/ctl/probe.h \
	src/ctl/progress.c src/ctl/progress.h \
	src/ctl/prometheus.c \
	src/ctl/race.c src/ctl/race.h \
	src/ctl/render.h \
	src/ctl/report.c src/ctl/report.h \
	src/ctl/runs.c src/ctl/runs.h \
	src/ctl/sample.h \
	src/ctl/sample_view.c \
	src/ctl/scratch.c src/ctl/scratch.h \
	src/ctl/search.c src/ctl/search.h \
	src/ctl/session.c src/ctl/session.h \
	src/ctl/session_private.h \
	src/ctl/settings.c src/ctl/settings.h \
	src/ctl/snapshot.c src/ctl/snapshot.h \
	src/ctl/svg.c \
	src/ctl/sweep_view.c src/ctl/sweep_view.h \
	src/ctl/terminal.c src/ctl/terminal.h \
	src/ctl/text.c \
	src/ctl/trial.c \
	src/ctl/tune_view.c src/ctl/tune_view.h \
	src/ctl/user_command.c src/ctl/user_command.h \
	src/ctl/view.c src/ctl/view.h \
	src/ctl/workload.c src/ctl/workload.h

bin_PROGRAMS += nfschunkctl
nfschunkctl_SOURCES = \
	src/ctl/command.h \
	src/ctl/command_settings.c \
	src/ctl/command_stats.c \
	src/ctl/command_sweep.c \
	src/ctl/command_tune.c \
	src/ctl/main.c \
	src/ctl/reproduce.c src/ctl/reproduce.h \
	src/ctl/reproduce_charts.c \
	src/ctl/reproduce_experiments.c \
	src/ctl/reproduce_figures.c \
	src/ctl/reproduce_report.c
nfschunkctl_LDADD = libctl.a libtune.a libbase.a $(JANSSON_LIBS) -lm

libctl_a_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
nfschunkctl_CPPFLAGS = $(libctl_a_CPPFLAGS)

dist_man_MANS += doc/nfschunkctl.1
