noinst_PROGRAMS += tests/support/relay/relay
tests_support_relay_relay_SOURCES = \
	tests/support/relay/command.c \
	tests/support/relay/compound.c \
	tests/support/relay/kerberos.c \
	tests/support/relay/main.c \
	tests/support/relay/relay.h \
	tests/support/relay/route.c \
	tests/support/relay/rpc.c \
	tests/support/relay/socket.c
tests_support_relay_relay_LDADD = libbase.a
