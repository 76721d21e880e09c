#include "nfs/v4/wire/compound.h"

#include <assert.h>

#include "nfs/decode.h"

enum { PROCEDURE_COMPOUND = 1 };

void compound_add_optional(struct compound *compound, const struct operation4 *operation,
                           const void *data)
{
    assert(compound->count < COMPOUND_STEPS_MAX);
    compound->steps[compound->count++] = (struct compound_step){operation, (void *)data};
}

void compound_add(struct compound *compound, const struct operation4 *operation, const void *data)
{
    compound_add_optional(compound, operation, data);
    compound->required = compound->count;
}

void put_payload(struct xdr *xdr, const struct compound *compound)
{
    put_u32(xdr, compound->nfs.rpc.length);
    xdr->payload_at = zdr_getpos(xdr->zdr);
}

static void put_steps(struct xdr *xdr, const struct compound *compound)
{
    put_string(xdr, ""); /* The tag. */
    put_u32(xdr, compound->minor_version);
    put_u32(xdr, compound->count);
    for (unsigned i = 0; i < compound->count; i++) {
        const struct compound_step *step = &compound->steps[i];
        put_u32(xdr, step->operation->number);
        if (step->operation->put)
            step->operation->put(xdr, compound, step->data);
    }
}

bool compound_encode(ZDR *zdr, const struct compound *compound, uint32_t *payload_at)
{
    struct xdr xdr = {.zdr = zdr};
    put_steps(&xdr, compound);
    *payload_at = xdr.payload_at;
    return !xdr.bad;
}

/* Returns the step's status. */
static uint32_t get_step(struct xdr *xdr, struct compound *compound)
{
    const struct compound_step *step = &compound->steps[compound->succeeded];
    const struct operation4 *operation = step->operation;
    uint32_t number = get_u32(xdr);
    uint32_t status = get_u32(xdr);
    xdr_require(xdr, number == operation->number || (number == OP4_ILLEGAL && status));
    if (xdr->bad)
        return status;
    if (!status && operation->get)
        operation->get(xdr, compound, step->data);
    else if (status == ERR4_DENIED && operation->get_denial)
        operation->get_denial(xdr, compound, step->data);
    return status;
}

/* Results beyond our steps are left unread: a slot may repeat the reply to an abandoned call. */
bool compound_decode(ZDR *zdr, struct compound *compound)
{
    struct xdr xdr = {.zdr = zdr};
    compound->succeeded = 0;
    compound->out_of_memory = false;
    compound->unmapped.count = 0;
    uint32_t overall = get_u32(&xdr);
    get_opaque(&xdr);
    uint32_t results = get_u32(&xdr);
    uint32_t status = 0;
    while (!xdr.bad && !status && compound->succeeded < compound->count) {
        if (compound->succeeded == results) {
            status = overall;
            xdr_require(&xdr, status != 0);
        } else if (!(status = get_step(&xdr, compound))) {
            compound->succeeded++;
        }
    }
    compound->status = compound->succeeded < compound->required ? status : 0;
    if (xdr.bad)
        compound->unmapped.count = 0;
    return !xdr.bad;
}

int compound_errno(const struct compound *compound)
{
    switch (compound->status) {
    case 0:
        return compound->out_of_memory ? ENOMEM : 0;
    case ERR4_GRACE:
    case ERR4_RESOURCE:
        return RPC_LATER;
    case ERR4_WRONGSEC:
        return RPC_DENIED;
    case ERR4_MINOR_VERS_MISMATCH:
        return EPROTONOSUPPORT;
    case ERR4_DENIED:
    case ERR4_DEADLOCK:
        return EAGAIN;
    case ERR4_LOCKED:
    case ERR4_SHARE_DENIED:
        return EACCES;
    case ERR4_FHEXPIRED:
        return ESTALE;
    case ERR4_MOVED:
        return EREMOTE;
    case ERR4_NOT_SAME:
    case ERR4_SYMLINK:
        return ENOTDIR;
    case ERR4_ATTRNOTSUPP:
    case ERR4_OP_ILLEGAL:
        return EOPNOTSUPP;
    case ERR4_OPENMODE:
        return EBADF;
    case ERR4_BADOWNER:
    case ERR4_BADCHAR:
    case ERR4_BADNAME:
    case ERR4_WRONG_TYPE:
        return EINVAL;
    case ERR4_FILE_OPEN:
        return EBUSY;
    case ERR4_NOXATTR:
        return ENODATA;
    case ERR4_XATTR2BIG:
        return E2BIG;
    default:
        return status_errno(compound->status);
    }
}

static bool put_call(ZDR *zdr, const struct rpc_call *rpc, uint32_t *payload_at)
{
    return compound_encode(zdr, compound_of(rpc), payload_at);
}

static int get_reply(ZDR *zdr, struct rpc_call *rpc)
{
    struct compound *compound = compound_of(rpc);
    if (!compound_decode(zdr, compound))
        return RPC_MALFORMED;
    return compound->judge ? compound->judge(compound) : compound_errno(compound);
}

static const struct rpc_own_codec codec = {PROCEDURE_COMPOUND, put_call, get_reply};

const struct rpc_program nfs4_program = {.number = NFS_PROGRAM, .version = 4, .own_codec = &codec};
