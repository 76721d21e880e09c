check_PROGRAMS += tests/sim/simulation
TESTS += tests/sim/simulation
EXTRA_DIST += tests/sim/mutants
tests_sim_simulation_SOURCES = \
	tests/sim/app.c tests/sim/main.c tests/sim/network.c tests/sim/server.c tests/sim/sim.h
tests_sim_simulation_LDADD = $(LAYERS)
