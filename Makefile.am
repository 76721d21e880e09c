AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I$(top_srcdir)/src
# Tests are linted, but only what is installed or measured is held to the conversion warnings.
AM_CFLAGS = -std=c11 -Wall -Wextra
SRC_CFLAGS = $(AM_CFLAGS) -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)

# From the top down, so that a call into a higher layer fails to link.
LAYERS = libfs.a libcache.a libmeta.a libfilter.a libnfsbackend.a liblock.a librpc.a libchunk.a \
	libbackend.a libstats.a libsettings.a libbase.a

# Each folder's local.mk adds to these.
bin_PROGRAMS =
noinst_LIBRARIES =
noinst_PROGRAMS =
check_LIBRARIES =
check_PROGRAMS =
dist_man_MANS =
dist_doc_DATA = README NEWS
TESTS =
EXTRA_DIST =
CLEANFILES =
BUILT_SOURCES =

include src/base/local.mk
include src/settings/local.mk
include src/stats/local.mk
include src/backend/local.mk
include src/chunk/local.mk
include src/rpc/local.mk
include src/nfs/local.mk
include src/filter/local.mk
include src/cache/local.mk
include src/meta/local.mk
include src/lock/local.mk
include src/fs/local.mk
include src/fuse/local.mk
include src/daemon/local.mk
include src/ctl/local.mk
include tests/local.mk
include contrib/local.mk
include doc/local.mk

# Folders are distributed whole, so take out what a build or a test run left in them.
dist-hook:
	cd $(distdir) && chmod -R u+w . && rm -f $(noinst_PROGRAMS) $(check_PROGRAMS)
	find $(distdir) \( -name '*.o' -o -name '*~' -o -name .deps -o -name .dirstamp \
		-o -name __pycache__ -o -name '.*_cache' \) -prune -exec rm -rf {} +

install-exec-hook: install-helpers
install-data-local: install-pages
uninstall-local: uninstall-helpers uninstall-pages
.PHONY: install-helpers uninstall-helpers install-pages uninstall-pages
