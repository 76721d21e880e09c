"""Listings on a server that refuses a cookie once the directory has changed."""
import os

import pytest

pytestmark = [pytest.mark.since_v3, pytest.mark.own_server]
NAMES = [f"file-{number}" for number in range(3000)]


@pytest.fixture
def strict(server):
    for name in NAMES:
        (server.dir / name).touch()
    server.reconfigure(UseCookieVerifier="true")


@pytest.mark.parametrize("options", ["", "nordirplus"])
@pytest.mark.parametrize("every", [1, 7])
def test_a_listing_that_unlinks_as_it_goes_sees_each_name_once(
    server, strict, relay, mount, options, every
):
    seen = []
    for entry in os.scandir(mount(options, via=relay)):
        seen.append(entry.name)
        if len(seen) % every == 0:
            os.unlink(entry.path)
    assert sorted(seen) == sorted(NAMES)
    assert any(call.status for call in relay.calls() if call.procedure.startswith("readdir"))
