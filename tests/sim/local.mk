check_PROGRAMS += tests/sim/simulation
TESTS += tests/sim/simulation
EXTRA_DIST += tests/sim/mutants
tests_sim_simulation_SOURCES = \
	tests/sim/cache_scenario.c \
	tests/sim/main.c \
	tests/sim/sim.h \
	tests/sim/v4_client.c tests/sim/v4_client.h \
	tests/sim/kernel/inode.c \
	tests/sim/kernel/internal.h \
	tests/sim/kernel/io.c \
	tests/sim/kernel/linux.h \
	tests/sim/kernel/pages.c \
	tests/sim/kernel/paths.c \
	tests/sim/kernel/request.c \
	tests/sim/kernel/thread.c tests/sim/kernel/thread.h \
	tests/sim/model/documents.c \
	tests/sim/model/losses.c \
	tests/sim/model/model.h \
	tests/sim/model/mount.c \
	tests/sim/model/names.c \
	tests/sim/model/scenario.c \
	tests/sim/model/walks.c \
	tests/sim/server/directories.c \
	tests/sim/server/files.c \
	tests/sim/server/history.c \
	tests/sim/server/locks.c \
	tests/sim/server/network.c tests/sim/server/network.h \
	tests/sim/server/server.c tests/sim/server/server.h \
	tests/sim/server/v4/compound.c tests/sim/server/v4/compound.h \
	tests/sim/server/v4/internal.h \
	tests/sim/server/v4/objects.c \
	tests/sim/server/v4/sessions.c \
	tests/sim/server/v4/state.c
tests_sim_simulation_LDADD = $(LAYERS) $(NFS_LIBS)
