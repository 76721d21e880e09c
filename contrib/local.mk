EXTRA_DIST += contrib
include contrib/benchmark/local.mk
