noinst_LIBRARIES += libnfsbackend.a
libnfsbackend_a_CFLAGS = $(SRC_CFLAGS) $(NFS_CFLAGS)
libnfsbackend_a_SOURCES = \
	src/nfs/call.c src/nfs/call.h \
	src/nfs/decode.c src/nfs/decode.h \
	src/nfs/evidence.c src/nfs/evidence.h \
	src/nfs/flavor.h \
	src/nfs/mount.c \
	src/nfs/mount_errors.c src/nfs/mount_errors.h \
	src/nfs/mount_flavors.c src/nfs/mount_flavors.h \
	src/nfs/nfs.h \
	src/nfs/nlm/client.c src/nfs/nlm/client.h \
	src/nfs/nlm/file.c src/nfs/nlm/file.h \
	src/nfs/nlm/procedures.c \
	src/nfs/nlm/recovery.c src/nfs/nlm/recovery.h \
	src/nfs/nlm/service.c src/nfs/nlm/service.h \
	src/nfs/open_key.h \
	src/nfs/server.h \
	src/nfs/stateless/client.c src/nfs/stateless/client.h \
	src/nfs/stateless/dispatch.c \
	src/nfs/stateless/fill_in.c \
	src/nfs/stateless/mount_protocol.c src/nfs/stateless/mount_protocol.h \
	src/nfs/stateless/open.c \
	src/nfs/stateless/resent.c \
	src/nfs/stateless/sequence.c src/nfs/stateless/sequence.h \
	src/nfs/v2/procedures.c src/nfs/v2/procedures.h \
	src/nfs/v2/results.c \
	src/nfs/v2/substitutes.c \
	src/nfs/v3/procedures.c src/nfs/v3/procedures.h \
	src/nfs/v3/results.c \
	src/nfs/v4/calls.c src/nfs/v4/calls.h \
	src/nfs/v4/client.c src/nfs/v4/client.h \
	src/nfs/v4/complete.c src/nfs/v4/complete.h \
	src/nfs/v4/extensions.c src/nfs/v4/extensions.h \
	src/nfs/v4/lock.c src/nfs/v4/lock.h \
	src/nfs/v4/mount.c src/nfs/v4/mount.h \
	src/nfs/v4/open.c src/nfs/v4/open.h \
	src/nfs/v4/owners.c src/nfs/v4/owners.h \
	src/nfs/v4/recovery.c src/nfs/v4/recovery.h \
	src/nfs/v4/request.c src/nfs/v4/request.h \
	src/nfs/v4/session.c src/nfs/v4/session.h \
	src/nfs/v4/state.h \
	src/nfs/v4/wire/attributes.c src/nfs/v4/wire/attributes.h \
	src/nfs/v4/wire/compound.c src/nfs/v4/wire/compound.h \
	src/nfs/v4/wire/extensions.c src/nfs/v4/wire/extensions.h \
	src/nfs/v4/wire/files.c \
	src/nfs/v4/wire/listing.c \
	src/nfs/v4/wire/operations.h \
	src/nfs/v4/wire/protocol.h \
	src/nfs/v4/wire/sessions.c \
	src/nfs/v4/wire/state.c \
	src/nfs/v4/wire/xdr.c src/nfs/v4/wire/xdr.h
