EXTRA_DIST += contrib tests/contrib
include contrib/benchmark/local.mk

completiondir = $(datadir)/bash-completion/completions
completion_DATA = contrib/completion/nfschunkfs contrib/completion/nfschunkctl
