# The parsers stand alone, for the unit tests and the fuzzers.
noinst_LIBRARIES += liboptions.a
liboptions_a_SOURCES = \
	src/daemon/command.c src/daemon/command.h \
	src/daemon/dialect.c src/daemon/dialect.h \
	src/daemon/option_table.c src/daemon/option_table.h \
	src/daemon/options.c src/daemon/options.h \
	src/daemon/plan.c src/daemon/plan.h \
	src/daemon/source.c src/daemon/source.h \
	src/daemon/suggest.c src/daemon/suggest.h

bin_PROGRAMS += nfschunkfs
nfschunkfs_SOURCES = \
	src/daemon/attach.c src/daemon/attach.h \
	src/daemon/background.c src/daemon/background.h \
	src/daemon/main.c \
	src/daemon/mountpoint.c src/daemon/mountpoint.h \
	src/daemon/serve.c src/daemon/serve.h \
	src/daemon/signals.c src/daemon/signals.h \
	src/daemon/status.h
nfschunkfs_LDADD = liboptions.a libfs.a libcache.a libchunk.a libemul.a libnfsclient.a \
	libtune.a libbase.a $(FUSE_LIBS) $(NFS_LIBS)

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
