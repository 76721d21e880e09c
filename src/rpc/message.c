#include "rpc/message.h"

static bool put_words(ZDR *zdr, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!zdr_u_int(zdr, &(uint32_t){words[i]}))
            return false;
    return true;
}

#define PUT(zdr, ...)                                                                              \
    put_words(zdr, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

/* AUTH_SYS, and an empty verifier. */
static bool put_credentials(ZDR *zdr, const char *machine, const struct cred *cred)
{
    uint32_t name_length = (uint32_t)strlen(machine);
    uint32_t length = 4 * (5 + cred->group_count) + name_length + message_padding(name_length);
    uint32_t stamp = 0;
    return PUT(zdr, AUTH_UNIX, length, stamp, name_length) &&
           zdr_opaque(zdr, (char *)machine, name_length) &&
           PUT(zdr, cred->uid, cred->gid, cred->group_count) &&
           put_words(zdr, cred->groups, cred->group_count) && PUT(zdr, AUTH_NONE, 0);
}

static bool put_header(ZDR *zdr, const struct rpc_endpoint *endpoint, const struct rpc_call *call,
                       uint32_t procedure, struct message_head *head)
{
    const struct rpc_program *program = endpoint->program;
    bool fits =
        PUT(zdr, call->xid, CALL, RPC_MSG_VERSION, program->number, program->version, procedure) &&
        put_credentials(zdr, endpoint->host->client_name, message_cred(endpoint, call));
    head->arguments_at = zdr_getpos(zdr);
    return fits;
}

static const struct rpc_own_codec *own_codec_of(const struct rpc_program *program,
                                                const struct rpc_call *call)
{
    return call->procedure == RPC_NULL ? NULL : program->own_codec;
}

int message_encode(const struct rpc_endpoint *endpoint, const struct rpc_call *call,
                   struct message_head *head)
{
    ZDR zdr;
    zdrmem_create(&zdr, (char *)head->words, sizeof head->words, ZDR_ENCODE);
    const struct rpc_own_codec *own = own_codec_of(endpoint->program, call);
    if (own) {
        bool fits = put_header(&zdr, endpoint, call, own->number, head) &&
                    own->encode(&zdr, call, &head->payload_at);
        head->length = zdr_getpos(&zdr);
        return fits ? 0 : EINVAL;
    }

    const struct rpc_procedure *procedure = rpc_procedure_of(endpoint->program, call);
    struct rpc_message_room arguments = {0};
    int error = procedure ? procedure->encode(call, &arguments) : EOPNOTSUPP;
    if (error)
        return error;
    if (!put_header(&zdr, endpoint, call, procedure->number, head) ||
        !procedure->arguments_codec(&zdr, &arguments))
        return EINVAL;
    head->payload_at = head->length = zdr_getpos(&zdr);
    /* It comes last, and was encoded as empty. */
    if (call->payload)
        head->words[head->length / sizeof(uint32_t) - 1] = htonl(call->length);
    return 0;
}

size_t message_arguments_length(const struct rpc_call *call, const struct message_head *head)
{
    size_t payload = call->payload ? call->length + message_padding(call->length) : 0;
    return head->length - head->arguments_at + payload;
}

char *message_copy_arguments(const struct rpc_call *call, const struct message_head *head, char *to)
{
    const char *bytes = (const char *)head->words;
    uint32_t gap = call->payload ? head->payload_at : head->length;
    to = mempcpy(to, bytes + head->arguments_at, gap - head->arguments_at);
    if (!call->payload)
        return to;
    const struct iovec *piece = call->payload->vectors;
    for (size_t left = call->length; left; piece++) {
        size_t length = min_u64(piece->iov_len, left);
        to = mempcpy(to, piece->iov_base, length);
        left -= length;
    }
    to = mempcpy(to, "\0\0\0", message_padding(call->length));
    return mempcpy(to, bytes + gap, head->length - gap);
}

int message_read_reply_head(ZDR *zdr, struct reply_head *head)
{
    uint32_t xid, direction, accepted, length, status;
    char *verifier = NULL;
    *head = (struct reply_head){0};
    if (!zdr_u_int(zdr, &xid) || !zdr_u_int(zdr, &direction) || direction != REPLY ||
        !zdr_u_int(zdr, &accepted))
        return RPC_MALFORMED;
    if (accepted == MSG_DENIED) {
        if (zdr_u_int(zdr, &status) && status == AUTH_ERROR)
            zdr_u_int(zdr, &head->auth_error);
        return RPC_DENIED;
    }
    if (accepted != MSG_ACCEPTED || !zdr_u_int(zdr, &head->flavor) ||
        !zdr_bytes(zdr, &verifier, &length, VERIFIER_MAX) || length > VERIFIER_MAX ||
        !zdr_u_int(zdr, &status))
        return RPC_MALFORMED;
    head->verifier = (struct iovec){verifier, length};
    static const int outcomes[] = {
        [PROG_UNAVAIL] = RPC_NO_PROGRAM,
        [PROG_MISMATCH] = RPC_NO_VERSION,
        [PROC_UNAVAIL] = EOPNOTSUPP,
        [GARBAGE_ARGS] = EIO,
        [SYSTEM_ERR] = EIO,
    };
    return status < ARRAY_LENGTH(outcomes) ? outcomes[status] : RPC_MALFORMED;
}

int message_reply_header(ZDR *zdr)
{
    return message_read_reply_head(zdr, &(struct reply_head){0});
}

int message_decode_results(const struct rpc_program *program, struct rpc_call *call,
                           struct iovec results)
{
    const struct rpc_procedure *procedure = rpc_procedure_of(program, call);
    struct rpc_message_room decoded = {0};
    ZDR zdr;
    zdrmem_create(&zdr, results.iov_base, (uint32_t)results.iov_len, ZDR_DECODE);
    int outcome = RPC_MALFORMED;
    if (own_codec_of(program, call))
        outcome = program->own_codec->decode(&zdr, call);
    else if (procedure->results_codec(&zdr, &decoded))
        outcome = procedure->decode(call, &decoded);
    zdr_destroy(&zdr);
    return outcome;
}

int message_decode(const struct rpc_program *program, struct rpc_call *call, void *reply,
                   size_t size)
{
    ZDR zdr;
    zdrmem_create(&zdr, reply, (uint32_t)size, ZDR_DECODE);
    int outcome = message_reply_header(&zdr);
    size_t at = zdr_getpos(&zdr);
    return outcome ? outcome
                   : message_decode_results(program, call,
                                            (struct iovec){(char *)reply + at, size - at});
}

static int encode_nothing(const struct rpc_call *call, void *arguments)
{
    (void)call;
    (void)arguments;
    return 0;
}

int rpc_decode_nothing(struct rpc_call *call, const void *results)
{
    (void)call;
    (void)results;
    return 0;
}

const struct rpc_procedure *rpc_procedure_of(const struct rpc_program *program,
                                             const struct rpc_call *call)
{
    static const struct rpc_procedure null = {0,    encode_nothing, rpc_decode_nothing,
                                              NULL, CODEC(void),    CODEC(void)};
    if (call->procedure == RPC_NULL)
        return &null;
    bool known =
        call->procedure < program->procedure_count && program->procedures[call->procedure].start;
    return known ? &program->procedures[call->procedure] : NULL;
}
