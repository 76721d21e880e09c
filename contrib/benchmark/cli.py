"""The command line: picks cases, and enters the namespaces or the guest where the server runs."""

import argparse
import json
import os
import platform
import shutil
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from . import automatic, protected, requests, scaling, streams, trees
from .results import Table
from .rig import GIB, SOURCE, BenchError, Link, Rig, run
from .warm_memory import warm_memory

PROGRAMS = ["nfschunkfs", "tests/support/relay/relay"]
PROGRAMS += [f"contrib/benchmark/{name}" for name in ("ceiling", "cipher", "minimal", "nullfs")]
INSIDE = "NFSCHUNKFS_BENCH_INSIDE"
GANESHA_MOUNT_PORT = 2050
KERNEL_MOUNT_PORT = 20048

LOOPBACK, LAN, WAN = Link(), Link(2), Link(20)
GIGABIT = Link(2, 118)
PROTECTED = [LOOPBACK, GIGABIT]


@dataclass
class Case:
    summary: str
    measure: Callable[[Rig], Table]
    links: list[Link]  # Empty if it makes its own. Such a case takes minutes for each round.


CASES = {
    "write": Case("sequential write, COMMIT included", streams.write, [LOOPBACK, LAN, WAN]),
    "read": Case("sequential read, 1M at a time", streams.read, [LOOPBACK, LAN, WAN]),
    "cat": Case("sequential read, 128k at a time", streams.cat, [LOOPBACK, LAN, WAN]),
    "write-4k": Case("sequential write at wsize=4096", streams.write_4k, [LOOPBACK, LAN, WAN]),
    "read-4k": Case("sequential read at rsize=4096", streams.read_4k, [LOOPBACK, LAN, WAN]),
    "small-writes": Case("an application that writes 512 bytes", streams.small_writes, [LOOPBACK]),
    "random": Case("random reads of 4k", requests.random_reads, [LOOPBACK, WAN]),
    "create": Case("creating small files", requests.create, [LOOPBACK]),
    "browse": Case("a cold ls -l, then cat of each file", requests.browse, [LOOPBACK]),
    "latency": Case("stat and 4k reads during a bulk write", requests.latency, [LAN, GIGABIT]),
    "trees": Case("tar, cp, grep, stat and rm on a tree of small files", trees.tools, [WAN]),
    "tree-copies": Case("rsync -a and git clone likewise", trees.copies, [WAN]),
    "tree-apps": Case("du, make and SQLite likewise", trees.applications, [WAN]),
    "tls-write": Case("a write under TLS", partial(protected.tls, reading=False), PROTECTED),
    "tls-read": Case("a read under TLS", partial(protected.tls, reading=True), PROTECTED),
    "krb5p-write": Case(
        "a write under krb5p", partial(protected.kerberos, reading=False), PROTECTED
    ),
    "krb5p-read": Case("a read under krb5p", partial(protected.kerberos, reading=True), PROTECTED),
    "scale-size": Case("ten times the file size", scaling.file_size, [LOOPBACK]),
    "scale-files": Case("ten times the files in a folder", scaling.file_count, [LOOPBACK]),
    "scale-streams": Case("ten times the streams", scaling.stream_count, [LOOPBACK]),
    "nodes": Case("memory with a million files cached", scaling.node_memory, [LOOPBACK]),
    "auto-slow": Case("auto against the best size, on slow clean links", automatic.slow, []),
    "auto-fast": Case("the same on fast ones", automatic.fast, []),
    "auto-costs": Case("the same with a cost for large, all or stable RPCs", automatic.costs, []),
    "auto-loss": Case("the same over UDP that loses packets", automatic.loss, []),
    "auto-profiles": Case("the same on the historical profiles", automatic.profiles, []),
    "auto-drawn": Case("the same on links drawn at random", automatic.drawn, []),
    "auto-drawn-loss": Case("the same at drawn losses and rates", automatic.drawn_loss, []),
    "auto-drawn-model": Case("the same modelled, with delay and toll", automatic.drawn_model, []),
    "auto-change": Case("the same after a link has changed", automatic.changes, []),
    "auto-change-loss": Case("the same after its loss has changed", automatic.loss_changes, []),
    "auto-wait": Case("how long a small call waits behind a stream", automatic.waits, []),
}


