#include "daemon/options/table.h"

#include <string.h>

#include "base/log.h"
#include "base/units.h"

enum { SYNTAX_COLUMNS = 23 };

#define FIELD(field) .name = #field, .offset = offsetof(struct option_values, field)
#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})
#define NUMBER(field, from, to) FIELD(field), .form = OPTION_NUMBER, .min = (from), .max = (to)
#define CHOICE(field, ...) FIELD(field), .form = OPTION_CHOICE, WORDS(__VA_ARGS__)
#define TEXT(field, what) FIELD(field), .form = OPTION_TEXT, WORDS(what)
#define FLAG(field, off) FIELD(field), .form = OPTION_FLAG, WORDS(off, #field)

/* Words stand in the order of their enum. */
static const struct mount_option table[] = {
    {CHOICE(vers, "2", "3", "4", "4.1", "4.2"), .initial = UNSET,
     .help = "NFS version; default 3, or 4 where there is no 3"},
    {NUMBER(minorversion, 0, 2), .initial = UNSET, .unlisted = true,
     .help = "With vers=4; default the highest that the server has"},
    {CHOICE(proto, "tcp", "udp", "tcp6", "udp6"), .initial = UNSET,
     .help = "Transport; default tcp"},
    {NUMBER(port, 0, UINT16_MAX), .help = "NFS port; default 0, which asks the portmapper"},
    {CHOICE(mountproto, "tcp", "udp", "tcp6", "udp6"), .initial = UNSET,
     .help = "Transport for the MOUNT protocol; default that of proto"},
    {NUMBER(mountport, 0, UINT16_MAX), .help = "MOUNT port; default 0, which asks the portmapper"},
    {NUMBER(nconnect, 1, 16), .initial = 1, .help = "TCP connections, up to 16; default 1"},
    {FLAG(resvport, "noresvport"), .initial = UNSET,
     .help = "Use a source port below 1024; by default, if permitted"},
    {TEXT(sec, "sys|krb5|krb5i|krb5p"), .unlisted = true,
     .help = "Flavour, or several with colons; default what the export takes"},
    {CHOICE(xprtsec, "none", "tls", "mtls"),
     .help = "TLS, or TLS with a client certificate; default none"},
    {CHOICE(tls_start, "probe", "connect"),
     .help = "Ask for TLS as in RFC 9289 (default), or begin with it"},
    {TEXT(tls_name, "NAME"), .help = "The name in the server's certificate; default the host's"},
    {TEXT(tls_ca, "FILE"), .help = "The authorities to trust; default the system's store"},
    {TEXT(tls_cert, "FILE"), .help = "The client certificate, for xprtsec=mtls"},
    {TEXT(tls_key, "FILE"), .help = "Its private key"},
    {FIELD(recovery), .form = OPTION_WORD, WORDS("hard", "soft", "softerr"),
     .help = "Retry for ever (default), or fail with EIO or ETIMEDOUT"},
    {NUMBER(timeo, 1, INT_MAX), .initial = UNSET,
     .help = "Tenths of a second before a retry; default 600, UDP 11"},
    {NUMBER(retrans, 0, INT_MAX), .initial = UNSET,
     .help = "Retries before a major timeout; default 2, UDP 3"},
    {NUMBER(retry, 0, 100000000), .initial = UNSET, .unlisted = true,
     .help = "Minutes to keep trying to mount; default 0, mount(8) 2, bg 10000"},
    {FLAG(bg, "fg"), .unlisted = true,
     .help = "Keep trying in the background if the server does not answer"},
    {FLAG(ac, "noac"), .initial = true, .help = "Cache attributes (default); noac implies sync"},
    {FLAG(rdirplus, "nordirplus"), .initial = true,
     .help = "List directories with READDIRPLUS (default)"},
    {FLAG(lock, "nolock"), .initial = UNSET, .unlisted = true,
     .help = "Lock on the server; by default, if it has a lock service"},
    {CHOICE(local_lock, "none", "flock", "posix", "all"), .initial = UNSET,
     .help = "Kinds of lock that stay on this machine"},
    {FLAG(ro, "rw"), .unlisted = true, .help = "Mount read-only; default rw"},
    {FLAG(sync, "async"), .help = "A write returns once it is stable on the server; default async"},
    {FLAG(dirsync, ""), .unlisted = true, .help = "As in mount(8); NFS always works so"},
    {FLAG(suid, "nosuid"), .initial = UNSET, .unlisted = true,
     .help = "Honour setuid bits; default when root uses mount(8)"},
    {FLAG(dev, "nodev"), .initial = UNSET, .unlisted = true,
     .help = "Honour device files; default when root uses mount(8)"},
    {FLAG(exec, "noexec"), .initial = true, .unlisted = true, .help = "Let programs run (default)"},
    {FLAG(allow_other, "noallow_other"), .initial = UNSET,
     .help = "Serve all users, each as themselves; default when root uses mount(8)"},
    {FLAG(allow_root, ""), .help = "Serve root beside the user who mounts"},
    {FLAG(default_permissions, "nodefault_permissions"), .initial = UNSET,
     .help = "The kernel checks mode bits too; default with allow_other"},
    {FLAG(auto_unmount, ""), .help = "Unmount if the daemon is killed"},
    {FLAG(sloppy, ""), .unlisted = true, .help = "Ignore unknown options"},
    {FLAG(remount, ""), .unlisted = true,
     .help = "Change the generic flags and the tunables of a mount"},
    {FLAG(debug, ""), .help = "Log each request"},
};

