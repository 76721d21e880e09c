"""What a walk through a tree fetches ahead, and what it must not."""
import errno
import os
import time
from collections import Counter

import pytest

from harness.tools import KIB, background, fails_with, noise, run, wait_until
from harness.users import ALICE, BOB

pytestmark = pytest.mark.since_v3

SIZE = 3000
LASTING = "actimeo=600"


def fill(top, folders=4, files=20):
    """The paths within `top`, each with its contents."""
    contents = {}
    for index in range(folders * files):
        name = f"dir{index // files}/file{index}"
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(contents.setdefault(name, noise(SIZE, index)))
    return contents


def read_tree(top):
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
    return {os.path.relpath(path, top): top.joinpath(path).read_bytes() for path in paths}


def procedures(relay):
    return Counter(call.procedure for call in relay.calls())


def listings(relay):
    return procedures(relay)["readdirplus"] + procedures(relay)["readdir"]


def quiet_stats(mnt):
    wait_until(lambda: not mnt.stats()["server.in_flight"])
    return mnt.stats()


@pytest.mark.parametrize("prefetch, reads", [("auto", 1), ("off", 0)])
def test_the_first_read_goes_with_the_open(server, relay, mount, prefetch, reads):
    (server.dir / "f").write_bytes(noise(SIZE))
    mnt = mount(f"{LASTING},prefetch={prefetch}", via=relay)
    (mnt / "f").stat()
    relay.fault("access" if server.version == 3 else "open", "hold_reply", 300)
    opening = background(open, mnt / "f", "rb")
    wait_until(relay.faulted)
    wait_until(lambda: relay.calls("read") or opening.done())
    assert (len(relay.calls("read")), opening.done()) == (reads, not reads)
    with opening.result() as file:
        assert file.read() == noise(SIZE)
    assert [(call.offset, call.count) for call in relay.calls("read")] == [(0, SIZE)]


