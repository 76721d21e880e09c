noinst_PROGRAMS += tests/support/replayer/replayer
tests_support_replayer_replayer_SOURCES = tests/support/replayer/main.c
tests_support_replayer_replayer_LDADD = libctl.a libbase.a
