"""The server under test, and the links in front of it."""

import itertools
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

SOURCE = Path(__file__).resolve().parents[2]

NFS_PORT = 2049
RELAY_PORT = 12049

# Incompressible. Every file is a repetition of it.
BLOCK = os.urandom(MIB)

_serial = itertools.count()


class BenchError(Exception):
    """A measurement could not be taken, or would have been false."""


@dataclass(frozen=True)
class Link:
    rtt_ms: float = 0
    megabytes_per_second: int = 0  # 0 for no limit

    def __str__(self) -> str:
        delay = f"round trip {self.rtt_ms:g} ms" if self.rtt_ms else "loopback"
        rate = f", {self.megabytes_per_second} MB/s" if self.megabytes_per_second else ""
        return delay + rate


@dataclass(frozen=True)
class Rig:
    build: Path
    other_build: Path | None
    options: str
    rounds: int
    in_guest: bool
    export: Path
    scratch: Path
    mount_port: int
    host: str = "127.0.0.1"
    port: int = NFS_PORT
    link: Link = Link()
    other_version: str | None = None

    def scaled(self, amount: int) -> int:
        """An amount of work, cut down for an emulated CPU."""
        return amount // 8 if self.in_guest else amount

    @contextmanager
    def behind(self, link: Link) -> Iterator["Rig"]:
        if link == Link():
            yield self
        elif self.in_guest:
            with netem(link):
                yield replace(self, link=link)
        else:
            with relay(self.build, link):
                yield replace(self, link=link, port=RELAY_PORT)

    @contextmanager
    def name(self) -> Iterator[str]:
        """A name in the export that no cache has seen. What is made under it goes afterwards."""
        path = self.export / f"bench{next(_serial)}"
        try:
            yield path.name
        finally:
            discard(path)

    @contextmanager
    def file(self, length: int) -> Iterator[str]:
        with self.name() as name:
            fill(self.export / name, length)
            yield name

    @contextmanager
    def folder(self, files: int = 0, length: int = 0) -> Iterator[str]:
        with self.name() as name:
            populate(self.export / name, files, length)
            yield name


def fill(path: Path, length: int) -> None:
    with path.open("wb") as file:
        for offset in range(0, length, MIB):
            file.write(memoryview(BLOCK)[: length - offset])


def populate(folder: Path, files: int, length: int) -> None:
    folder.mkdir()
    for index in range(files):
        fill(folder / f"file{index}", length)


def discard(path: Path) -> None:
    """The server holds files open, so removal alone would not free their memory."""
    if path.is_dir():
        for entry in os.scandir(path):
            if entry.is_file():
                os.truncate(entry, 0)
        shutil.rmtree(path)
    elif path.exists():
        os.truncate(path, 0)
        path.unlink()


def require_length(path: Path, length: int) -> None:
    if path.stat().st_size != length:
        raise BenchError(f"{path} has {path.stat().st_size} bytes, not {length}")


def run(*command: str | int | Path) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, errors="replace")
    if done.returncode:
        raise BenchError(f"{' '.join(words)}: {done.stderr.strip()}")
    return done.stdout


@contextmanager
def relay(build: Path, link: Link, port: int = RELAY_PORT) -> Iterator["subprocess.Popen[bytes]"]:
    command = [f"{build}/tests/support/relay/relay", f"{port}", f"{NFS_PORT}"]
    command.append(f"delay={round(link.rtt_ms * 1000)}us")
    if link.megabytes_per_second:
        command.append(f"rate={link.megabytes_per_second * 10**6}")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            if not process.stdout or process.stdout.readline() != b"ready\n":
                raise BenchError("the relay did not start")
            yield process
        finally:
            process.terminate()


@contextmanager
def netem(link: Link) -> Iterator[None]:
    """Calls and replies both leave through lo, so each takes half of the round trip."""
    shape = ["delay", f"{link.rtt_ms / 2}ms", "limit", "100000"]
    if link.megabytes_per_second:
        shape += ["rate", f"{link.megabytes_per_second * 8}mbit"]
    run("tc", "qdisc", "add", "dev", "lo", "root", "netem", *shape)
    try:
        yield
    finally:
        run("tc", "qdisc", "del", "dev", "lo", "root")
