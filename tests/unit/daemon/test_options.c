#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <config.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "daemon/options/config.h"

static const struct mount_config *config_for(struct mount_request request)
{
    static struct mount_config config;
    struct error error;
    request.source = request.source ? request.source : "server:/u1";
    if (!config_make(&request, &config, &error))
        fail_msg("%s", error.text);
    return &config;
}

static const struct mount_config *direct(const char *options)
{
    return config_for((struct mount_request){.options = options});
}

static const struct mount_config *by_helper(uint32_t uid, const char *options)
{
    return config_for(
        (struct mount_request){.options = options, .by_helper = true, .user.uid = uid});
}

static void assert_refused(const char *options, const char *cause)
{
    static struct mount_config config;
    struct error error;
    const struct mount_request request = {.source = "nfs://server:2049/u1", .options = options};
    if (config_make(&request, &config, &error))
        fail_msg("'%s' was accepted", options);
    if (!strstr(error.text, cause))
        fail_msg("'%s' does not mention '%s'", error.text, cause);
}

static void assert_cache_seconds(const char *options, int regmin, int regmax, int dirmin,
                                 int dirmax)
{
    struct tuning tuning;
    tuning_init(&tuning, &direct(options)->options.tunables,
                &(struct server_limits){MIB, MIB, MIB, MIB, 0, 0});
    assert_int_equal(tuning.values.acregmin, regmin * SECOND);
    assert_int_equal(tuning.values.acregmax, regmax * SECOND);
    assert_int_equal(tuning.values.acdirmin, dirmin * SECOND);
    assert_int_equal(tuning.values.acdirmax, dirmax * SECOND);
}

static void test_defaults_are_those_of_nfs5(void **state)
{
    (void)state;
    const struct mount_config *config = direct("");
    assert_int_equal(config->nfs.version, 3);
    assert_int_equal(config->nfs.transport, NFS_TCP);
    assert_int_equal(config->nfs.mount_transport, NFS_TCP);
    assert_int_equal(config->nfs.family, AF_UNSPEC);
    assert_int_equal(config->nfs.recovery, NFS_HARD);
    assert_int_equal(config->nfs.source_port, NFS_PORT_AUTO);
    assert_int_equal(config->nfs.timeo, 60 * SECOND);
    assert_int_equal(config->nfs.retrans, 2);
    assert_int_equal(config->nfs.nconnect, 1);
    assert_int_equal(config->options.tunables.cto, CTO_ON);
    assert_true(config->fs.rdirplus && !config->fs.sync);
    assert_int_equal(config->options.tunables.lookupcache, LOOKUPCACHE_ALL);
    assert_int_equal(config->fs.locking, LOCKING_AUTO);
    assert_cache_seconds("", 3, 60, 30, 60);
}

static void test_transport_options(void **state)
{
    (void)state;
    const struct nfs_options *nfs = &direct("udp,v2,nconnect=4,softerr,noresvport")->nfs;
    assert_int_equal(nfs->version, 2);
    assert_int_equal(nfs->transport, NFS_UDP);
    assert_int_equal(nfs->mount_transport, NFS_UDP);
    assert_int_equal(nfs->timeo, 1100 * MILLISECOND);
    assert_int_equal(nfs->retrans, 3);
    assert_int_equal(nfs->nconnect, 1);
    assert_int_equal(nfs->recovery, NFS_SOFTERR);
    assert_int_equal(nfs->source_port, NFS_PORT_ANY);

    nfs = &direct("udp,tcp,mountproto=udp,port=1,mountport=2,timeo=7,retrans=0,nconnect=16,soft,"
                  "resvport,vers=2,nfsvers=3")
               ->nfs;
    assert_int_equal(nfs->version, 3);
    assert_int_equal(nfs->transport, NFS_TCP);
    assert_int_equal(nfs->mount_transport, NFS_UDP);
    assert_int_equal(nfs->port, 1);
    assert_int_equal(nfs->mountport, 2);
    assert_int_equal(nfs->timeo, 700 * MILLISECOND);
    assert_int_equal(nfs->retrans, 0);
    assert_int_equal(nfs->nconnect, 16);
    assert_int_equal(nfs->recovery, NFS_SOFT);
    assert_int_equal(nfs->source_port, NFS_PORT_RESERVED);
}