@pytest.mark.parametrize("size", [SIZE // 2, SIZE, 2 * SIZE])
def test_an_open_drops_a_first_read_that_another_client_has_outdated(server, relay, mount, size):
    (server.dir / "f").write_bytes(noise(SIZE))
    mnt, other = mount(LASTING, via=relay), mount()
    (mnt / "f").stat()
    relay.fault("access" if server.version == 3 else "open", "hold_call", 300)
    reading = background((mnt / "f").read_bytes)
    wait_until(lambda: any(call.status == 0 for call in relay.calls("read")))
    (other / "f").write_bytes(noise(size, 1))
    assert reading.result() == noise(size, 1)


def test_a_walk_without_cto_finds_its_files_fetched(server, relay, mount):
    contents = fill(server.dir)
    mnt = mount(f"{LASTING},nocto", via=relay)
    relay.set(delay="5ms")
    assert read_tree(mnt.path) == contents
    stats = quiet_stats(mnt)
    assert stats["rpc.read.bytes"] == stats["prefetch.bytes.used"] == SIZE * len(contents)
    assert stats["prefetch.bytes.wasted"] == 0 < stats["prefetch.listings.used"]
    assert max(call.in_flight for call in relay.calls("read")) >= 4
    assert listings(relay) == 5


def test_a_few_files_cost_at_most_twice_their_bytes(server, mount):
    names = sorted(fill(server.dir, files=50))
    mnt = mount(f"{LASTING},nocto")
    run("ls", "-R", mnt)
    for count, name in enumerate(names[::23], 1):
        (mnt / name).read_bytes()
        assert quiet_stats(mnt)["rpc.read.bytes"] <= 2 * count * SIZE
    assert mnt.stats()["prefetch.files.fetched"] > count
    mnt.drop_caches()
    wait_until(lambda: mnt.stats()["prefetch.files.wasted"])
    stats = mnt.stats()
    accounted = stats["prefetch.bytes.used"] + stats["prefetch.bytes.wasted"]
    assert accounted == stats["prefetch.bytes.fetched"]


@pytest.mark.parametrize("cto", ["on", "off"])
@pytest.mark.once
def test_opens_that_never_read_soon_fetch_nothing(server, mount, cto):
    fill(server.dir, folders=1, files=50)
    mnt = mount(f"{LASTING},cto={cto}")
    paths = list((mnt / "dir0").iterdir())
    for path in paths[:40]:
        path.open("rb").close()
    fetched = quiet_stats(mnt)["prefetch.files.fetched"]
    assert 0 < fetched <= 12
    for path in paths[40:]:
        path.read_bytes()
    assert mnt.stats()["prefetch.files.fetched"] == fetched + 9


@pytest.mark.once
def test_a_create_looks_up_no_directory_on_its_way(relay, mount):
    mnt = mount(f"{LASTING},allow_other", via=relay)
    (mnt / "a/b").mkdir(parents=True)
    relay.forget()
    (mnt / "a/b/f").open("x").close()
    assert not relay.calls("lookup")


@pytest.mark.once
def test_a_walk_stays_within_the_cache(server, mount):
    contents = {f"file{index}": noise(100 * KIB, index) for index in range(60)}
    for name, data in contents.items():
        (server.dir / name).write_bytes(data)
    mnt = mount(f"{LASTING},nocto,cache_size=1M")
    for name in os.listdir(mnt):
        assert (mnt / name).read_bytes() == contents[name]
        assert mnt.stats()["cache.bytes"] <= 1024 * KIB
    assert mnt.stats()["rpc.read.bytes"] == 60 * 100 * KIB


@pytest.mark.parametrize("options", ["prefetch=off", "profile=linux-1999-v3,model=off"])
@pytest.mark.once
def test_nothing_is_guessed_when_it_is_off(server, relay, mount, options):
    contents = fill(server.dir, files=8)
    mnt = mount(f"{LASTING},nocto,{options}", via=relay)
    for name in contents:
        (mnt / name).stat()
    assert listings(relay) == 0
    assert read_tree(mnt.path) == contents
    assert not any(value for key, value in mnt.stats().items() if key.startswith("prefetch."))


@pytest.mark.tcp  # Over UDP the listing takes several pages.
def test_a_run_of_lookups_becomes_a_listing(server, relay, mount):
    names = fill(server.dir, folders=1, files=100)
    mnt = mount(LASTING, via=relay)
    relay.set(delay="5ms")
    assert all((mnt / name).stat().st_size == SIZE for name in names)
    assert listings(relay) == 1 and procedures(relay)["lookup"] < 20


@pytest.mark.tcp  # Over UDP the listing takes several pages.
def test_a_run_of_expired_attributes_becomes_a_listing(server, relay, mount):
    names = fill(server.dir, folders=1, files=100)
    mnt, other = mount("acregmin=1,acregmax=1,acdirmin=600", via=relay), mount()
    run("ls", "-R", mnt)
    last = list(names)[-1]
    (other / last).write_bytes(b"short")
    time.sleep(1.1)
    relay.set(delay="5ms")
    relay.forget()
    assert [(mnt / name).stat().st_size for name in names] == [SIZE] * 99 + [5]
    assert listings(relay) == 1 and procedures(relay)["getattr"] < 20


def test_a_listing_is_kept_until_the_directory_changes(server, relay, mount):
    fill(server.dir, folders=1, files=1000)
    mnt, other = mount(LASTING, via=relay), mount()
    time.sleep(0.1)  # A directory that has only just changed could do so again unnoticed.
    names = os.listdir(mnt / "dir0")
    relay.forget()
    assert os.listdir(mnt / "dir0") == names
    assert procedures(relay) == {"getattr": 1}
    (other / "dir0/new").touch()
    assert sorted(os.listdir(mnt / "dir0")) == sorted([*names, "new"])
    (mnt / "dir0/new").unlink()
    assert sorted(os.listdir(mnt / "dir0")) == sorted(names)


def test_a_known_directory_answers_for_the_names_that_it_lacks(server, relay, mount):
    fill(server.dir, folders=1)
    mnt = mount(LASTING, via=relay)
    os.listdir(mnt / "dir0")
    (mnt / "made").mkdir()
    (mnt / "made/first").touch()
    relay.forget()
    for folder in mnt / "dir0", mnt / "made":
        for index in range(5):
            assert not (folder / f"new{index}").exists()
            (folder / f"new{index}").write_bytes(b"")
        (folder / "folder").mkdir()
    assert not relay.calls("lookup")
    (mnt / "made/new4").rename(mnt / "made/moved4")
    assert (mnt / "made/moved4").exists() and not (mnt / "made/new4").exists()


@pytest.mark.parametrize("name", [".snapshot", ".zfs", "FILE1", "FILE~1", "fi\u0301le"])
@pytest.mark.once
def test_the_server_is_asked_for_a_name_that_it_may_not_list(server, relay, mount, name):
    fill(server.dir, folders=1)
    mnt = mount(LASTING, via=relay)
    os.listdir(mnt / "dir0")
    relay.forget()
    assert not (mnt / "dir0" / name).exists()
    assert len(relay.calls("lookup")) == 1


def test_opens_and_creates_meet_a_name_that_is_newer_than_the_listing(mount):
    mnt, other = mount(LASTING), mount()
    for name in "opened", "exclusive", "appended":
        (mnt / name).mkdir()
        os.listdir(mnt / name)
        (other / name / "f").write_bytes(b"theirs")
    (mnt / "passed").mkdir()
    os.listdir(mnt / "passed")
    (other / "passed/through").mkdir()
    (mnt / "passed/through/f").write_bytes(b"ours")
    assert (mnt / "opened/f").read_bytes() == b"theirs"
    with fails_with(errno.EEXIST):
        open(mnt / "exclusive/f", "x")
    with open(mnt / "appended/f", "ab") as file:
        file.write(b" and ours")
    assert (other / "appended/f").read_bytes() == b"theirs and ours"


def test_an_append_meets_a_new_name_where_it_could_not_create_one(mount):
    def append():
        with open(mnt / "d/log", "ab") as file:
            file.write(b"ours")

    mnt, other = mount(f"{LASTING},allow_other"), mount()
    (mnt / "d").mkdir(0o755)
    ALICE.do(os.listdir, mnt / "d")
    (other / "d/log").touch()
    (other / "d/log").chmod(0o666)
    ALICE.do(append)
    assert (other / "d/log").read_bytes() == b"ours"


def test_what_a_directory_lacks_expires_with_its_attributes(mount):
    mnt, other = mount("actimeo=1"), mount()
    (mnt / "d").mkdir()
    os.listdir(mnt / "d")
    (other / "d/f").touch()
    time.sleep(1.1)
    assert (mnt / "d/f").exists()


def test_it_goes_as_the_walker_and_serves_nobody_else(server, relay, mount):
    contents = fill(server.dir / "tree", folders=2)
    for name in contents:
        ALICE.own(server.dir / "tree" / name, 0o600)
    mnt = mount(f"{LASTING},nocto,allow_other,nodefault_permissions", via=relay)
    (mnt / "tree").stat()
    assert ALICE.do(read_tree, mnt / "tree") == contents
    assert quiet_stats(mnt)["prefetch.files.used"] == len(contents)
    assert {call.uid for call in relay.calls("read")} == {ALICE.uid}
    BOB.do(run, "ls", "-R", mnt / "tree")
    for name in contents:
        with fails_with(errno.EACCES):
            BOB.do((mnt / "tree" / name).read_bytes)


@pytest.mark.once
def test_lookups_in_one_directory_overlap_where_libfuse_allows(server, relay, mount):
    names = fill(server.dir, folders=1, files=4)
    mnt = mount("prefetch=off", via=relay)
    (mnt / "dir0").stat()
    relay.fault("lookup", "hold_reply", 200, times=len(names))
    for looking in [background((mnt / name).stat) for name in names]:
        looking.result()
    version = tuple(map(int, mnt.settings()["version.libfuse"].split(".")[:2]))
    assert (max(call.in_flight for call in relay.calls("lookup")) > 1) == (version >= (3, 17))
