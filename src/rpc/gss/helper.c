/*
 * The process that makes one context. It becomes the user first, so it reads only what they can,
 * and it may wait for the KDC or the user database. The daemon gets the context, and never a
 * ticket.
 */
#include "rpc/gss/helper.h"

#include <grp.h>
#include <gssapi/gssapi_krb5.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rpc/gss/tickets.h"

#define DEMANDS (GSS_C_MUTUAL_FLAG | GSS_C_INTEG_FLAG | GSS_C_CONF_FLAG)

struct initiator {
    gss_name_t service;
    gss_cred_id_t credential;
    gss_ctx_id_t id;
    gss_buffer_desc token;
    struct gss_failure failure; /* The first, which is that of the best source. */
};

static struct helper_answer message;

static void answer(enum helper_verdict verdict, const void *bytes, size_t length)
{
    message.verdict = verdict;
    if (length > sizeof message.bytes)
        _exit(EXIT_FAILURE);
    memcpy(message.bytes, bytes, length);
    if (send(STDIN_FILENO, &message, offsetof(struct helper_answer, bytes) + length, MSG_NOSIGNAL) <
        0)
        _exit(EXIT_FAILURE);
}

static _Noreturn void give_up(uid_t uid, const struct gss_failure *failure)
{
    const struct passwd *account = getpwuid(uid);
    struct error line;
    error_set(&line, "user %.64s%s%u%s has no usable Kerberos ticket (%.300s)",
              account ? account->pw_name : "", account ? " (uid " : "", uid, account ? ")" : "",
              failure->cause.text[0] ? failure->cause.text : "the credential cache is another's");
    message.culprit = failure->culprit;
    answer(HELPER_FAILED, line.text, strlen(line.text));
    _exit(EXIT_FAILURE);
}

static void note_failure(struct gss_failure *failure, OM_uint32 major, OM_uint32 minor)
{
    bool unreachable = minor == (OM_uint32)KRB5_KDC_UNREACH;
    if (failure->cause.text[0] && !unreachable)
        return;
    failure->culprit = unreachable                                           ? GSS_KDC
                       : minor == (OM_uint32)KRB5KDC_ERR_S_PRINCIPAL_UNKNOWN ? GSS_SERVER
                                                                             : GSS_TICKET;
    OM_uint32 ignored;
    gss_buffer_desc text = GSS_C_EMPTY_BUFFER;
    if (!minor ||
        gss_display_status(&ignored, minor, GSS_C_MECH_CODE, GSS_C_NO_OID, &(OM_uint32){0}, &text))
        gss_display_status(&ignored, major, GSS_C_GSS_CODE, GSS_C_NO_OID, &(OM_uint32){0}, &text);
    error_set(&failure->cause, "%.*s", (int)text.length, text.value ? (char *)text.value : "");
    gss_release_buffer(&ignored, &text);
}

/* The daemon's own caches may be named in its environment, or hang on its session keyring. */
static bool become(const struct cred *user)
{
    unsetenv("KRB5CCNAME");
    unsetenv("KRB5_CLIENT_KTNAME");
    unsetenv("KRB5_TRACE");
    if (setgroups(user->group_count, user->groups) != 0 ||
        setresgid(user->gid, user->gid, user->gid) != 0 ||
        setresuid(user->uid, user->uid, user->uid) != 0)
        return false;
    /* Where that is forbidden, so is every other use of a keyring. */
    return syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0 || errno == ENOSYS ||
           errno == EPERM;
}

static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return geteuid() == 0 || syscall(SYS_capset, &header, none) == 0;
}

