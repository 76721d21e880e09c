AC_INIT([nfschunkfs], [0.1.0])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_SRCDIR([src/backend/backend.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_LN_S
AC_PROG_RANLIB
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is missing: install it and run again])])
PKG_CHECK_MODULES([FUSE], [fuse3 >= 3.10])
PKG_CHECK_MODULES([NFS], [libnfs])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is missing: install uthash-dev])])
AC_CHECK_HEADER([bsd/sys/tree.h], [], [AC_MSG_ERROR([bsd/sys/tree.h is missing: install libbsd-dev])])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([dlsym], [dl])
AC_SEARCH_LIBS([pow], [m])

dnl OPTIONAL_LIBRARY(option, PREFIX, modules, what it gives)
m4_define([OPTIONAL_LIBRARY], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [leave out $4 @<:@built in if found@:>@])])
have_$1=0
AS_IF([test "$with_$1" != no], [PKG_CHECK_MODULES([$2], [$3],
    [have_$1=1 CPPFLAGS="$CPPFLAGS $$2_CFLAGS" LIBS="$$2_LIBS $LIBS"],
    [AS_IF([test "$with_$1" = yes], [AC_MSG_ERROR([$4 needs $3])],
        [AC_MSG_WARN([building without $4, which needs $3])])])])
AC_DEFINE_UNQUOTED([HAVE_$2], [$have_$1], [1 to build in $4, or else 0.])
AM_CONDITIONAL([HAVE_$2], [test "$have_$1" = 1])])
OPTIONAL_LIBRARY([gnutls], [GNUTLS], [gnutls >= 3.6.5], [TLS])
OPTIONAL_LIBRARY([gssapi], [GSSAPI], [mit-krb5-gssapi >= 1.12 mit-krb5], [Kerberos])

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings in src as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

dnl mount(8) looks for helpers only in /sbin. A private prefix must not write there.
AC_ARG_WITH([mounthelperdir],
    [AS_HELP_STRING([--with-mounthelperdir=DIR],
        [where mount.nfschunkfs goes @<:@/sbin for the prefixes /usr and /usr/local, else SBINDIR@:>@])],
    [mounthelperdir=$withval],
    [AS_CASE([${prefix%/}], [NONE | /usr | /usr/local], [mounthelperdir=/sbin],
        [mounthelperdir='${sbindir}'])])
AS_CASE([$mounthelperdir], [yes | no], [AC_MSG_ERROR([--with-mounthelperdir needs a directory])])
AC_SUBST([mounthelperdir])

m4_include([src/rpc/libnfs/compat.m4])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
