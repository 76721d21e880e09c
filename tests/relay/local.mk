noinst_PROGRAMS += tests/relay/relay
tests_relay_relay_SOURCES = \
	tests/relay/command.c \
	tests/relay/main.c \
	tests/relay/relay.h \
	tests/relay/route.c \
	tests/relay/rpc.c \
	tests/relay/socket.c
tests_relay_relay_CFLAGS = $(TEST_CFLAGS)
tests_relay_relay_LDADD = libbase.a