/* As rpc.gssd does, it takes an address for the name that the address has. */
static OM_uint32 name_service(OM_uint32 *minor, const char *server, gss_name_t *service)
{
    char host[NI_MAXHOST];
    struct addrinfo *address;
    bool named = false;
    if (getaddrinfo(server, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &address) == 0) {
        named = !getnameinfo(address->ai_addr, address->ai_addrlen, host, sizeof host, NULL, 0, 0);
        freeaddrinfo(address);
    }
    char text[sizeof host + sizeof "nfs@"];
    size_t length = (size_t)snprintf(text, sizeof text, "nfs@%s", named ? host : server);
    return gss_import_name(minor, &(gss_buffer_desc){length, text}, GSS_C_NT_HOSTBASED_SERVICE,
                           service);
}

static OM_uint32 step(struct initiator *initiator, OM_uint32 *minor, gss_buffer_t input,
                      OM_uint32 *lifetime)
{
    return gss_init_sec_context(minor, initiator->credential, &initiator->id, initiator->service,
                                gss_mech_krb5, DEMANDS, 0, GSS_C_NO_CHANNEL_BINDINGS, input, NULL,
                                &initiator->token, NULL, lifetime);
}

static bool try_credential(void *context, gss_cred_id_t credential, OM_uint32 major,
                           OM_uint32 minor)
{
    struct initiator *initiator = context;
    initiator->credential = credential;
    if (!major && (major = step(initiator, &minor, GSS_C_NO_BUFFER, NULL)) == GSS_S_CONTINUE_NEEDED)
        return true;
    note_failure(&initiator->failure, major, minor);
    gss_delete_sec_context(&minor, &initiator->id, GSS_C_NO_BUFFER);
    gss_release_cred(&minor, &initiator->credential);
    return initiator->failure.culprit == GSS_KDC;
}

static bool begin(struct initiator *initiator, const char *server)
{
    OM_uint32 minor;
    OM_uint32 major = name_service(&minor, server, &initiator->service);
    if (major)
        note_failure(&initiator->failure, major, minor);
    else
        tickets_offer(try_credential, initiator);
    if (initiator->id)
        answer(HELPER_TOKEN, initiator->token.value, initiator->token.length);
    return initiator->id != GSS_C_NO_CONTEXT;
}

static bool finish(struct initiator *initiator)
{
    static char reply[GSS_TOKEN_MAX];
    ssize_t length = recv(STDIN_FILENO, reply, sizeof reply, 0);
    if (length <= 0)
        _exit(EXIT_FAILURE);
    OM_uint32 minor;
    gss_buffer_desc exported = GSS_C_EMPTY_BUFFER;
    OM_uint32 major =
        step(initiator, &minor, &(gss_buffer_desc){(size_t)length, reply}, &message.lifetime);
    if (!major)
        major = message.lifetime ? gss_export_sec_context(&minor, &initiator->id, &exported)
                                 : GSS_S_CREDENTIALS_EXPIRED;
    initiator->failure = (struct gss_failure){0};
    if (major)
        note_failure(&initiator->failure, major, minor);
    else
        answer(HELPER_CONTEXT, exported.value, exported.length);
    return !major;
}

void rpc_gss_helper_main(void)
{
    static struct helper_request request;
    static struct initiator initiator;
    prctl(PR_SET_NAME, GSS_HELPER_NAME);
    closefrom(STDERR_FILENO + 1);
    if (recv(STDIN_FILENO, &request, sizeof request, 0) != sizeof request ||
        request.user.group_count > CRED_MAX_GROUPS)
        _exit(EXIT_FAILURE);
    request.server[sizeof request.server - 1] = '\0';
    uid_t uid = request.as_daemon ? geteuid() : request.user.uid;
    /* The library looks into the home directory, which may be on this very mount. */
    setenv("HOME", "/", true);
    if ((!request.as_daemon && !become(&request.user)) || !drop_capabilities()) {
        error_set(&initiator.failure.cause, "the daemon cannot act as that user: %s",
                  strerror(errno));
        initiator.failure.culprit = GSS_DAEMON;
    } else if (begin(&initiator, request.server) && finish(&initiator)) {
        _exit(EXIT_SUCCESS);
    }
    give_up(uid, &initiator.failure);
}
