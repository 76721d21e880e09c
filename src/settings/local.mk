noinst_LIBRARIES += libsettings.a
libsettings_a_CFLAGS = $(SRC_CFLAGS)
libsettings_a_SOURCES = \
	src/settings/control.h \
	src/settings/live.c src/settings/live.h \
	src/settings/profile.c src/settings/profile.h \
	src/settings/profile_parse.c \
	src/settings/table.c src/settings/table.h \
	src/settings/value.c src/settings/value.h
nodist_libsettings_a_SOURCES = builtin_profiles.c

# The programs carry the profiles inside. The installed copies are for reading and adapting.
profilesdir = $(pkgdatadir)/profiles
dist_profiles_DATA = \
	src/settings/profiles/sco-1995.profile \
	src/settings/profiles/sun-1989.profile \
	src/settings/profiles/linux-1999-v2.profile \
	src/settings/profiles/linux-1999-v3.profile \
	src/settings/profiles/xfs-2001.profile \
	src/settings/profiles/lan-1g.profile \
	src/settings/profiles/wifi.profile \
	src/settings/profiles/wan.profile

builtin_profiles.c: src/settings/embed-profiles.awk $(dist_profiles_DATA)
	$(AM_V_GEN)(cd $(srcdir) && $(AWK) -f src/settings/embed-profiles.awk $(dist_profiles_DATA)) \
		>$@.tmp && mv $@.tmp $@

EXTRA_DIST += src/settings/embed-profiles.awk
CLEANFILES += builtin_profiles.c
