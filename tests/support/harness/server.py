"""Servers. Each has `dir`, the export as the server sees it, and `source` to mount it by."""
import fcntl
import os
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

from .tools import GIB, opened, run, wait_until

SUPPORT = Path(__file__).resolve().parents[1]
NFS, MOUNT, NLM = 100003, 100005, 100021

EXT4_IOC_SHUTDOWN = 0x8004587D
KEEP_JOURNAL_DROP_DATA = struct.pack("I", 1)


class Disk:
    """An ext4 filesystem in memory that can lose power."""

    def __init__(self, scratch):
        self.image = scratch / "disk.img"
        self.path = scratch / "disk"
        self.path.mkdir()
        self.image.touch()
        os.truncate(self.image, 4 * GIB)
        run("mkfs.ext4", "-q", "-m0", "-b4096", "-I256", "-E", "lazy_journal_init", self.image)
        self.attach(self.image)
        # File handles may hold the device's number, so the loop device must outlast a remount.
        self.device = open(run("findmnt", "-no", "SOURCE", self.path).strip(), "rb")

    def attach(self, source):
        run("mount", "-t", "ext4", "-o", "noinit_itable,noauto_da_alloc", source, self.path)

    def close(self):
        run("umount", "--lazy", self.path)
        self.device.close()

    def lose_power(self):
        """Names and attributes survive, as NFS promises. Data survives only if it was synced."""
        with opened(self.path, os.O_RDONLY) as fd:
            fcntl.ioctl(fd, EXT4_IOC_SHUTDOWN, KEEP_JOURNAL_DROP_DATA)
        run("umount", self.path)
        self.attach(self.device.name)


class OwnServer:
    def __init__(self, scratch):
        self.port = 2049
        self.disk = Disk(scratch)
        self.dir = self.disk.path / "export"
        self.dir.mkdir()
        self.source = f"127.0.0.1:{self.dir}"
        self.process = None
        self.start()

    @property
    def mountport(self):
        return self.port + 1

    def stop(self):
        """Kills the server. What it had written stays in the kernel's cache."""
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def crash(self):
        """Kills the server and destroys all data that it had not synced. Call start() next."""
        self.stop()
        self.disk.lose_power()

    def restart(self):
        self.stop()
        self.start()

    def unregister(self):
        for program, version in (NFS, 2), (NFS, 3), (NFS, 4), (MOUNT, 1), (MOUNT, 3), (NLM, 4):
            subprocess.run(["rpcinfo", "-d", str(program), str(version)], capture_output=True)

    def close(self):
        self.stop()
        self.unregister()
        self.disk.close()


class Ganesha(OwnServer):
    def __init__(self, scratch, version=3, realm=None, flavors=None):
        self.version = version
        self.security = ["-k", realm.dir, "-e", f"SecType = {flavors};"] if realm else []
        self.flags = ["-4"] if version == 4 else []
        super().__init__(scratch)

    def start(self):
        log = Path(os.environ["SCRATCH"], f"ganesha-{self.port}.log")
        log.write_text("")
        command = [
            SUPPORT / "rig/ganesha",
            "-p",
            str(self.port),
            *self.security,
            *self.flags,
            self.dir,
        ]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        wait_until(lambda: "SERVER INITIALIZED" in log.read_text() or self.process.poll())
        assert self.process.poll() is None, log.read_text()

    def reconfigure(self, locks=False, grace=0, flags=(), **export):
        """Restarts with NLM, seconds of grace, other flags, or settings of the EXPORT block."""
        self.flags = ["-g", str(grace), *flags]
        self.flags += ["-4"] if self.version == 4 else ["-l"] if locks else []
        for key, value in export.items():
            self.flags += ["-e", f"{key} = {value};"]
        self.stop()
        self.unregister()
        self.start()


class V2Server(OwnServer):
    version = 2

    def start(self):
        command = [SUPPORT / "nfs2_server/server", self.dir, str(self.port)]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        with self.process.stdout as output:
            assert output.readline() == b"ready\n"


class OutsideServer:
    """A server that someone else started. Each test gets a new directory inside its export."""

    port = 2049

    def __init__(self, export, version):
        self.version = version
        self.dir = Path(tempfile.mkdtemp(dir=export))
        self.dir.chmod(0o755)
        self.source = f"127.0.0.1:{self.dir}"
        services = [line.split() for line in run("rpcinfo", "-p", "127.0.0.1").splitlines()]
        self.mountport = next(int(s[3]) for s in services if s[:3] == [str(MOUNT), "3", "tcp"])

    def close(self):
        shutil.rmtree(self.dir)
