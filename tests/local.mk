# Tests are linted, but only src is held to the conversion warnings.
TEST_CFLAGS = -std=c11 -Wall -Wextra $(CMOCKA_CFLAGS)

if HAVE_CMOCKA
include tests/unit/core.mk
include tests/unit/nfs.mk
include tests/unit/emul.mk
include tests/unit/daemon.mk
include tests/unit/ctl.mk
else
check-local:
	@echo "The tests need cmocka: install libcmocka-dev and run configure again." >&2; false
endif

include tests/relay/local.mk

# The mount tests need root, so contrib/check runs them and `make check` doesn't.
EXTRA_DIST += tests/rig tests/mount tests/nfs2
