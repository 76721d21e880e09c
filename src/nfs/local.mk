noinst_LIBRARIES += libnfsclient.a
libnfsclient_a_CPPFLAGS = $(AM_CPPFLAGS) $(NFS_CFLAGS)
libnfsclient_a_SOURCES = \
	src/nfs/attach.c \
	src/nfs/channel.c src/nfs/channel.h \
	src/nfs/client.c src/nfs/client.h \
	src/nfs/complete.c \
	src/nfs/errand.c src/nfs/errand.h \
	src/nfs/explain.c src/nfs/explain.h \
	src/nfs/fault.c \
	src/nfs/guard.c src/nfs/guard.h \
	src/nfs/job.h \
	src/nfs/lane.c \
	src/nfs/libnfs.c src/nfs/libnfs.h \
	src/nfs/link.h \
	src/nfs/locker.c src/nfs/locker.h \
	src/nfs/missing2.c \
	src/nfs/mountd.c src/nfs/mountd.h \
	src/nfs/nfs.h \
	src/nfs/nfs2.c src/nfs/nfs2.h \
	src/nfs/nfs2_results.c \
	src/nfs/nfs3.c src/nfs/nfs3.h \
	src/nfs/nfs3_results.c \
	src/nfs/nlm.c \
	src/nfs/outage.c \
	src/nfs/portmap.c src/nfs/portmap.h \
	src/nfs/program.h \
	src/nfs/replay.c \
	src/nfs/results.c \
	src/nfs/route.c src/nfs/route.h \
	src/nfs/tcp.c \
	src/nfs/udp.c
