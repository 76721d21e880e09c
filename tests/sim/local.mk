check_PROGRAMS += tests/sim/simulation
TESTS += tests/sim/simulation
EXTRA_DIST += tests/sim/mutants
tests_sim_simulation_SOURCES = \
	tests/sim/cache_scenario.c tests/sim/main.c tests/sim/sim.h \
	tests/sim/server/files.c tests/sim/server/network.c
tests_sim_simulation_LDADD = $(LAYERS)
