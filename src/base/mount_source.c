#include "base/mount_source.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char url_scheme[] = "nfs://";
static const char forms[] = "use host:/path, [IPv6 address]:/path or nfs://host[:port]/path";

/* In a URL, %xx stands for a byte. */
static bool copy_part(const char *text, size_t length, bool url, char *part, size_t limit,
                      const char *noun, struct error *error)
{
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        char byte = text[i];
        if (url && byte == '%') {
            if (length - i < 3 || !isxdigit((unsigned char)text[i + 1]) ||
                !isxdigit((unsigned char)text[i + 2]))
                return error_set(error, "a %% in a URL needs two hex digits; write %%25 for it");
            byte = (char)strtol((const char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
            if (!byte)
                return error_set(error, "%%00 cannot be part of a %s", noun);
            i += 2;
        }
        if (used == limit)
            return error_set(error, "the %s is longer than %zu bytes", noun, limit);
        part[used++] = byte;
    }
    part[used] = '\0';
    return true;
}

/* An interface may follow the address, as in fe80::1%eth0. */
static bool is_ipv6_address(const char *host)
{
    char address[INET6_ADDRSTRLEN] = "";
    struct in6_addr unused;
    size_t length = strcspn(host, "%");
    if (length >= sizeof address)
        return false;
    memcpy(address, host, length);
    return inet_pton(AF_INET6, address, &unused) == 1;
}

static bool read_host(const char **text, bool url, struct mount_source *source, struct error *error)
{
    bool bracketed = **text == '[';
    const char *host = *text + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ":/");
    if (!length || (bracketed && !host[length]))
        return error_set(error, "%s", forms);
    if (!copy_part(host, length, url, source->host, SOURCE_HOST_MAX, "host name", error))
        return false;
    if (bracketed && !is_ipv6_address(source->host))
        return error_set(error, "brackets must hold an IPv6 address");
    if (strchr(source->host, ','))
        return error_set(error, "name one server, not a list");
    if (strchr(source->host, '@'))
        return error_set(error, "NFS has no login; leave out the user name");
    *text = host + length + bracketed;
    return true;
}

static bool read_port(const char **text, struct mount_source *source, struct error *error)
{
    char *end;
    unsigned long port = strtoul(*text, &end, 10);
    if (!isdigit((unsigned char)**text) || port < 1 || port > UINT16_MAX || (*end && *end != '/'))
        return error_set(error, "the port must be a number from 1 to 65535");
    source->port = (uint16_t)port;
    *text = end;
    return true;
}

static bool parse_url(const char *text, struct mount_source *source, struct error *error)
{
    if (strpbrk(text, "?#"))
        return error_set(error, "give options with -o, and write %%3F for ? and %%23 for #");
    if (!read_host(&text, true, source, error))
        return false;
    if (*text == ':') {
        text++;
        if (*text != '/' && !read_port(&text, source, error))
            return false;
    }
    if (*text != '/')
        return error_set(error, "%s", forms);
    return copy_part(text, strlen(text), true, source->path, SOURCE_PATH_MAX, "path", error);
}

static bool parse_pair(const char *text, struct mount_source *source, struct error *error)
{
    if (!read_host(&text, false, source, error))
        return false;
    if (*text++ != ':' || !*text)
        return error_set(error, "%s", forms);
    /* Some servers name exports without a leading slash. A colon there is a port or an address. */
    if (text[strcspn(text, ":/")] == ':')
        return error_set(error, "%s", forms);
    return copy_part(text, strlen(text), false, source->path, SOURCE_PATH_MAX, "path", error);
}

bool mount_source_parse(const char *text, struct mount_source *source, struct error *error)
{
    *source = (struct mount_source){0};
    size_t scheme_length = strlen(url_scheme);
    bool parsed = strncasecmp(text, url_scheme, scheme_length) == 0
                      ? parse_url(text + scheme_length, source, error)
                      : parse_pair(text, source, error);
    return parsed || error_set(error, "bad source '%.128s': %s", text, error->text);
}
