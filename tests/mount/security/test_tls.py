"""xprtsec=tls and mtls, against stunnel."""
import pytest

from harness.daemons import invoke, one_line
from harness.relay import extents
from harness.tls import TlsFront
from harness.tools import KIB, MIB, background, noise, same, wait_until

pytestmark = [pytest.mark.tcp, pytest.mark.since_v3, pytest.mark.own_server, pytest.mark.clear]
BOTH_STARTS = pytest.mark.parametrize("start", ["probe", "connect"])
MARKER = b"a marker in clear text"


@pytest.fixture
def start():
    return "probe"


@pytest.fixture
def front(build, scratch, certificates, relay, start):
    front = TlsFront(build, scratch, certificates, relay, start)
    yield front
    front.close()


def write_and_read(server, mnt, data, name="f"):
    (mnt / name).write_bytes(data)
    same((server.dir / name).read_bytes(), data)
    mnt.drop_caches()
    same((mnt / name).read_bytes(), data)


def client_certificate(certificates, name="client"):
    return f"xprtsec=mtls,tls_cert={certificates}/{name}.pem,tls_key={certificates}/{name}.key"


@BOTH_STARTS
def test_sizes_stay_exact_and_nothing_shows(server, relay, front, mount, scratch, start):
    front.wire.set(capture=scratch / "outside")
    relay.set(capture=scratch / "inside")
    mnt = mount("rsize=70001,wsize=1M,dirty_age=1h,nconnect=2", via=front)
    data = (MARKER * MIB)[: 8 * MIB]
    write_and_read(server, mnt, data, MARKER.decode())
    for procedure, size in ("read", 70001), ("write", MIB):
        expected = [(at, min(size, len(data) - at)) for at in range(0, len(data), size)]
        assert extents(relay.calls(procedure)) == expected
    assert mnt.stats()["server.protection_us"] > 500
    settings = mnt.settings()
    assert (settings["xprtsec"], settings["tls_start"]) == ("tls", start)

    front.wire.command("flush")
    outside = (scratch / "outside").read_bytes()
    assert len(outside) > 2 * len(data) and MARKER not in outside
    assert MARKER in (scratch / "inside").read_bytes()
    assert (b"sunrpc" in outside) == (start == "probe")


@pytest.mark.once
def test_replies_in_many_fragments_are_read_to_their_end(server, relay, front, mount):
    mnt = mount("timeo=6000", via=front)
    relay.set(fragment=40)
    write_and_read(server, mnt, noise(300 * KIB))
    assert mnt.stats()["server.connects"] == 1


@pytest.mark.parametrize("direction", ["call", "reply"])
def test_a_flipped_bit_is_rejected(server, front, mount, direction):
    mnt = mount(via=front)
    front.wire.set(flip=f"{direction},{100 * KIB}")
    write_and_read(server, mnt, noise(MIB))
    assert mnt.stats()["server.connects"] == 2
    assert direction == "call" or "TLS record was damaged" in mnt.log()


@pytest.mark.once
@BOTH_STARTS
@pytest.mark.parametrize(
    "certificate, cause",
    [
        ("foreign", "unknown authority"),
        ("expired", "expired"),
        ("named", "another name"),
        ("client", "not meant for a server"),
    ],
)
def test_a_bad_certificate_is_named(relay, front, refusal, certificate, cause):
    front.stunnel.start(certificate)
    line = refusal(front.options)
    assert "certificate" in line and cause in line
    assert relay.calls() == []


def test_the_systems_store_is_the_default(front, refusal):
    assert "unknown authority" in refusal(f"{front.wire.options},xprtsec=tls")


def test_the_cause_is_named_whatever_version_the_server_has(build, scratch, server, front):
    front.stunnel.start("expired")
    done = invoke(build / "nfschunkfs", server.source, scratch / "disk", "-o", front.options)
    assert "certificate has expired" in one_line(done, 32)


@pytest.mark.once
def test_tls_name_replaces_the_hosts(server, front, mount, refusal):
    assert "another name" in refusal(f"{front.options},tls_name=nfs.test")
    write_and_read(server, mount(via=front, source=f"localhost:{server.dir}"), b"by name", "a")
    front.stunnel.start("named")
    write_and_read(server, mount("tls_name=nfs.test", via=front), b"by option", "b")


