# The parsers stand alone, for the unit tests and the fuzzers.
noinst_LIBRARIES += liboptions.a
liboptions_a_CFLAGS = $(SRC_CFLAGS)
liboptions_a_SOURCES = \
	src/daemon/options/command_line.c src/daemon/options/command_line.h \
	src/daemon/options/compat.c src/daemon/options/compat.h \
	src/daemon/options/config.c src/daemon/options/config.h \
	src/daemon/options/parse.c src/daemon/options/parse.h \
	src/daemon/options/protection.c src/daemon/options/protection.h \
	src/daemon/options/suggest.c src/daemon/options/suggest.h \
	src/daemon/options/table.c src/daemon/options/table.h

bin_PROGRAMS += nfschunkfs
nfschunkfs_CFLAGS = $(SRC_CFLAGS)
nfschunkfs_SOURCES = \
	src/daemon/background.c src/daemon/background.h \
	src/daemon/exit_status.h \
	src/daemon/main.c \
	src/daemon/mount_retry.c src/daemon/mount_retry.h \
	src/daemon/mountpoint.c src/daemon/mountpoint.h \
	src/daemon/serve.c src/daemon/serve.h \
	src/daemon/signals.c src/daemon/signals.h
nfschunkfs_LDADD = liboptions.a libfuseadapter.a $(LAYERS) $(FUSE_LIBS) $(NFS_LIBS)

# The program is its own mount helper, for the types nfschunkfs and fuse.nfschunkfs.
MOUNT_HELPERS = mount.nfschunkfs mount.fuse.nfschunkfs

install-helpers:
	$(MKDIR_P) "$(DESTDIR)$(mounthelperdir)"
	for helper in $(MOUNT_HELPERS); do \
		$(LN_S) -f "$(bindir)/nfschunkfs" "$(DESTDIR)$(mounthelperdir)/$$helper" || exit; \
	done

uninstall-helpers:
	for helper in $(MOUNT_HELPERS); do rm -f "$(DESTDIR)$(mounthelperdir)/$$helper"; done

EXTRA_DIST += tests/fuzz
