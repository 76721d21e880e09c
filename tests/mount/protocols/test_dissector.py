"""Wireshark's dissectors, which share no code with us, libnfs or the servers, read our traffic."""
import contextlib
import fcntl
import os
import socket
import subprocess

import pytest

from harness.locker import flock_struct
from harness.replies import V4
from harness.tools import fails_with, noise, run, same, wait_until

pytestmark = pytest.mark.own_server

PORTMAPPER, MOUNT, NFS = 100000, 100005, 100003
# All but NULL and the obsolete ROOT and WRITECACHE.
V2_PROCEDURES = set(range(18)) - {0, 3, 7}
# All but NULL, READDIR and PATHCONF.
V3_PROCEDURES = set(range(22)) - {0, 16, 20}
# By version, for READ and WRITE.
OFFSET_FIELDS = {
    2: {6: "nfs.read.offset", 8: "nfs.write.offset"},
    3: {6: "nfs.offset3", 7: "nfs.offset3"},
}
# All that the client sends in 4.1.
V4_OPERATIONS = {3, 4, 5, 6, 9, 10, 11, 12, 13, 14, 15, 18, 22, 24, 25, 26, 27, 28, 29, 32, 34, 37}
V4_OPERATIONS |= {38, 42, 43, 44, 45, 53, 55, 57, 58}
SIZE = 1234
LENGTH = 20 * SIZE + 7


class Capture:
    def __init__(self, path, ports):
        self.path = path
        self.decoding = [f"-d{kind}.port=={port},rpc" for kind in ("tcp", "udp") for port in ports]

    def fields(self, condition, *names):
        """A tuple for each value. A packet may hold several calls."""
        columns = [f"-e{name}" for name in names]
        lines = run(
            "tshark", "-nr", self.path, *self.decoding, "-Y", condition, "-Tfields", *columns
        )
        rows = [[cell.split(",") for cell in line.split("\t")] for line in lines.splitlines()]
        return [values for row in rows for values in zip(*row)]

    def numbers(self, condition, name):
        return [int(value) for value, in self.fields(f"{condition} && {name}", name)]


@contextlib.contextmanager
def captured(scratch, ports):
    capture = Capture(scratch / "capture", ports)
    with socket.socket(type=socket.SOCK_DGRAM) as marker, capture.path.open("wb") as output:
        marker.bind(("127.0.0.1", 0))

        def has_passed(mark):
            marker.sendto(mark, marker.getsockname())
            return mark in capture.path.read_bytes()

        only = " or ".join(f"port {port}" for port in [*ports, marker.getsockname()[1]])
        command = ["dumpcap", "-q", "-ilo", "-B32", "-f", only, "-w-"]
        with subprocess.Popen(command, stdout=output) as dumpcap:
            try:
                wait_until(lambda: has_passed(b"the capture has begun"))
                yield capture
                wait_until(lambda: has_passed(b"the capture is complete"))
            finally:
                dumpcap.terminate()


def use_every_procedure(mnt):
    (mnt / "dir").mkdir()
    (mnt / "dir/file").write_bytes(noise(LENGTH))
    (mnt / "dir/file").rename(mnt / "file")
    os.link(mnt / "file", mnt / "hard")
    os.mkfifo(mnt / "fifo")
    (mnt / "soft").symlink_to("odd")
    os.utime(mnt / "file", ns=(10**18, 10**18 + 123000))
    mnt.drop_caches()
    same((mnt / "file").read_bytes(), noise(LENGTH))
    assert os.readlink(mnt / "theirs") == "file"
    assert set(os.listdir(mnt)) == {"dir", "file", "hard", "fifo", "soft", "theirs"}
    with fails_with(2):
        (mnt / "missing").stat()
    os.statvfs(mnt)
    (mnt / "hard").unlink()
    (mnt / "dir").rmdir()