static void test_netid_and_source_choose_the_address(void **state)
{
    (void)state;
    assert_int_equal(direct("proto=tcp")->nfs.family, AF_INET);
    assert_int_equal(direct("proto=udp6")->nfs.family, AF_INET6);
    const struct mount_config *config =
        config_for((struct mount_request){.source = "nfs://[::1]:99/u1", .options = "tcp"});
    assert_int_equal(config->nfs.family, AF_UNSPEC);
    assert_int_equal(config->nfs.port, 99);
    assert_refused("port=2050", "contradicts port 2049");
}

static void test_caching_options(void **state)
{
    (void)state;
    assert_cache_seconds("actimeo=7,acdirmax=9", 7, 7, 7, 9);
    assert_cache_seconds("acregmax=1,acdirmin=90", 1, 1, 90, 90);
    assert_cache_seconds("noac,actimeo=7", 0, 0, 0, 0);
    assert_cache_seconds("noac,ac", 3, 60, 30, 60);
    assert_true(direct("noac")->fs.sync);
    assert_false(direct("actimeo=0")->fs.sync);
    assert_int_equal(direct("nocto")->options.tunables.cto, CTO_OFF);
    assert_int_equal(direct("cto=off,cto")->options.tunables.cto, CTO_ON);
    assert_false(direct("nordirplus")->fs.rdirplus);
    assert_int_equal(direct("lookupcache=pos")->options.tunables.lookupcache, LOOKUPCACHE_POSITIVE);
    assert_int_equal(direct("lookupcache=none")->options.tunables.lookupcache, LOOKUPCACHE_NONE);
}

static void assert_locking(const char *options, enum locking locking, bool flock, bool posix)
{
    const struct fs_options *fs = &direct(options)->fs;
    assert_int_equal(fs->locking, locking);
    assert_int_equal(fs->local_flock, flock);
    assert_int_equal(fs->local_posix, posix);
}

static void test_lock_and_nolock_override_local_lock(void **state)
{
    (void)state;
    assert_locking("", LOCKING_AUTO, false, false);
    assert_locking("local_lock=flock", LOCKING_SERVER, true, false);
    assert_locking("local_lock=posix", LOCKING_SERVER, false, true);
    assert_locking("local_lock=all", LOCKING_LOCAL, true, true);
    assert_locking("lock,local_lock=all", LOCKING_SERVER, false, false);
    assert_locking("nolock,local_lock=none", LOCKING_LOCAL, true, true);
}

static void test_only_roots_helper_mounts_for_everyone(void **state)
{
    (void)state;
    assert_string_equal(direct("")->fs.fuse_options, "rw");
    assert_string_equal(by_helper(1000, "")->fs.fuse_options, "rw");
    assert_string_equal(by_helper(0, "")->fs.fuse_options,
                        "rw,suid,dev,allow_other,default_permissions");
    assert_string_equal(by_helper(0, "nodefault_permissions")->fs.fuse_options,
                        "rw,suid,allow_other");
    assert_string_equal(by_helper(0, "ro,nosuid,nodev,noexec,noallow_other")->fs.fuse_options,
                        "ro,noexec");
    assert_string_equal(by_helper(0, "allow_root")->fs.fuse_options, "rw,suid,dev,allow_root");
    assert_true(by_helper(0, "")->fs.many_users);
    assert_true(direct("allow_root")->fs.many_users);
    assert_false(direct("")->fs.many_users);
    assert_refused("allow_root,allow_other", "contradict");
}

static void test_retry_defaults(void **state)
{
    (void)state;
    assert_int_equal(direct("")->options.values.retry, 0);
    assert_int_equal(by_helper(0, "")->options.values.retry, 2);
    assert_int_equal(direct("bg")->options.values.retry, 10000);
    assert_int_equal(by_helper(0, "bg,retry=0")->options.values.retry, 0);
}