static const struct mount_option *const table_end = table + ARRAY_LENGTH(table);

_Static_assert(ARRAY_LENGTH(table) <= 64, "`given` has a bit for each");

static uint64_t bit_of(const struct mount_option *option)
{
    return UINT64_C(1) << (option - table);
}

static unsigned *field(const struct mount_option *option, struct option_values *values)
{
    return (unsigned *)(void *)((char *)values + option->offset);
}

static bool takes_value(const struct mount_option *option)
{
    return option->form != OPTION_WORD && option->form != OPTION_FLAG;
}

static unsigned word_index(const struct mount_option *option, const char *word)
{
    for (unsigned i = 0; *word && option->words[i]; i++)
        if (strcmp(option->words[i], word) == 0)
            return i;
    return UNSET;
}

struct option_values option_values_default(void)
{
    struct option_values values = {0};
    for (const struct mount_option *option = table; option < table_end; option++)
        *field(option, &values) = option->initial;
    return values;
}

const struct mount_option *option_find(const char *name)
{
    for (const struct mount_option *option = table; option < table_end; option++)
        if (takes_value(option) ? strcmp(option->name, name) == 0
                                : word_index(option, name) != UNSET)
            return option;
    return NULL;
}

/* Double quotes around it, which protect commas, are no part of it. */
static bool set_text(const struct mount_option *option, const char *text,
                     struct option_values *values, struct error *error)
{
    size_t length = strlen(text);
    bool quoted = length >= 2 && text[0] == '"' && text[length - 1] == '"';
    length -= quoted ? 2 : 0;
    unsigned place = values->texts_end + 1;
    if (length == 0 || place + length >= sizeof values->texts || strpbrk(text, "\n\r"))
        return error_set(error, "bad value '%.64s' for %s: use %s=%s", text, option->name,
                         option->name, option->words[0]);
    *(char *)mempcpy(values->texts + place, text + quoted, length) = '\0';
    values->texts_end = place + (unsigned)length;
    *field(option, values) = place;
    return true;
}

bool option_set(const struct mount_option *option, const char *name, const char *value,
                struct option_values *values, struct error *error)
{
    values->given |= bit_of(option);
    if (!takes_value(option)) {
        if (value)
            return error_set(error, "%s takes no value: leave out '=%.64s'", name, value);
        *field(option, values) = word_index(option, name);
        return true;
    }
    value = value ? value : "";
    if (option->form == OPTION_TEXT)
        return set_text(option, value, values, error);
    uint64_t number;
    if (option->form == OPTION_CHOICE) {
        number = word_index(option, value);
        if (number == UNSET)
            return error_set(error, "bad value '%.64s' for %s: use %s", value, name,
                             join_words(option->words, ", ", " or ").text);
    } else if (!parse_count(value, &number) || number < option->min || number > option->max) {
        return error_set(error, "bad value '%.64s' for %s: use a number from %u to %u", value, name,
                         option->min, option->max);
    }
    *field(option, values) = (unsigned)number;
    return true;
}

void option_table_suggest(struct suggestion *suggestion)
{
    for (const struct mount_option *option = table; option < table_end; option++) {
        if (takes_value(option))
            suggestion_offer(suggestion, option->name, strlen(option->name));
        else
            for (const char *const *word = option->words; *word; word++)
                suggestion_offer(suggestion, *word, strlen(*word));
    }
}

