#include "rpc/message.h"

enum { VERIFIER_MAX = 400 };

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
                       uint32_t procedure)
{
    const struct rpc_program *program = endpoint->program;
    return PUT(zdr, call->xid, CALL, RPC_MSG_VERSION, program->number, program->version,
               procedure) &&
           put_credentials(zdr, endpoint->host->client_name, message_cred(endpoint, call));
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
        bool fits = put_header(&zdr, endpoint, call, own->number) &&
                    own->encode(&zdr, call, &head->payload_at);
        head->length = zdr_getpos(&zdr);
        return fits ? 0 : EINVAL;
    }

    const struct rpc_procedure *procedure = rpc_procedure_of(endpoint->program, call);
    struct rpc_message_room arguments = {0};
    int error = procedure ? procedure->encode(call, &arguments) : EOPNOTSUPP;
    if (error)
        return error;
    if (!put_header(&zdr, endpoint, call, procedure->number) ||
        !procedure->arguments_codec(&zdr, &arguments))
        return EINVAL;
    head->payload_at = head->length = zdr_getpos(&zdr);
    /* It comes last, and was encoded as empty. */
    if (call->payload)
        head->words[head->length / sizeof(uint32_t) - 1] = htonl(call->length);
    return 0;
}

int message_reply_header(ZDR *zdr)
{
    uint32_t xid, direction, accepted, flavor, length, status;
    char *verifier = NULL;
    if (!zdr_u_int(zdr, &xid) || !zdr_u_int(zdr, &direction) || direction != REPLY ||
        !zdr_u_int(zdr, &accepted))
        return RPC_MALFORMED;
    if (accepted == MSG_DENIED)
        return RPC_DENIED;
    if (accepted != MSG_ACCEPTED || !zdr_u_int(zdr, &flavor) ||
        !zdr_bytes(zdr, &verifier, &length, VERIFIER_MAX) || length > VERIFIER_MAX ||
        !zdr_u_int(zdr, &status))
        return RPC_MALFORMED;
    static const int outcomes[] = {
        [PROG_UNAVAIL] = RPC_NO_PROGRAM,
        [PROG_MISMATCH] = RPC_NO_VERSION,
        [PROC_UNAVAIL] = EOPNOTSUPP,
        [GARBAGE_ARGS] = EIO,
        [SYSTEM_ERR] = EIO,
    };
    return status < ARRAY_LENGTH(outcomes) ? outcomes[status] : RPC_MALFORMED;
}

int message_decode(const struct rpc_program *program, struct rpc_call *call, void *reply,
                   size_t size)
{
    const struct rpc_procedure *procedure = rpc_procedure_of(program, call);
    struct rpc_message_room results = {0};
    ZDR zdr;
    zdrmem_create(&zdr, reply, (uint32_t)size, ZDR_DECODE);
    int outcome = message_reply_header(&zdr);
    if (!outcome && own_codec_of(program, call))
        outcome = program->own_codec->decode(&zdr, call);
    else if (!outcome)
        outcome = procedure->results_codec(&zdr, &results) ? procedure->decode(call, &results)
                                                           : RPC_MALFORMED;
    zdr_destroy(&zdr);
    return outcome;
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