def is_usual(name: str) -> bool:
    return bool(CASES[name].links) and CASES[name].links is not PROTECTED


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Measures nfschunkfs against a private server. Needs root, unless --kernel.\n"
        "Figures are medians of interleaved rounds, with the lowest and the highest.",
        epilog="cases:\n" + "\n".join(f"  {name:18}{case.summary}" for name, case in CASES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="default: all but auto-*, tls-* and krb5p-*")
    add("--build", type=Path, default=Path(), metavar="DIR", help="where make ran (default: here)")
    add("--against", type=Path, metavar="DIR", help="measure the daemon of this build as well")
    add("--kernel", action="store_true", help="in QEMU, with the kernel's server and client")
    add("--rtt", type=float, action="append", metavar="MS", help="use this round trip; repeatable")
    add("--rate", type=int, default=0, metavar="MB/S", help="with --rtt, limit the link's rate")
    add("--rounds", type=int, default=5, metavar="N", help="default: 5")
    add("-o", dest="options", default="", help="more mount options for nfschunkfs")
    add("--vers", choices=["4.1", "4.2"], help="measure nfschunkfs over this version as well")
    add("--json", type=Path, metavar="FILE", help="save every sample")
    arguments = parser.parse_args()
    for name in arguments.cases:
        if name not in CASES:
            parser.error(f"there is no case '{name}': choose from {', '.join(CASES)}")
        if not CASES[name].links and (arguments.rtt or arguments.kernel or arguments.against):
            parser.error(f"{name} makes its own links, and takes no --rtt, --kernel or --against")
        if CASES[name].links is PROTECTED and (arguments.kernel or arguments.against):
            parser.error(f"{name} takes no --kernel or --against")
    if arguments.rounds < 1 or min(arguments.rate, *(arguments.rtt or [0])) < 0:
        parser.error("--rounds must be at least 1, and --rtt and --rate at least 0")
    if arguments.rate and not arguments.rtt:
        parser.error("--rate needs --rtt")
    return arguments


def require_programs(arguments: argparse.Namespace) -> None:
    programs = [arguments.build / program for program in PROGRAMS]
    if arguments.against:
        programs.append(arguments.against / "nfschunkfs")
    for program in programs:
        if not program.is_file():
            raise BenchError(f"{program} is missing: run make, and name its folder with --build")
    if not shutil.which("nfs-cp"):
        raise BenchError("nfs-cp is missing: install libnfs-utils")
    if not arguments.kernel and os.geteuid():
        raise BenchError("the server's namespaces need root: run this with sudo")


def start_again_inside(arguments: argparse.Namespace) -> NoReturn:
    if arguments.kernel:
        command = [f"{SOURCE}/contrib/guest", "--timeout", "0"]
        command += ["--share", str(arguments.build)]
        if arguments.against:
            command += ["--share", str(arguments.against)]
        if arguments.json:
            command += ["--write", str(arguments.json.resolve().parent)]
    else:
        command = [f"{SOURCE}/tests/support/rig/with-server", "-t", "0"]
        command += ["-b", "-n", "Slot_Table_Size = 1024;"] if arguments.vers else []
        command += ["-k"] if any("krb5" in name for name in arguments.cases) else []
    os.environ[INSIDE] = "1"
    os.execv(command[0], [*command, f"{SOURCE}/contrib/bench", *sys.argv[1:]])


def make_rig(arguments: argparse.Namespace) -> Rig:
    if arguments.kernel:
        scratch, export, port = Path("/tmp"), Path("/dev/shm"), KERNEL_MOUNT_PORT
        run("knfsd", "start", export)
    else:
        scratch, export = Path(os.environ["SCRATCH"]), Path(os.environ["EXPORT"])
        port = GANESHA_MOUNT_PORT
    return Rig(
        build=arguments.build.resolve(),
        other_build=arguments.against and arguments.against.resolve(),
        options=arguments.options,
        rounds=arguments.rounds,
        in_guest=arguments.kernel,
        export=export,
        scratch=scratch,
        mount_port=port,
        other_version=arguments.vers,
    )


def describe(rig: Rig) -> str:
    processor = Path("/proc/cpuinfo").read_text().split("model name")[-1].split("\n")[0]
    server = "the kernel's server" if rig.in_guest else "nfs-ganesha"
    version = "; ".join(run(rig.build / "nfschunkfs", "--version").splitlines())
    cores = f"{len(os.sched_getaffinity(0))} cores of {processor.partition(': ')[2]}"
    return f"{version}\n{server}, Linux {platform.release()}, {cores}, {rig.rounds} rounds"


def measure(rig: Rig, arguments: argparse.Namespace) -> None:
    setting = describe(rig)
    print(setting)
    results = []
    for name in arguments.cases or [name for name in CASES if is_usual(name)]:
        case = CASES[name]
        asked = [Link(rtt, arguments.rate) for rtt in arguments.rtt or []]
        for link in asked or case.links or [LOOPBACK]:
            print(f"\n{name}: {case.summary}" + (f"; {link}" if case.links else ""), flush=True)
            with rig.behind(link) as linked:
                table = case.measure(linked)
            print(table, flush=True)
            results.append({"case": name, "link": asdict(link), **asdict(table)})
            if arguments.json:
                saved = {"version": 1, "setting": setting, "results": results}
                arguments.json.write_text(json.dumps(saved, indent=1) + "\n")


def main() -> int:
    arguments = parse_arguments()
    try:
        if INSIDE not in os.environ:
            require_programs(arguments)
            start_again_inside(arguments)
        rig = make_rig(arguments)
        with warm_memory(rig.scaled(7 * GIB)):
            measure(rig, arguments)
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
