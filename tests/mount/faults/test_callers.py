"""Which waiting callers count as dying, and what becomes of their requests."""
import os
import sys
import time

import pytest
from harness.tools import noise, run, wait_until

pytestmark = pytest.mark.once

THREADED = """
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
static void *idle(void *p) { pause(); return p; }
int main(int argc, char **argv) {
    pthread_t t;
    for (int i = 0; i < 8; i++) pthread_create(&t, 0, idle, 0);
    usleep(100000);
    return write(open(argv[1], O_WRONLY | O_CREAT, 0644), "hello", 5) != 5;
}"""


def compiled(scratch, text):
    (scratch / "p.c").write_text(text)
    run("cc", "-pthread", "-o", scratch / "p", scratch / "p.c")
    return scratch / "p"


def test_an_exec_that_closes_a_file_slowly_goes_through(server, relay, mount):
    mnt = mount(via=relay)
    relay.fault("write", "hold_call", 1500)
    script = f"""import os
fd = os.open('{mnt}/f', os.O_WRONLY | os.O_CREAT | os.O_CLOEXEC)
os.write(fd, b'hello')
os.execv('/bin/true', ['true'])"""
    run(sys.executable, "-c", script)
    assert (server.dir / "f").read_bytes() == b"hello"


def test_a_threaded_program_that_exits_normally_flushes(server, relay, mount, scratch):
    mnt = mount(via=relay)
    program = compiled(scratch, THREADED)
    relay.fault("write", "hold_call", 1200, times=3)
    for name in "abc":
        run(program, mnt / name)
        assert (server.dir / name).read_bytes() == b"hello"


def test_a_killed_readers_reply_may_come_after_the_file_is_forgotten(server, relay, mount, app):
    (server.dir / "f").write_bytes(noise(5000))
    mnt, other = mount("pagecache=off,lookupcache=none,prefetch=off", via=relay), mount()
    fd = app.open(mnt / "f", os.O_RDONLY)
    relay.fault("read", "hold_reply", 4000)
    app.begin(os.read, fd, 5000)
    wait_until(lambda: relay.faulted("read"))
    app.kill()
    (other / "f").unlink()
    assert not (mnt / "f").exists()
    wait_until(lambda: mnt.stats()["cache.nodes"] == 1)


LATE_CHANGES = {
    "remove": (os.unlink, ["old"], "old"),
    "rename": (os.rename, ["old", "new"], "old"),
    "link": (os.link, ["old", "new"], "new"),
    "symlink": (os.symlink, ["old", "new"], "new"),
}


@pytest.mark.parametrize("procedure", LATE_CHANGES)
def test_a_killed_callers_late_reply_outdates_no_later_change(server, relay, mount, app, procedure):
    change, names, undone = LATE_CHANGES[procedure]
    (server.dir / "old").touch()
    mnt = mount("actimeo=3600,lookupcache=none", via=relay)
    relay.fault(procedure, "hold_reply", 3000)
    app.begin(change, *(mnt / name for name in names))
    wait_until(lambda: relay.faulted(procedure))
    replied = time.monotonic() + 3.5
    app.kill()
    if undone == "old":
        (mnt / "old").touch(exist_ok=False)
    else:
        (mnt / "new").rename(mnt / "moved")
    mnt.set(lookupcache="all")
    time.sleep(max(replied - time.monotonic(), 1.1))
    assert os.path.lexists(mnt / undone) == (undone == "old")
