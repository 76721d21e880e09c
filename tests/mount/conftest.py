"""Options and fixtures of the mount tests. doc/testing.md explains them."""
import contextlib
import faulthandler
import functools
import os
import shutil
import tempfile
import threading
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.application import Application  # noqa: E402
from harness.mount import Mount  # noqa: E402
from harness.realm import Realm  # noqa: E402
from harness.relay import Relay  # noqa: E402
from harness.server import SUPPORT, Ganesha, OutsideServer, V2Server  # noqa: E402
from harness.tls import TlsFront  # noqa: E402
from harness.tools import run  # noqa: E402

KERBEROS = "krb5", "krb5i", "krb5p"


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, help="the build directory")
    parser.addoption("--vers", choices=["2", "3", "4.1", "4.2"], default="3")
    parser.addoption("--proto", choices=["tcp", "udp"], default="tcp")
    parser.addoption("--security", choices=["tls", *KERBEROS], help="protect every mount so")
    parser.addoption(
        "--outside-server",
        type=Path,
        metavar="DIRECTORY",
        help="use the server that already exports DIRECTORY on 127.0.0.1",
    )
    parser.addoption("--everything", action="store_true", help="also the tests marked once")
    parser.addoption("--rclone", action="store_true", help="also test against rclone's server")
    parser.addoption("--shard", default="1/1", metavar="K/N", help="run every Nth test")
    parser.addoption("--time-limit", type=int, default=180, help="seconds for each test")
    parser.addoption("--cuts", type=int, default=60, help="connections cut in the soak")
    parser.addoption("--kills", type=int, default=4, help="servers killed in the soak")
    parser.addoption("--seed", type=int, default=1, help="for the tests that draw at random")


def pytest_configure(config):
    if not config.option.build or not (config.option.outside_server or "SCRATCH" in os.environ):
        raise pytest.UsageError("start the mount tests with tests/mount/run")
    os.umask(0o022)


def major(option):
    return int(option.vers[0])


def is_sanitized(build):
    return b"__asan_init" in (build / "nfschunkfs").read_bytes()


def pytest_collection_modifyitems(config, items):
    option = config.option
    met = {
        "v2": option.vers == "2",
        "v3": option.vers == "3",
        "v4": major(option) == 4,
        "v42": option.vers == "4.2",
        "since_v3": major(option) >= 3,
        "before_v4": major(option) < 4,
        "tcp": option.proto == "tcp",
        "udp": option.proto == "udp",
        "own_server": not option.outside_server,
        "unsanitized": not is_sanitized(option.build),
        "kernel_client": bool(option.outside_server),
        "rclone": option.rclone,
        "once": (option.vers, option.proto) == ("3", "tcp") or option.everything,
        "readable": option.security != "krb5p",
        "clear": not option.security,
    }
    shard, shards = map(int, option.shard.split("/"))
    fitting = [item for item in items if all(met.get(m.name, True) for m in item.iter_markers())]
    chosen = fitting[shard - 1 :: shards]
    config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
    items[:] = chosen


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"A mount test may not skip: {report.longrepr}"


@pytest.fixture(scope="session")
def build(pytestconfig):
    return pytestconfig.option.build


@pytest.fixture(scope="session")
def certificates():
    path = Path(tempfile.mkdtemp(dir=os.environ["SCRATCH"]))
    run(SUPPORT / "rig/certificates", path)
    return path


@pytest.fixture
def scratch(monkeypatch):
    """A directory that every user can enter. Sanitizer reports of any process end up in it."""
    path = Path(tempfile.mkdtemp(dir=os.environ.get("SCRATCH")))
    path.chmod(0o755)
    reports = path / "sanitizers"
    reports.mkdir()
    reports.chmod(0o777)
    for name in "ASAN_OPTIONS", "UBSAN_OPTIONS":
        monkeypatch.setenv(name, f"{os.environ.get(name, '')}:log_path={reports}/report")
    yield path
    found = "".join(report.read_text() for report in reports.iterdir())
    # A mount that is still there must not be emptied.
    for line in reversed(Path("/proc/self/mounts").read_text().splitlines()):
        if line.split()[1].startswith(f"{path}/"):
            Mount.detach(line.split()[1].encode().decode("unicode_escape"))
    shutil.rmtree(path)
    if found:
        pytest.fail(found, pytrace=False)


@pytest.fixture
def flavors(pytestconfig):
    """The export's, if Kerberos is among them."""
    return pytestconfig.option.security if pytestconfig.option.security in KERBEROS else None


@pytest.fixture
def realm(scratch, monkeypatch, flavors):
    if not flavors:
        yield None
        return
    (scratch / "realm").mkdir()
    realm = Realm(scratch / "realm")
    monkeypatch.setenv("KRB5_CONFIG", str(realm.config))
    for name in "KRB5CCNAME", "KRB5_KTNAME":
        monkeypatch.delenv(name, raising=False)
    yield realm
    realm.stop()


@pytest.fixture
def server(pytestconfig, build, scratch, realm, flavors):
    option = pytestconfig.option
    if option.outside_server:
        server = OutsideServer(option.outside_server, major(option))
    elif option.vers == "2":
        server = V2Server(scratch)
    else:
        server = Ganesha(scratch, major(option), realm, flavors)
    yield server
    server.close()


@pytest.fixture
def relay(build, scratch, server, realm):
    relay = Relay(build, scratch, server)
    if realm:
        relay.set(keytab=realm.keytab)
    yield relay
    relay.close()


@pytest.fixture
def mount(request, build, scratch, server):
    """mount(OPTIONS, via=relay) makes a Mount. Each must end well once the test is over."""
    option = request.config.option
    protocol = []
    if option.vers != "3":
        protocol.append(f"vers={option.vers}")
    if option.proto != "tcp":
        protocol.append(f"proto={option.proto}")
    if option.security in KERBEROS:
        protocol.append(f"sec={option.security}")
    # Mounts go before the relay does, in whatever order the test names its fixtures.
    for name in {"relay", "front"} & set(request.fixturenames):
        request.getfixturevalue(name)
    mounts = []

    @functools.cache
    def front_of(target):
        front = TlsFront(build, scratch, request.getfixturevalue("certificates"), target)
        stack.callback(front.close)
        return front

    def make(options="", via=None, source=None, prefix=(), plain=False):
        if option.security == "tls":
            via = front_of(via or server)
        words = [*([] if plain else protocol), via.options if via else "", options]
        made = Mount(scratch / f"mnt{len(mounts)}")
        mounts.append(made)
        made.start([*prefix, build / "nfschunkfs"], source or server.source, words)
        stack.callback(made.finish)
        return made

    # Nothing else frees a test that waits for a mount.
    def give_up():
        print("The time limit has passed. Killing the daemons.")
        faulthandler.dump_traceback()
        for made in mounts:
            made.kill()

    marker = request.node.get_closest_marker("time_limit")
    limit = marker.args[0] if marker else option.time_limit
    watchdog = threading.Timer(limit * (5 if option.outside_server else 1), give_up)
    watchdog.start()
    with contextlib.ExitStack() as stack:
        stack.callback(watchdog.cancel)
        yield make


@pytest.fixture
def mnt(mount):
    return mount()


@pytest.fixture
def app(mount):
    application = Application()
    yield application
    application.kill()


@pytest.fixture(scope="session")
def sanitized(build):
    return is_sanitized(build)
