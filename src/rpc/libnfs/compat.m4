dnl What differs between versions of libnfs. Only compat.[ch] use the results.
nfs_saved_CPPFLAGS=$CPPFLAGS
nfs_saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $NFS_CFLAGS"
LIBS="$NFS_LIBS $LIBS"
m4_define([NFS_HEADERS], [[
#include <stddef.h>
#include <stdint.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <nfsc/libnfs.h>
#include <nfsc/libnfs-raw.h>
]])

dnl Only version 7 declares this.
AC_CHECK_DECLS([rpc_set_timeout], [], [], NFS_HEADERS)
AC_CHECK_FUNCS([rpc_add_iovector rpc_allocate_pdu2 rpc_disable_socket rpc_free_pdu])
AC_CHECK_FUNCS([rpc_set_hash_size])

dnl src/rpc/libnfs/checked_xdr.c replaces functions of the library. A shared one that was linked with
dnl -Bsymbolic-functions, as is Ubuntu's habit, goes on calling its own. The static one lets it.
AC_MSG_CHECKING([how libnfs's decoders can be guarded])
nfs_guard=no
nfs_static_libs=`$PKG_CONFIG --static --libs libnfs | sed 's/-lnfs/-l:libnfs.a/'`
for nfs_libs in "$NFS_LIBS" "$nfs_static_libs -Wl,--allow-multiple-definition"; do
    LIBS="$nfs_libs $nfs_saved_LIBS"
    AC_RUN_IFELSE([AC_LANG_PROGRAM(NFS_HEADERS[[
#include <nfsc/libnfs-raw-nfs.h>
bool_t libnfs_zdr_string(ZDR *zdr, char **text, uint32_t most) { return 0; }
]], [[
    uint32_t words[2] = {0};
    char *text = NULL;
    ZDR zdr;
    zdrmem_create(&zdr, (char *)words, sizeof words, ZDR_DECODE);
    return zdr_filename3(&zdr, &text);
]])],
        [nfs_guard="by linking with $nfs_libs"; NFS_LIBS=$nfs_libs; break], [],
        [nfs_guard="unknown, when cross-compiling"; break])
done
AC_MSG_RESULT([$nfs_guard])
AS_IF([test "$nfs_guard" = no],
    [AC_MSG_WARN([with this libnfs its engine is not used, and a malformed reply can crash the daemon: see doc/faults.md])])

CPPFLAGS=$nfs_saved_CPPFLAGS
LIBS=$nfs_saved_LIBS
