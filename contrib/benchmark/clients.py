"""The filesystems that are compared. Each measurement gets a new mount, so its caches are cold."""

import ctypes
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .rig import KIB, BenchError, Rig, run

OURS = "nfschunkfs"
KERNEL = "kernel"
OUR_READ_AHEAD_KB = 512
TUNED_READ_AHEAD_KB = 16384
MOUNT_PATIENCE = 30


def cpu_seconds_of(pid: int) -> float:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise BenchError(f"process {pid} has gone")
    return time.clock_gettime(clock.value)


@dataclass
class Traffic:
    calls: int
    bytes_read: int


@dataclass
class FuseMount:
    path: Path
    pid: int

    def stats(self) -> dict[str, int]:
        lines = os.getxattr(self.path, "user.nfschunkfs.stats").decode().splitlines()
        return {key: int(value) for key, value in map(str.split, lines)}

    def traffic(self) -> Traffic:
        stats = self.stats()
        calls = sum(count for key, count in stats.items() if re.fullmatch(r"rpc\.\w+\.calls", key))
        return Traffic(calls, stats["rpc.read.bytes"])

    def memory(self, field: str) -> int:
        """Bytes under a heading of /proc/PID/status, such as VmHWM."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * KIB


@dataclass
class KernelMount:
    path: Path

    def traffic(self) -> Traffic:
        text = Path("/proc/self/mountstats").read_text().split(f" mounted on {self.path} ")[1]
        head, procedures = text.split("\ndevice ")[0].split("per-op statistics")
        calls = sum(int(count) for count in re.findall(r": (\d+)", procedures))
        return Traffic(calls, int(head.split("bytes:")[1].split()[4]))


Mount = FuseMount | KernelMount
Client = Callable[[], AbstractContextManager[Mount]]


def mount_point(rig: Rig) -> Path:
    path = rig.scratch / "mnt"
    path.mkdir(exist_ok=True)
    return path


@contextmanager
def fuse_mount(command: list[str], path: Path) -> Iterator[FuseMount]:
    with subprocess.Popen([*command, path]) as daemon:
        try:
            deadline = time.monotonic() + MOUNT_PATIENCE
            while not path.is_mount():
                if daemon.poll() is not None or time.monotonic() > deadline:
                    raise BenchError(f"{command[0]} did not mount")
                time.sleep(0.005)
            yield FuseMount(path, daemon.pid)
            run("umount", path)
        except BaseException:
            daemon.kill()
            raise
    if daemon.returncode:
        raise BenchError(f"{command[0]} ended with status {daemon.returncode}")


def nfschunkfs(rig: Rig, build: Path, options: str = "") -> AbstractContextManager[FuseMount]:
    words = [f"port={rig.port},mountport={rig.mount_port},nolock", options, rig.options]
    command = [f"{build}/nfschunkfs", "-f", "-o", ",".join(filter(None, words))]
    return fuse_mount([*command, f"{rig.host}:{rig.export}"], mount_point(rig))


def nullfs(rig: Rig) -> AbstractContextManager[FuseMount]:
    return fuse_mount([f"{rig.build}/contrib/benchmark/nullfs"], mount_point(rig))


def set_read_ahead(path: Path, kilobytes: int) -> None:
    device = path.stat().st_dev
    queue = Path(f"/sys/class/bdi/{os.major(device)}:{os.minor(device)}")
    (queue / "read_ahead_kb").write_text(str(kilobytes))


@contextmanager
def minimal(rig: Rig, stream: list[str], cached: bool) -> Iterator[FuseMount]:
    """`stream` is what the ceiling takes as its arguments."""
    command = [f"{rig.build}/contrib/benchmark/minimal", *stream, "cached" if cached else "direct"]
    with fuse_mount(command, mount_point(rig)) as mount:
        set_read_ahead(mount.path, OUR_READ_AHEAD_KB)
        yield mount


@contextmanager
def kernel(rig: Rig, options: str = "", read_ahead_kb: int = 0) -> Iterator[KernelMount]:
    path = mount_point(rig)
    words = ",".join(filter(None, ["vers=3,nolock", options]))
    run("mount", "-t", "nfs", "-o", words, f"127.0.0.1:{rig.export}", path)
    if read_ahead_kb:
        set_read_ahead(path, read_ahead_kb)
    try:
        yield KernelMount(path)
    finally:
        run("umount", "--lazy", path)


def our_clients(rig: Rig, options: str = "", name: str = OURS) -> dict[str, Client]:
    clients: dict[str, Client] = {name: partial(nfschunkfs, rig, rig.build, options)}
    if rig.other_build:
        clients[f"{name}, other build"] = partial(nfschunkfs, rig, rig.other_build, options)
    if rig.other_version:
        words = ",".join(filter(None, [options, f"vers={rig.other_version}"]))
        clients[f"{name} vers={rig.other_version}"] = partial(nfschunkfs, rig, rig.build, words)
    return clients


def nfs_clients(rig: Rig, options: str = "") -> dict[str, Client]:
    """Ours, and in the guest the kernel's. `options` must mean the same to both."""
    clients = our_clients(rig, options)
    if rig.in_guest:
        clients[KERNEL] = partial(kernel, rig, options)
    return clients