static void test_tunables_are_exact_and_the_last_wins(void **state)
{
    (void)state;
    const struct options *options = &direct(",rsize=4k, wsize=1234 ,,rsize=49152\n")->options;
    assert_int_equal(options->tunables.rsize, 49152);
    assert_int_equal(options->tunables.wsize, 1234);
    assert_int_equal(by_helper(0, "rsize=4194304")->options.tunables.rsize, MIB);
    assert_int_equal(by_helper(0, "wsize=511")->options.tunables.wsize, 4096);
    assert_refused("wsize=511", "from 512 to 1M");
    assert_refused("rsize=4194304", "from 512 to 1M");
}

static void test_quoted_commas_reach_libfuse_escaped(void **state)
{
    (void)state;
    assert_string_equal(direct("context=\"u:r:t:s0:c1,c2\",ro")->fs.fuse_options,
                        "ro,context=\"u:r:t:s0:c1\\,c2\"");
    assert_refused("context=\"u,ro", "not closed");
}

static void test_meaningless_words_change_nothing(void **state)
{
    (void)state;
    struct option_values plain = direct("")->options.values;
    const struct mount_config *config =
        direct("defaults,_netdev,nofail,intr,relatime,noacl,x-systemd.a=b,"
               "X-mount.mkdir,user=me,addr=192.0.2.1");
    assert_memory_equal(&config->options.values, &plain, sizeof plain);
    assert_string_equal(config->fs.fuse_options, "rw");
}

static void test_nothing_is_downgraded_even_when_sloppy(void **state)
{
    (void)state;
    assert_refused("sloppy,vers=4.0", "'vers=4.0': NFSv4.0");
    assert_refused("sloppy,nfsvers=4.0", "'nfsvers=4.0': NFSv4.0");
    assert_refused("sloppy,v4.0", "NFSv4.0");
    assert_refused("vers=4,minorversion=0", "NFSv4.0");
    assert_refused("vers=4.1,minorversion=2", "contradicts");
    assert_refused("vers=3,minorversion=1", "contradicts");
    assert_refused("vers=4.1,udp", "UDP");
    assert_refused("sloppy,sec=krb5p,udp", "'sec=krb5p': Kerberos");
    assert_refused("sloppy,sec=none", "sec=sys");
    assert_refused("sloppy,xprtsec=tls,udp", "'xprtsec=tls': TLS");
    assert_refused("sloppy,xprtsec=mtls,vers=2", "'xprtsec=mtls': TLS");
    assert_refused("sloppy,xprtsec=ssl", "use none, tls or mtls");
    assert_refused("sloppy,tls_ca=ca.pem", "add xprtsec=tls");
    assert_refused("sloppy,tls_start=connect", "add xprtsec=tls");
    assert_refused("sloppy,rdma", "RDMA");
    assert_refused("sloppy,proto=rdma6", "RDMA");
}

static void test_tls_takes_its_files_and_name(void **state)
{
    (void)state;
    assert_false(direct("xprtsec=tls,xprtsec=none")->nfs.uses_tls);
    if (!HAVE_GNUTLS) {
        assert_refused("xprtsec=tls", "without GnuTLS");
        return;
    }
    const struct tls_options *tls = &direct("xprtsec=tls")->nfs.tls;
    assert_true(tls->probes && !tls->ca && !tls->certificate);
    assert_string_equal(tls->name, "server");
    tls = &direct("tls_ca=x,xprtsec=mtls,tls_cert=c,tls_key=k,tls_ca=\"a,b\",tls_name=n")->nfs.tls;
    assert_string_equal(tls->ca, "a,b");
    assert_string_equal(tls->certificate, "c");
    assert_string_equal(tls->key, "k");
    assert_string_equal(tls->name, "n");
    assert_refused("xprtsec=mtls,tls_cert=c", "tls_key");
    assert_refused("xprtsec=tls,tls_cert=c,tls_key=k", "xprtsec=mtls");
    assert_refused("xprtsec=tls,tls_ca=", "tls_ca=FILE");
}