@pytest.mark.before_v4
def test_tshark_decodes_every_procedure_and_sees_the_exact_sizes(server, mount, scratch):
    (server.dir / "theirs").symlink_to("file")
    with captured(scratch, [111, server.port, server.mountport]) as capture:
        mnt = mount(f"rsize={SIZE},wsize={SIZE},noac,async")
        use_every_procedure(mnt)
        mnt.unmount()

    ours = "rpc || tcp.len > 0"
    faulty = f"({ours}) && (_ws.malformed || _ws.expert.severity == error || rpc.state_accept > 0)"
    assert capture.fields(faulty, "frame.number", "_ws.col.Info") == []
    calls = "rpc.msgtyp == 0"
    assert set(capture.numbers(calls, "rpc.program")) == {PORTMAPPER, MOUNT, NFS}
    procedure = f"nfs.procedure_v{server.version}"
    expected = V2_PROCEDURES if server.version == 2 else V3_PROCEDURES
    assert set(capture.numbers(calls, procedure)) >= expected

    for number, offset in OFFSET_FIELDS[server.version].items():
        offsets = capture.numbers(f"{calls} && {procedure} == {number}", offset)
        assert set(offsets) == set(range(0, LENGTH, SIZE))


@pytest.mark.v4
def test_tshark_decodes_every_operation_of_version_4(server, relay, mount, scratch):
    (server.dir / "theirs").symlink_to("file")
    server.reconfigure(grace=2)
    with captured(scratch, [relay.port]) as capture:
        mnt = mount(f"rsize={SIZE},wsize={SIZE},dirty_age=1h", via=relay)
        use_every_procedure(mnt)
        os.mknod(mnt / "device", 0o20600, os.makedev(1, 3))
        with open(mnt / "new", "x") as file:
            os.fchown(file.fileno(), 1, 2)
            fcntl.fcntl(file, fcntl.F_GETLK, flock_struct(fcntl.F_WRLCK))
            fcntl.lockf(file, fcntl.LOCK_EX)
            server.restart()
            os.statvfs(mnt)
            relay.fault("setattr", "fail", V4.OLD_STATEID)
            file.truncate(1)
        mnt.unmount()

    faulty = (
        "tcp.len > 0 && (_ws.malformed || _ws.expert.severity == error || rpc.state_accept > 0)"
    )
    assert capture.fields(faulty, "frame.number", "_ws.col.Info") == []
    calls = "rpc.msgtyp == 0"
    assert capture.fields(f"{calls} && nfs && data", "frame.number") == []  # Nothing left over.
    assert set(capture.numbers(calls, "nfs.opcode")) == V4_OPERATIONS
    for number in 25, 38:
        offsets = capture.numbers(f"{calls} && nfs.opcode == {number}", "nfs.offset4")
        assert set(offsets) == set(range(0, LENGTH, SIZE))


@pytest.mark.v42
def test_tshark_decodes_the_operations_of_version_4_2(server, mount, scratch):
    with captured(scratch, [server.port]) as capture:
        mnt = mount()
        run("fallocate", "-l", LENGTH, mnt / "f")
        run("fallocate", "--punch-hole", "-o", SIZE, "-l", SIZE, mnt / "f")
        with open(mnt / "f") as source, open(mnt / "g", "w") as copy:
            os.lseek(source.fileno(), SIZE, os.SEEK_HOLE)
            os.copy_file_range(source.fileno(), copy.fileno(), SIZE, 0)
        for function, *rest in [os.setxattr, b"odd"], [os.removexattr], [os.getxattr]:
            with contextlib.suppress(OSError):
                function(mnt / "f", "user.a", *rest)
        os.listxattr(mount() / "f")

    faulty = "tcp.len > 0 && (_ws.malformed || _ws.expert.severity == error)"
    assert capture.fields(faulty, "frame.number", "_ws.col.Info") == []
    assert capture.fields("rpc.msgtyp == 0 && nfs && data", "frame.number") == []
    assert set(capture.numbers("rpc.msgtyp == 0", "nfs.opcode")) >= {59, 60, 62, 69, 72, 73, 74, 75}