void option_table_print_help(FILE *out)
{
    for (const struct mount_option *option = table; option < table_end; option++) {
        char syntax[256];
        const char *const *words = option->words;
        if (takes_value(option))
            snprintf(syntax, sizeof syntax, "%s=%s", option->name,
                     words ? join_words(words, "|", "|").text : "N");
        else if (option->form == OPTION_FLAG)
            snprintf(syntax, sizeof syntax, "%s%s%s", words[1], *words[0] ? ", " : "", words[0]);
        else
            snprintf(syntax, sizeof syntax, "%s", join_words(words, ", ", ", ").text);
        if (strlen(syntax) <= SYNTAX_COLUMNS)
            fprintf(out, "  %-*s %s\n", SYNTAX_COLUMNS, syntax, option->help);
        else
            fprintf(out, "  %s\n  %-*s %s\n", syntax, SYNTAX_COLUMNS, "", option->help);
    }
}

struct shown_value {
    char text[OPTIONS_MAX];
};

/* As `settings` shows it. */
static struct shown_value format_value(const struct mount_option *option,
                                       struct option_values values)
{
    struct shown_value result;
    unsigned value = *field(option, &values);
    if (option->form == OPTION_TEXT)
        snprintf(result.text, sizeof result.text, "%s",
                 value ? option_text(&values, value) : "auto");
    else if (value != UNSET && option->form == OPTION_NUMBER)
        snprintf(result.text, sizeof result.text, "%u", value);
    else
        snprintf(result.text, sizeof result.text, "%s",
                 value == UNSET                ? "auto"
                 : option->form != OPTION_FLAG ? option->words[value]
                 : value                       ? "on"
                                               : "off");
    return result;
}

void option_table_print_settings(const struct option_values *values, FILE *out)
{
    struct option_values copy = *values;
    for (const struct mount_option *option = table; option < table_end; option++)
        if (!option->unlisted && (option->form != OPTION_TEXT || *field(option, &copy)))
            fprintf(out, "%s=%s\n", option->name, format_value(option, *values).text);
}

static bool shows(const char *settings, const char *name, const char *value)
{
    char line[OPTIONS_MAX + 64];
    snprintf(line, sizeof line, "\n%s=%s\n", name, value);
    return strstr(settings, line) != NULL;
}

static bool shows_any(const char *settings, const char *name, const char *values)
{
    char list[OPTIONS_MAX];
    snprintf(list, sizeof list, "%s", values);
    for (char *rest = list; rest;)
        if (shows(settings, name, strsep(&rest, ":")))
            return true;
    return false;
}

static bool remount_applies(const struct mount_option *option, const struct option_values *values,
                            const char *settings)
{
    if (option == option_find("sec"))
        return shows_any(settings, "sec", option_text(values, values->sec));
    if (option == option_find("lock"))
        return shows(settings, "lock", values->lock ? "server" : "local");
    if (option == option_find("vers") && values->vers == VERS_4)
        return shows(settings, "vers", "4.1") || shows(settings, "vers", "4.2");
    if (option == option_find("minorversion") && values->minorversion)
        return shows(settings, "vers", values->minorversion == 1 ? "4.1" : "4.2");
    if (option == option_find("sync"))
        return true; /* The kernel sees to it. */
    if (option == option_find("allow_other") && values->allow_other &&
        shows(settings, "allow_root", "on"))
        return true; /* That is how the kernel lists it, and so how mount(8) passes it on. */
    return option->unlisted || shows(settings, option->name, format_value(option, *values).text);
}

bool option_table_check_remount(const struct option_values *values, const char *settings,
                                struct error *error)
{
    struct option_values copy = *values;
    for (const struct mount_option *option = table; option < table_end; option++)
        if (values->given & bit_of(option) && !remount_applies(option, values, settings))
            return error_set(error, "a remount cannot apply %s%s%s: unmount and mount again",
                             takes_value(option) ? option->name
                                                 : option->words[*field(option, &copy)],
                             takes_value(option) ? "=" : "",
                             takes_value(option) ? format_value(option, copy).text : "");
    /* mount(8) passes async on by leaving sync out. */
    if (!values->sync && shows(settings, "sync", "on"))
        log_warning("a remount cannot apply async: the mount stays sync until it is unmounted");
    return true;
}