@pytest.mark.once
@BOTH_STARTS
def test_only_a_proxy_may_have_a_wildcard_or_tls_1_2(front, mount, refusal, start):
    for certificate, line, name, cause in [
        ("wildcard", "", "a.nfs.test", "another name"),
        ("server", "sslVersionMax = TLSv1.2", "localhost", "handshake failed"),
    ]:
        front.stunnel.start(certificate, line)
        if start == "probe":
            assert cause in refusal(f"{front.options},tls_name={name}")
        else:
            mount(f"tls_name={name}", via=front).unmount()


@pytest.mark.once
@BOTH_STARTS
def test_mtls(server, certificates, front, mount, refusal):
    front.stunnel.start("server", "verifyChain = yes", f"CAfile = {certificates}/ca.pem")
    for options in "", client_certificate(certificates, "foreign"):
        assert "wants a client certificate" in refusal(f"{front.options},{options}")
    mnt = mount(client_certificate(certificates), via=front)
    write_and_read(server, mnt, noise(100 * KIB))
    assert mnt.settings()["xprtsec"] == "mtls"


@pytest.mark.once
def test_a_hang_up_after_a_request_for_our_certificate_is_named(
    certificates, relay, front, refusal
):
    front.stunnel.start("server", "verifyChain = yes", f"CAfile = {certificates}/ca.pem")
    relay.fault("null", "cut_call", times=100)
    line = refusal(f"{front.options},{client_certificate(certificates)}")
    assert "wants a client certificate, and then hangs up" in line


@pytest.mark.once
def test_bad_files_are_named(certificates, refusal):
    assert "cannot read tls_ca=/none" in refusal("xprtsec=tls,tls_ca=/none")
    assert "holds no certificate" in refusal(f"xprtsec=tls,tls_ca={certificates}/ca.key")
    mismatch = f"{client_certificate(certificates)},tls_key={certificates}/server.key"
    assert "not a certificate and its key" in refusal(mismatch)


def test_a_server_without_tls_gets_nothing_but_the_probe(relay, refusal):
    assert "does not offer TLS" in refusal(f"{relay.options},xprtsec=tls")
    # As Linux answers: with success, and an empty verifier.
    relay.fault("null", "answer", data=bytes.fromhex("00000001" + "00" * 16), times=100)
    assert "does not offer TLS" in refusal(f"{relay.options},xprtsec=tls")
    assert relay.faulted() and {call.procedure for call in relay.calls()} == {"null"}


@pytest.mark.once
def test_the_wrong_start_is_named(server, front, refusal):
    line = refusal("xprtsec=tls,tls_start=connect,timeo=3,retrans=0")
    assert "TLS" in line and "tls_start=probe" in line
    line = refusal(f"{front.options},port={front.stunnel.port},timeo=3,retrans=0")
    assert "TLS" in line and "tls_start=connect" in line


def test_each_reconnection_is_checked(server, relay, front, mount):
    mnt = mount(via=front)
    front.stunnel.start("foreign")
    relay.forget()
    writing = background((mnt / "f").write_bytes, MARKER)
    wait_until(lambda: "unknown authority" in mnt.log())
    assert relay.calls() == [] and not writing.done()
    front.stunnel.start()
    writing.result(30)
    assert (server.dir / "f").read_bytes() == MARKER


def test_a_reconnection_never_falls_back_to_clear_text(server, relay, front, mount):
    mnt = mount(via=front)
    front.stunnel.stop()
    front.stunnel.port, tls_port = relay.port, front.stunnel.port
    front.wire.restart()  # Now a plain relay to the plain server.
    relay.forget()
    writing = background((mnt / "f").write_bytes, MARKER)
    wait_until(lambda: "does not offer TLS" in mnt.log() and len(relay.calls()) >= 3)
    assert {call.procedure for call in relay.calls()} == {"null"} and not writing.done()
    front.stunnel.port = tls_port
    front.stunnel.start()
    front.wire.restart("starttls")
    writing.result(30)
    assert (server.dir / "f").read_bytes() == MARKER
