"""Reads and writes trace files as doc/traces.md describes them, and replays them."""
import collections
import enum
import struct
import subprocess
import zlib

MAGIC = b"nfschunkfs-trace"
ROOT = 1
Op = enum.IntEnum(
    "Op",
    "END PATH FOUND PAUSE STAT ACCESS READLINK STATFS CHMOD CHOWN UTIME TRUNCATE MKNOD MKDIR "
    "SYMLINK LINK UNLINK RMDIR RENAME OPEN OPENDIR CLOSE FLUSH READ WRITE FSYNC LIST LOCK",
)
FILE, FOLDER, SYMBOLIC_LINK = range(3)
READS, WRITES, CREATES = 1, 2, 4
LAYOUT = struct.Struct("<BBHIIIIIQQ")
Record = collections.namedtuple(
    "Record", "op flags thread handle path other after pause offset length", defaults=[0] * 9
)


def encode(records, repeated=(), times=0, version=1):
    """`repeated` follows `records`, so many times."""
    once, often = (b"".join(LAYOUT.pack(*each) for each in part) for part in (records, repeated))
    data = MAGIC + struct.pack("<I", version) + once + often * times
    events = sum(each.op > Op.FOUND for each in records) + len(repeated) * times
    return data + LAYOUT.pack(*Record(Op.END, other=zlib.crc32(data), offset=events))


def decode(path):
    return [Record(*fields) for fields in LAYOUT.iter_unpack(path.read_bytes()[len(MAGIC) + 4 :])]


def events(path, *ops):
    return [each for each in decode(path) if each.op in ops or not ops and each.op > Op.PAUSE]


class Replayer:
    def __init__(self, build):
        self.program = build / "tests/support/replayer/replayer"

    def start(self, step, trace, folder):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([self.program, step, trace, folder], text=True, **pipes)

    def finish(self, step, trace, folder, status):
        process = self.start(step, trace, folder)
        output, errors = process.communicate()
        assert process.returncode == status, errors
        return output, errors

    def prepare(self, trace, folder):
        self.finish("prepare", trace, folder, 0)

    def run(self, trace, folder):
        """The seconds and the peak memory in KiB. Every event must go as recorded."""
        output, errors = self.finish("run", trace, folder, 0)
        assert not errors
        return tuple(map(float, output.split()))

    def refusal(self, trace, folder):
        return self.finish("prepare", trace, folder, 1)[1]
