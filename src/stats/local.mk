noinst_LIBRARIES += libstats.a
libstats_a_CFLAGS = $(SRC_CFLAGS)
libstats_a_SOURCES = \
	src/stats/counters.c src/stats/counters.h \
	src/stats/decisions.c src/stats/decisions.h \
	src/stats/histogram.c src/stats/histogram.h \
	src/stats/proc.c src/stats/proc.h \
	src/stats/timing.c src/stats/timing.h
