#include "rpc/gss/tickets.h"

#include <glob.h>
#include <gssapi/gssapi_ext.h>
#include <gssapi/gssapi_krb5.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct ticket_search {
    krb5_context library;
    ticket_taker *take;
    void *context;
};

/* The order of rpc.gssd(8): HOST$, these services on this host, and these on any. */
static const char *const machine_services[] = {"root/", "nfs/", "host/"};
enum { SERVICES = ARRAY_LENGTH(machine_services), RANKS = 1 + 2 * SERVICES };

static bool offer(const struct ticket_search *search, gss_name_t name,
                  gss_key_value_element_desc *places, OM_uint32 count)
{
    OM_uint32 minor;
    gss_cred_id_t credential = GSS_C_NO_CREDENTIAL;
    OM_uint32 major =
        gss_acquire_cred_from(&minor, name, GSS_C_INDEFINITE, gss_mech_set_krb5, GSS_C_INITIATE,
                              &(gss_key_value_set_desc){count, places}, &credential, NULL, NULL);
    return search->take(search->context, credential, major, minor);
}

/* Whether `text` begins with this host's short name, and then one of `ends`. */
static bool names_this_host(const char *text, const char *ends)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    size_t length = strcspn(host, ".");
    return strncasecmp(text, host, length) == 0 && strspn(text + length, ends) > 0;
}

/* RANKS if it is no machine's. */
static size_t rank_of(const char *principal)
{
    if (names_this_host(principal, "$"))
        return 0;
    for (size_t i = 0; i < SERVICES; i++) {
        size_t length = strlen(machine_services[i]);
        if (strncmp(principal, machine_services[i], length) == 0)
            return 1 + i + (names_this_host(principal + length, ".@") ? 0 : SERVICES);
    }
    return RANKS;
}

static void rank_principals(krb5_context library, const char *name, char *best[RANKS])
{
    krb5_keytab keytab;
    krb5_kt_cursor cursor;
    krb5_keytab_entry entry;
    if (krb5_kt_resolve(library, name, &keytab))
        return;
    if (!krb5_kt_start_seq_get(library, keytab, &cursor)) {
        while (!krb5_kt_next_entry(library, keytab, &entry, &cursor)) {
            char *principal = NULL;
            size_t rank = krb5_unparse_name(library, entry.principal, &principal)
                              ? RANKS
                              : rank_of(principal);
            if (rank < RANKS && !best[rank])
                best[rank] = principal;
            else
                krb5_free_unparsed_name(library, principal);
            krb5_free_keytab_entry_contents(library, &entry);
        }
        krb5_kt_end_seq_get(library, keytab, &cursor);
    }
    krb5_kt_close(library, keytab);
}

static bool offer_principal(const struct ticket_search *search, const char *keytab, char *principal)
{
    OM_uint32 minor;
    gss_name_t name;
    if (gss_import_name(&minor, &(gss_buffer_desc){strlen(principal), principal},
                        GSS_KRB5_NT_PRINCIPAL_NAME, &name))
        return false;
    char cache[512];
    snprintf(cache, sizeof cache, "MEMORY:%s", principal);
    gss_key_value_element_desc places[] = {{"client_keytab", keytab}, {"ccache", cache}};
    bool over = offer(search, name, places, ARRAY_LENGTH(places));
    gss_release_name(&minor, &name);
    return over;
}

static bool offer_keytab(const struct ticket_search *search)
{
    char keytab[PATH_MAX];
    char *best[RANKS] = {NULL};
    if (krb5_kt_default_name(search->library, keytab, sizeof keytab))
        return false;
    rank_principals(search->library, keytab, best);
    bool over = false;
    for (size_t rank = 0; rank < RANKS; rank++) {
        over = over || (best[rank] && offer_principal(search, keytab, best[rank]));
        krb5_free_unparsed_name(search->library, best[rank]);
    }
    return over;
}

/* Anyone can leave a cache in /tmp under another's name, and so have them act as somebody else. */
static bool is_foreign(const char *cache)
{
    static const char *const kinds[] = {"FILE:", "DIR::", "DIR:"};
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (strncmp(cache, kinds[i], strlen(kinds[i])) == 0)
            cache += strlen(kinds[i]);
    struct stat status;
    return cache[0] == '/' && lstat(cache, &status) == 0 && status.st_uid != geteuid();
}

static bool offer_cache(const struct ticket_search *search, const char *cache, bool chosen)
{
    return (chosen || !is_foreign(cache)) &&
           offer(search, GSS_C_NO_NAME, &(gss_key_value_element_desc){"ccache", cache}, 1);
}

/* sshd and pam_krb5 make a cache for each login, whose name only that login is told. */
static void offer_login_caches(const struct ticket_search *search)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/tmp/krb5cc_%u_*", geteuid());
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc && !offer_cache(search, found.gl_pathv[i], false); i++)
        continue;
    globfree(&found);
}

void tickets_offer(ticket_taker *take, void *context)
{
    struct ticket_search search = {.take = take, .context = context};
    krb5_error_code error = krb5_init_context(&search.library);
    if (error) {
        take(context, GSS_C_NO_CREDENTIAL, GSS_S_FAILURE, (OM_uint32)error);
        return;
    }
    /* The library ignores the variable in a program that has a capability. */
    const char *chosen = getenv("KRB5CCNAME");
    const char *cache = chosen ? chosen : krb5_cc_default_name(search.library);
    bool over = (geteuid() == 0 && offer_keytab(&search)) ||
                (cache && offer_cache(&search, cache, chosen != NULL));
    if (!over && !chosen)
        offer_login_caches(&search);
    krb5_free_context(search.library);
}
