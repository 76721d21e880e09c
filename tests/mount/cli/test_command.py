"""The nfschunkfs command: going to the background, errors, retries and signals."""
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness.daemons import daemons_of, end_of, invoke, one_line
from harness.mount import CONTROL, is_mounted
from harness.tools import noise, opened, run, same, wait_until

pytestmark = pytest.mark.once
TOP = Path(__file__).resolve().parents[3]
CLOSED_PORTS = "port=9,mountport=9"


@pytest.fixture
def point(scratch):
    path = scratch / "point"
    path.mkdir()
    return path


def unmount(point):
    with end_of(point):
        run("fusermount3", "-u", point)


def test_success_means_a_usable_mount_and_a_detached_daemon(build, server, point):
    (server.dir / "file").write_text("hello")
    reader, writer = os.pipe()
    done = invoke(
        build / "nfschunkfs", server.source, point.name, cwd=point.parent, pass_fds=[writer]
    )
    os.close(writer)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (point / "file").read_text() == "hello"
    os.set_blocking(reader, False)
    assert os.read(reader, 1) == b"", "no one holds the pipe any more"
    os.close(reader)
    (pid,) = daemons_of(point.name)
    assert os.getsid(pid) == pid
    assert os.readlink(f"/proc/{pid}/cwd") == "/"
    with end_of(point.name):
        run("fusermount3", "-u", point)


def test_it_mounts_with_the_standard_descriptors_closed(build, server, point):
    run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", build / "nfschunkfs", server.source, point)
    (point / "file").write_text("hello")
    assert (server.dir / "file").read_text() == "hello"
    unmount(point)


@pytest.mark.own_server
@pytest.mark.parametrize(
    "form",
    ["localhost:{}", "[::1]:{}", "nfs://127.0.0.1{}", "nfs://127.0.0.1:2049{}", "nfs://[::1]{}/"],
)
def test_each_form_of_source_mounts_and_shows_as_typed(mount, server, form):
    (server.dir / "file").write_text("hello")
    source = form.format(server.dir)
    m = mount(source=source)
    assert (m / "file").read_text() == "hello"
    assert f"\n{source} {m} fuse.nfschunkfs " in Path("/proc/self/mounts").read_text()


def test_a_source_may_hold_spaces_and_commas(mount, server):
    (server.dir / "a b,c\\d").mkdir()
    m = mount(source=f"{server.source}/a b,c\\d")
    (m / "file").write_text("hello")
    assert (server.dir / "a b,c\\d/file").read_text() == "hello"
    assert run("findmnt", "-n", "-o", "SOURCE", m) == f"{server.source}/a b,c\\d\n"


@pytest.mark.parametrize(
    "source, options, status, words",
    [
        ("{}", "rszie=4k", 1, "did you mean 'rsize'"),
        ("{}", "wsize=100", 1, "from 512 to 1M"),
        ("{}", "vers=4.0", 1, "NFSv4.0 is not supported"),
        ("{}", "profile=/nowhere", 1, "/nowhere: No such file"),
        ("{}", "a\nb\x1b", 1, r"a\x0ab\x1b"),
        ("/export", "", 1, "host:/path"),
        ("{}/missing", "retry=5", 32, "missing"),
        ("127.0.0.1:/unexported", "retry=5", 32, "/unexported"),
        ("{}", CLOSED_PORTS, 32, "refused"),
    ],
)
def test_a_failure_gives_one_line_and_leaves_nothing(
    build, server, point, source, options, status, words
):
    done = invoke(build / "nfschunkfs", source.format(server.source), point, "-o", options)
    assert words in one_line(done, status)
    assert not is_mounted(point) and not daemons_of(point)


@pytest.mark.own_server
def test_an_unknown_host_is_named(build, point):
    assert "no.invalid" in one_line(invoke(build / "nfschunkfs", "no.invalid:/u1", point), 32)


def test_a_bad_mount_point_is_named(build, server, point):
    (point / "file").touch()
    for name, words in ("missing", "create the directory"), ("file", "directory"):
        line = one_line(invoke(build / "nfschunkfs", server.source, point / name), 32)
        assert f"{point}/{name}" in line and words in line


def test_a_missing_device_is_named(build, server, point):
    script = 'mount -t tmpfs none /dev && mknod /dev/null c 1 3 && exec "$@"'
    without = ["unshare", "--mount", "sh", "-c", script, "sh"]
    line = one_line(invoke(*without, build / "nfschunkfs", server.source, point), 32)
    assert "/dev/fuse" in line and "modprobe" in line
    assert not daemons_of(point)


