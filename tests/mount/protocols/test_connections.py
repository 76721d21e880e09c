"""nconnect, source ports, and servers that offer something other than what was asked for."""
import contextlib
import fcntl
import socket
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest

from harness.relay import Relay
from harness.tools import MIB, background, noise, run, same, wait_until

RESERVED_BELOW = 1024


@pytest.mark.once
@pytest.mark.parametrize("count", [1, 4, 16])
def test_nconnect_spreads_the_calls(mount, relay, server, count):
    m = mount(f"nconnect={count},rsize=8k,wsize=8k,rdepth=64,wdepth=64", via=relay)
    relay.set(delay="2ms")
    data = noise(8 * MIB)
    (m / "file").write_bytes(data)
    same((server.dir / "file").read_bytes(), data)
    m.drop_caches()
    same((m / "file").read_bytes(), data)
    assert m.stats()["server.connects"] == count
    for procedure in "read", "write":
        shares = Counter(call.connection for call in relay.calls(procedure))
        assert sum(shares.values()) == 1024
        assert len(shares) == count and min(shares.values()) > 1024 / count / 4


@pytest.mark.once
def test_the_loss_of_one_connection_is_no_outage(mount, relay, server):
    m = mount("nconnect=4,wsize=8k", via=relay)
    relay.set(delay="2ms")
    relay.fault("write", "cut_reply", 10, skip=100)
    data = noise(4 * MIB)
    background((m / "file").write_bytes, data).result(60)
    same((server.dir / "file").read_bytes(), data)
    wait_until(lambda: m.stats()["server.connects"] == 5)
    assert m.stats()["server.outages"] == 0 and m.log() == ""


@pytest.mark.parametrize("option", ["", "resvport", "noresvport"])
def test_the_source_port_follows_the_option(mount, relay, option):
    m = mount(option, via=relay)
    relay.command("cut")
    (m / "file").touch()
    reserved = {call.port < RESERVED_BELOW for call in relay.calls()}
    assert reserved == {option != "noresvport"}


@pytest.mark.tcp
@pytest.mark.parametrize("privileged", [True, False])
def test_a_new_connection_comes_from_the_same_port(mount, relay, privileged):
    m = mount(
        via=relay, prefix=() if privileged else ("setpriv", "--bounding-set=-net_bind_service")
    )
    for turn in range(20):
        relay.command("cut")
        (m / str(turn)).mkdir()
    calls = relay.calls()
    assert len({call.connection for call in calls}) == 21
    (port,) = {call.port for call in calls}
    assert (port < RESERVED_BELOW) == privileged


@pytest.mark.once
def test_another_port_serves_if_that_one_is_taken(mount, relay):
    m = mount(via=relay)
    port = relay.calls()[0].port
    relay.command("cut")
    with socket.socket() as squatter:

        def take_port():
            with contextlib.suppress(OSError):
                squatter.bind(("127.0.0.1", port))
                return True

        wait_until(take_port)
        (m / "d").mkdir()
    assert relay.calls("mkdir")[0].port in set(range(RESERVED_BELOW)) - {port}


@pytest.mark.before_v4
def test_unmounting_tells_the_server(build, scratch, server, mount):
    mountd = Relay(build, scratch, SimpleNamespace(port=server.mountport, mountport=0), port=3050)
    try:
        m = mount(f"mountport={mountd.port}")
        (m / "file").write_bytes(b"data")
        assert not mountd.calls("umnt")
        m.unmount()
        assert len(mountd.calls("mnt")) == len(mountd.calls("umnt")) == 1
    finally:
        mountd.close()


def refusal(build, scratch, source, options=""):
    (scratch / "point").mkdir()
    command = [build / "nfschunkfs", source, scratch / "point", "-o", options or "rw"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 32 and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.mark.v2
@pytest.mark.tcp
def test_version_2_is_named_and_never_chosen(build, scratch, server):
    assert "-o vers=2" in refusal(build, scratch, server.source)


@pytest.mark.once
@pytest.mark.own_server
@pytest.mark.v3
def test_a_server_without_version_2_gets_version_3_named(build, scratch, server):
    assert "-o vers=3" in refusal(build, scratch, server.source, "vers=2")


@pytest.fixture
def firewall():
    def add(*rules):
        hook = "type filter hook input priority 0"
        run("nft", f"table ip wall {{ chain arriving {{ {hook}; {'; '.join(rules)}; }}; }}")

    yield add
    run("nft", "delete table ip wall")


@pytest.mark.once
@pytest.mark.own_server
@pytest.mark.v3
def test_a_silent_portmapper_is_named(build, scratch, server, firewall):
    firewall("tcp dport 111 drop")
    assert "portmapper" in refusal(build, scratch, server.source, "timeo=2")


@pytest.mark.once
@pytest.mark.own_server
@pytest.mark.v3
def test_behind_a_silent_portmapper_locks_are_local(server, firewall, mount):
    firewall("tcp dport 111 drop")
    m = mount(f"port={server.port},mountport={server.mountport},timeo=2")
    with open(m / "file", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
    assert m.settings()["lock"] == "local"


@pytest.mark.udp
@pytest.mark.own_server
def test_mounting_outlasts_lost_datagrams(server, firewall, mount):
    ports = 111, server.mountport, server.port
    firewall(*(f"udp dport {port} numgen inc mod 1000 < 1 drop" for port in ports))
    assert mount().stats()["rpc.fsinfo.retrans"] >= 1


@pytest.mark.once
@pytest.mark.own_server
@pytest.mark.parametrize("ports", [[2049], [111, 2049, 2050]])
@pytest.mark.v3
def test_udp_is_named_and_never_chosen(build, scratch, server, firewall, mount, ports):
    firewall(*(f"tcp dport {port} reject with tcp reset" for port in ports))
    assert "proto=udp" in refusal(build, scratch, server.source)
    assert not list(mount("proto=udp").path.iterdir())


@pytest.mark.once
@pytest.mark.own_server
def test_a_server_with_only_version_4_is_named(build, scratch, server):
    server.flags = ["-4"]
    server.stop()
    server.unregister()
    server.start()
    assert "-o vers=4" in refusal(build, scratch, server.source, "vers=3")


@pytest.mark.once
@pytest.mark.own_server
def test_an_export_for_kerberos_is_named(build, scratch, server):
    server.reconfigure(SecType="krb5")
    assert "Kerberos" in refusal(build, scratch, server.source)
