#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/mount_source.h"

static void assert_source(const char *text, const char *host, unsigned port, const char *path)
{
    struct mount_source source;
    struct error error;
    if (!mount_source_parse(text, &source, &error))
        fail_msg("%s", error.text);
    assert_string_equal(source.host, host);
    assert_int_equal(source.port, port);
    assert_string_equal(source.path, path);
}

static void assert_bad_source(const char *text, const char *cause)
{
    struct mount_source source;
    struct error error;
    assert_false(mount_source_parse(text, &source, &error));
    if (!strstr(error.text, cause))
        fail_msg("'%s' does not mention '%s'", error.text, cause);
}

static void test_host_and_path_are_taken_literally(void **state)
{
    (void)state;
    assert_source("server:/u1", "server", 0, "/u1");
    assert_source("192.0.2.1:/", "192.0.2.1", 0, "/");
    assert_source("server:/a b/c:d,e%20?#", "server", 0, "/a b/c:d,e%20?#");
    assert_source("[::1]:/u1", "::1", 0, "/u1");
    assert_source("[fe80::1%eth0]:/u1", "fe80::1%eth0", 0, "/u1");
    assert_source("server:volume", "server", 0, "volume");
    assert_source("nfs:/u1", "nfs", 0, "/u1");
}

static void test_urls_have_ports_and_escapes(void **state)
{
    (void)state;
    assert_source("nfs://server/u1", "server", 0, "/u1");
    assert_source("NFS://server:65535/", "server", 65535, "/");
    assert_source("nfs://server:/u1", "server", 0, "/u1");
    assert_source("nfs://[2001:db8::1]:2049/a%20b%2c%25", "2001:db8::1", 2049, "/a b,%");
    assert_source("nfs://[fe80::1%25eth0]/u1", "fe80::1%eth0", 0, "/u1");
}

static void test_malformed_sources_name_the_cause(void **state)
{
    (void)state;
    const char *shapeless[] = {"",           "server",      "/u1",      ":/u1",    "server:",
                               "h:2049:/u1", "fe80::1:/u1", "::1:/u1",  "[::1:/x", "[::1]/u1",
                               "[]:/u1",     "nfs://",      "nfs:///x", "nfs://h", "nfs://h:2049"};
    for (size_t i = 0; i < ARRAY_LENGTH(shapeless); i++)
        assert_bad_source(shapeless[i], "use host:/path");
    assert_bad_source("[server]:/u1", "IPv6");
    assert_bad_source("a,b:/u1", "one server");
    assert_bad_source("me@server:/u1", "user name");
    assert_bad_source("nfs://h:0/u1", "port");
    assert_bad_source("nfs://h:65536/u1", "port");
    assert_bad_source("nfs://h:-1/u1", "port");
    assert_bad_source("nfs://h:20x/u1", "port");
    assert_bad_source("nfs://h/u1?version=3", "-o");
    assert_bad_source("nfs://h/100%", "hex");
    assert_bad_source("nfs://h/a%2", "hex");
    assert_bad_source("nfs://h/a%00b", "%00");
}

static void test_lengths_end_at_the_protocols_limits(void **state)
{
    (void)state;
    char text[2048] = "h:/";
    memset(text + 3, 'p', SOURCE_PATH_MAX - 1);
    assert_source(text, "h", 0, text + 2);
    text[2 + SOURCE_PATH_MAX] = 'p';
    assert_bad_source(text, "path is longer than 1024");

    memset(text, 'h', SOURCE_HOST_MAX + 1);
    memcpy(text + SOURCE_HOST_MAX + 1, ":/", sizeof ":/");
    assert_bad_source(text, "host name is longer than 255");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_host_and_path_are_taken_literally),
        cmocka_unit_test(test_urls_have_ports_and_escapes),
        cmocka_unit_test(test_malformed_sources_name_the_cause),
        cmocka_unit_test(test_lengths_end_at_the_protocols_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
