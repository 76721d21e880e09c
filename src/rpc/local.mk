noinst_LIBRARIES += librpc.a
librpc_a_CFLAGS = $(SRC_CFLAGS) $(NFS_CFLAGS)
librpc_a_SOURCES = \
	src/rpc/auth.h \
	src/rpc/byte_stream.h \
	src/rpc/call.c src/rpc/call.h \
	src/rpc/call_sync.c src/rpc/call_sync.h \
	src/rpc/client.c src/rpc/client.h \
	src/rpc/connection.c \
	src/rpc/datagram.c src/rpc/datagram.h \
	src/rpc/endpoint.c src/rpc/endpoint.h \
	src/rpc/gss/absent.c src/rpc/gss/gss.h \
	src/rpc/internal.h \
	src/rpc/libnfs/checked_xdr.c src/rpc/libnfs/checked_xdr.h \
	src/rpc/libnfs/compat.c src/rpc/libnfs/compat.h \
	src/rpc/libnfs/transport.c src/rpc/libnfs/transport.h \
	src/rpc/message.c src/rpc/message.h \
	src/rpc/outage.c \
	src/rpc/portmap.c src/rpc/portmap.h \
	src/rpc/program.h \
	src/rpc/record.c src/rpc/record.h \
	src/rpc/socket.c src/rpc/socket.h \
	src/rpc/status.c src/rpc/status.h \
	src/rpc/stream.c src/rpc/stream.h \
	src/rpc/tls/absent.c src/rpc/tls/tls.h \
	src/rpc/tls/probe.c src/rpc/tls/probe.h \
	src/rpc/transport.h

if HAVE_GNUTLS
librpc_a_SOURCES += src/rpc/tls/session.c src/rpc/tls/trust.c src/rpc/tls/trust.h
endif

if HAVE_GSSAPI
librpc_a_SOURCES += \
	src/rpc/gss/contexts.c \
	src/rpc/gss/helper.c src/rpc/gss/helper.h \
	src/rpc/gss/negotiation.c src/rpc/gss/negotiation.h \
	src/rpc/gss/tickets.c src/rpc/gss/tickets.h \
	src/rpc/gss/wire.c src/rpc/gss/wire.h
endif
