noinst_LIBRARIES += libtune.a
libtune_a_SOURCES = \
	src/tune/control.h \
	src/tune/histogram.c src/tune/histogram.h \
	src/tune/pacing.c src/tune/pacing.h \
	src/tune/stats.c src/tune/stats.h \
	src/tune/tunables.c src/tune/tunables.h \
	src/tune/tuning.c src/tune/tuning.h