static void assert_flavors(const char *options, const char *expected)
{
    const struct nfs_flavors *flavors = &direct(options)->nfs.flavors;
    char list[64] = "";
    for (size_t i = 0; i < flavors->count; i++)
        snprintf(list + strlen(list), 8, " %s", nfs_flavor_name(flavors->list[i]));
    assert_string_equal(list + 1, expected);
}

static void test_flavours_keep_their_order(void **state)
{
    (void)state;
    assert_flavors("sec=none:sys", "sys");
    assert_flavors("sec=krb5:sys,udp", "sys");
    assert_refused("sec=krb5pp:krb5", "use sec=sys, krb5, krb5i or krb5p");
    if (!HAVE_GSSAPI) {
        assert_flavors("sec=krb5:sys", "sys");
        assert_refused("sec=krb5p", "without GSS-API");
        return;
    }
    assert_flavors("", "sys krb5p krb5i krb5");
    assert_flavors("sec=sys,sec=krb5i:krb5p:krb5i", "krb5i krb5p");
}

static void test_bad_values_say_what_is_allowed(void **state)
{
    (void)state;
    assert_refused("vers=5", "use 2, 3, 4, 4.1 or 4.2");
    assert_refused("proto=sctp", "use tcp, udp, tcp6 or udp6");
    assert_refused("port=65536", "from 0 to 65535");
    assert_refused("nconnect=17", "from 1 to 16");
    assert_refused("timeo=0", "from 1 to");
    assert_refused("timeo", "for timeo");
    assert_refused("retrans=-1", "for retrans");
    assert_refused("actimeo=soon", "actimeo=soon");
    assert_refused("hard=1", "takes no value");
    assert_refused("sloppy,wsize=big", "for wsize");
}

static void test_misspellings_get_a_suggestion_unless_sloppy(void **state)
{
    (void)state;
    assert_refused("rszie=4096", "did you mean 'rsize'?");
    assert_refused("WSIZE=4096", "did you mean 'wsize'?");
    assert_refused("nolocks", "did you mean 'nolock'?");
    assert_refused("allow-other", "did you mean 'allow_other'?");
    assert_refused("actimeout=3", "did you mean 'actimeo'?");
    assert_refused("netdev", "did you mean '_netdev'?");
    assert_refused("frobnicate", "'frobnicate': see nfschunkfs --help");
    assert_refused("=3", "unknown option '=3'");
    assert_int_equal(direct("rszie=4096,=3,wsize=512,sloppy")->options.tunables.wsize, 512);
}

static void test_settings_show_what_is_in_force(void **state)
{
    (void)state;
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    config_print_settings(
        config_for((struct mount_request){.source = "h:/a\nb", .options = "udp,noac"}),
        &(struct nfs_export){0}, out);
    fclose(out);
    const char *lines[] = {"source=h:/a\\x0ab\n", "\nvers=3\n",        "\nproto=udp\n",
                           "\ntimeo=11\n",        "\nrecovery=hard\n", "\nac=off\n",
                           "\nsync=on\n",         "\nresvport=auto\n"};
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++)
        assert_non_null(strstr(text, lines[i]));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults_are_those_of_nfs5),
        cmocka_unit_test(test_transport_options),
        cmocka_unit_test(test_netid_and_source_choose_the_address),
        cmocka_unit_test(test_caching_options),
        cmocka_unit_test(test_lock_and_nolock_override_local_lock),
        cmocka_unit_test(test_only_roots_helper_mounts_for_everyone),
        cmocka_unit_test(test_retry_defaults),
        cmocka_unit_test(test_tunables_are_exact_and_the_last_wins),
        cmocka_unit_test(test_quoted_commas_reach_libfuse_escaped),
        cmocka_unit_test(test_meaningless_words_change_nothing),
        cmocka_unit_test(test_nothing_is_downgraded_even_when_sloppy),
        cmocka_unit_test(test_tls_takes_its_files_and_name),
        cmocka_unit_test(test_flavours_keep_their_order),
        cmocka_unit_test(test_bad_values_say_what_is_allowed),
        cmocka_unit_test(test_misspellings_get_a_suggestion_unless_sloppy),
        cmocka_unit_test(test_settings_show_what_is_in_force),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
