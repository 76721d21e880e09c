AM_CPPFLAGS += -I$(top_srcdir)/tests/support $(CMOCKA_CFLAGS) $(JANSSON_CFLAGS) $(NFS_CFLAGS)

if HAVE_CMOCKA
include tests/unit/local.mk
include tests/sim/local.mk
else
check-local:
	@echo "The tests need cmocka: install libcmocka-dev and run configure again." >&2; false
endif

include tests/support/relay/local.mk
include tests/support/replayer/local.mk

# The mount tests need root, so contrib/check runs them and `make check` doesn't.
EXTRA_DIST += tests/fuzz tests/mount tests/support/fakes tests/support/harness \
	tests/support/lock_server tests/support/nfs2_server tests/support/rig
