noinst_LIBRARIES += libtune.a
libtune_a_SOURCES = \
	src/tune/control.h \
	src/tune/histogram.c src/tune/histogram.h \
	src/tune/kinds.c src/tune/kinds.h \
	src/tune/pacing.c src/tune/pacing.h \
	src/tune/profile.c src/tune/profile.h src/tune/profile_text.c \
	src/tune/stats.c src/tune/stats.h \
	src/tune/tunables.c src/tune/tunables.h \
	src/tune/tuning.c src/tune/tuning.h
nodist_libtune_a_SOURCES = builtin_profiles.c

# The programs carry the profiles inside. The installed copies are for reading and adapting.
profilesdir = $(pkgdatadir)/profiles
dist_profiles_DATA = \
	src/tune/profiles/sco-1995.profile \
	src/tune/profiles/sun-1989.profile \
	src/tune/profiles/linux-1999-v2.profile \
	src/tune/profiles/linux-1999-v3.profile \
	src/tune/profiles/xfs-2001.profile \
	src/tune/profiles/lan-1g.profile \
	src/tune/profiles/wifi.profile \
	src/tune/profiles/wan.profile

builtin_profiles.c: src/tune/embed-profiles.awk $(dist_profiles_DATA)
	$(AM_V_GEN)(cd $(srcdir) && $(AWK) -f src/tune/embed-profiles.awk $(dist_profiles_DATA)) \
		>$@.tmp && mv $@.tmp $@

EXTRA_DIST += src/tune/embed-profiles.awk
CLEANFILES += builtin_profiles.c
