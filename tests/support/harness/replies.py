"""NFSv3 replies for the relay to give in the server's place: all that follows the XID."""
import struct

NOENT, IO, ACCES, FBIG, NOSPC, ROFS, DQUOT, STALE, JUKEBOX = 2, 5, 13, 27, 28, 30, 69, 70, 10008
NO_ATTRIBUTES = bytes(4)
NO_CHANGE_DATA = bytes(8)
# Where the NFS status stands in a reply, for the action `patch`.
STATUS_AT = 24


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


def hyper(value):
    return struct.pack(">Q", value)


def opaque(data):
    return words(len(data)) + data + bytes(-len(data) % 4)


def accepted(results, accept_status=0):
    return words(1, 0, 0, 0, accept_status) + results


def denied(auth_status):
    return words(1, 1, 1, auth_status)


def success(*parts):
    return accepted(words(0) + b"".join(parts))


class Failure(bytes):
    """Over NFSv4 the relay goes by the status, and makes the reply itself."""

    status: int


def failure(status):
    """Fits every procedure, and NFSv2: the zeros say that no attributes follow."""
    reply = Failure(accepted(words(status) + bytes(16)))
    reply.status = status
    return reply


def attributes(kind=1, size=0, fileid=99):
    return words(kind, 0o644, 1, 0, 0) + hyper(size) + bytes(24) + hyper(fileid) + bytes(24)


def read(data, count=None, eof=False):
    return success(NO_ATTRIBUTES, words(len(data) if count is None else count, eof), opaque(data))


def write(count, committed=2):
    return success(NO_CHANGE_DATA, words(count, committed), bytes(8))


def lookup(handle, found=attributes()):
    return success(opaque(handle), words(1), found, NO_ATTRIBUTES)


def listing(entries, eof, plus):
    """A reply to READDIR or READDIRPLUS, from pairs of a name and a cookie."""
    rest = bytes(8) if plus else b""
    body = [words(1) + hyper(100 + n) + opaque(name) + hyper(n) + rest for name, n in entries]
    return success(NO_ATTRIBUTES, bytes(8), *body, words(0, eof))


class V4:
    """NFSv4's own statuses, and the places in a reply to a COMPOUND that starts with SEQUENCE."""

    NOTSUPP, DELAY, EXPIRED, GRACE, MOVED, STALE_CLIENTID = 10004, 10008, 10011, 10013, 10019, 10022
    STALE_STATEID, OLD_STATEID, BAD_STATEID, NO_GRACE = 10023, 10024, 10025, 10033
    BADOWNER, ADMIN_REVOKED, BADSESSION, BADSLOT = 10039, 10047, 10052, 10053
    SERVERFAULT, SEQ_MISORDERED, DEADSESSION = 10006, 10063, 10078
    TARGET_SLOT_AT, FLAGS_AT, SECOND_STEP_AT = 72, 76, 80

    @staticmethod
    def refused_sequence(status):
        return accepted(words(status, 0, 1, 53, status))