def test_mounting_twice_or_on_a_dead_mount_says_what_to_do(build, server, mnt):
    assert "already mounted" in one_line(invoke(build / "nfschunkfs", server.source, mnt), 32)
    mnt.kill()
    mnt.wait(None)
    assert "fusermount3 -u" in one_line(invoke(build / "nfschunkfs", server.source, mnt), 32)


def start_trying(build, server, point):
    server.stop()
    command = [build / "nfschunkfs", server.source, point, "-o", "retry=1"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert "still trying" in process.stderr.readline()
    return process


@pytest.mark.own_server
def test_retry_waits_for_the_server(build, server, point):
    with start_trying(build, server, point) as process:
        server.start()
        assert process.wait(60) == 0
    assert is_mounted(point)
    unmount(point)


@pytest.mark.own_server
def test_killing_the_command_ends_its_attempts(build, server, point):
    with start_trying(build, server, point) as process, end_of(point):
        process.kill()
    assert not is_mounted(point)


@pytest.mark.own_server
def test_bg_returns_and_mounts_once_server_and_directory_exist(build, server, point):
    server.stop()
    done = invoke(build / "nfschunkfs", server.source, point / "later", "-o", "bg")
    assert "in the background" in one_line(done, 0)
    server.start()
    (point / "later").mkdir()
    wait_until(lambda: is_mounted(point / "later"))
    (point / "later/file").write_text("hello")
    assert (server.dir / "file").read_text() == "hello"
    unmount(point / "later")


@pytest.mark.own_server
def test_the_background_daemon_logs_to_syslog(build, server, scratch, point):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(scratch / "log"))
        log.settimeout(30)
        script = f"""mount -t tmpfs none /dev && mknod /dev/null c 1 3 &&
            ln -s {scratch}/log /dev/log && exec "$@" """
        command = [build / "nfschunkfs", server.source, point / "later", "-o", "bg"]
        one_line(invoke("unshare", "--mount", "sh", "-c", script, "sh", *command), 0)
        with end_of(point / "later"):
            (point / "later").mkdir()
        assert log.recv(4096).endswith(f"{server.source} on {point}/later".encode())
        assert re.search(rb"^<27>.* nfschunkfs\[\d+\]: .*/dev/fuse", log.recv(4096))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_delivered_twice_at_once_still_drains(mount, relay, server, number):
    m = mount("dirty_age=1h", via=relay)
    data = noise(5000)
    fd = os.open(m / "file", os.O_WRONLY | os.O_CREAT)
    os.write(fd, data)
    relay.set(delay="500ms")
    # Stopped, the daemon finds both signals waiting, however slow this process is.
    for each in signal.SIGSTOP, number, signal.SIGHUP if number != signal.SIGHUP else signal.SIGINT:
        m.process.send_signal(each)
    m.process.send_signal(signal.SIGCONT)
    m.wait(0)
    os.closerange(fd, fd + 1)
    assert not is_mounted(m.path)
    same((server.dir / "file").read_bytes(), data)


def test_nohup_is_respected(mount, server):
    m = mount(prefix=["nohup"])
    m.process.send_signal(signal.SIGHUP)
    with opened(m / "file", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"hello")
    assert is_mounted(m.path)


@pytest.mark.v3
def test_settings_show_the_mount_options_and_the_version(build, mount, server):
    settings = mount("soft,timeo=70,actimeo=9,nocto,profile=wan,link_rtt=1ms").settings()
    wanted = dict(source=server.source, vers="3", proto="tcp", recovery="soft", timeo="70")
    wanted.update(acdirmin="9", cto="off", profile="wan", link_rtt="1ms", model="on")
    assert {name: settings[name] for name in wanted} == wanted
    assert run(build / "nfschunkfs", "--version").startswith(f"nfschunkfs {settings['version']}\n")


def test_the_manual_describes_everything_in_the_help(build):
    usage = run(build / "nfschunkfs", "--help").partition("\nTunables")[2]
    terms = re.findall(r"^  (\w[^\s,]*(?:, \w+)*)", usage, re.M)
    names = {name.partition("=")[0] for term in terms for name in term.split(", ")}
    assert {"rsize", "link_rtt", "softerr", "nocto", "debug"} <= names
    manual = (TOP / "doc/nfschunkfs.8").read_text()
    headings = "".join(re.findall(r"^\.TP\n((?:.*\\c\n)*.*\n)", manual, re.M))
    assert names - set(re.findall(r"\w+", headings)) == set()
    assert CONTROL in manual
