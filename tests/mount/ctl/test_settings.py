"""Going back to defaults, saving settings as a profile, and dropping caches."""
import os

import pytest

from harness.ctl import Ctl
from harness.daemons import invoke, one_line

pytestmark = pytest.mark.once


@pytest.fixture
def ctl(build):
    return Ctl(build)


def tunables_of(m):
    names = list(m.settings())
    return {name: m.get(name) for name in names[: names.index("model")]}


def test_default_is_a_value_of_every_tunable(mount, ctl):
    defaults = tunables_of(mount())
    m = mount("profile=sco-1995,blksize=4k,cache_size=8M,dirty_age=1s,pagecache=off")
    assert tunables_of(m) != defaults
    ctl("set", m, *(f"{name}=default" for name in defaults))
    assert tunables_of(m) == defaults
    assert tunables_of(mount(",".join(f"{name}=default" for name in defaults))) == defaults


def test_model_off_ends_a_link_profile(mount, ctl):
    m = mount("rsize=8k,link_rtt=1ms")
    ctl("set", m, "profile=wan")
    ctl("set", m, "model=off")
    assert ctl("get", m, "model", "profile", "rsize").split() == ["off", "none", "8192"]
    ctl("set", m, "profile=none")
    assert m.settings()["model"] == "off"
    assert "link_rtt" in ctl.fails("set", m, "model=on")


def test_model_off_keeps_what_a_profile_set_for_the_client(mount):
    m = mount("profile=sco-1995")
    sizes = m.get("rsize"), m.get("wsize")
    m.set(model="off")
    assert (m.settings()["model"], m.get("profile")) == ("off", "custom")
    assert (m.get("rsize"), m.get("wsize")) == sizes
    m.set(profile="none")
    assert tunables_of(m) == tunables_of(mount())
    assert mount("profile=wan,model=off").settings()["model"] == "off"


@pytest.mark.parametrize("options", ["", "profile=wan,rsize=4321", "profile=sun-1989,soft,nolock"])
def test_what_get_prints_is_a_profile(mount, ctl, scratch, options):
    first = mount(options)
    saved = scratch / "saved.profile"
    saved.write_text(ctl("get", first))
    expected = tunables_of(first) | {"profile": "custom"}
    assert tunables_of(mount(f"profile={saved}")) == expected
    other = mount("wsize=1k,link_rtt=3ms")
    ctl("set", other, f"profile={saved}")
    assert tunables_of(other) == expected


def test_a_profile_extends_a_built_in_one(mount, scratch):
    path = scratch / "far.profile"
    path.write_text("link_rtt = 90ms\nprofile = wan\n")
    expected = tunables_of(mount("profile=wan,link_rtt=90ms")) | {"profile": "custom"}
    assert tunables_of(mount(f"profile={path}")) == expected


def test_hopeless_settings_give_a_warning_when_set(mount, ctl, build, server):
    m = mount("rsize=1M,wsize=1M")
    assert "all but stop" in ctl.finish(("set", m, "link_loss=0.5%"), 0, {})[1]
    assert ctl.finish(("set", m, "rsize=8k", "wsize=8k"), 0, {})[1] == ""
    remount = invoke(build / "nfschunkfs", server.source, m.path, "-o", "remount,wsize=1M")
    assert "all but stop" in one_line(remount, 0)


def test_after_drop_caches_a_walk_costs_what_it_does_on_a_fresh_mount(mount, ctl):
    writer = mount()
    (writer / "tree").mkdir()
    for name in "abc":
        (writer / "tree" / name).write_text(name)
    (writer / "tree/link").symlink_to("a")

    def cost_of_a_walk(m):
        m.reset_stats()
        assert [(m / "tree" / name).read_text() for name in ("a", "b", "link")] == ["a", "b", "a"]
        assert (m / "tree/c").stat().st_size == 1
        assert not (m / "tree/missing").exists()
        assert os.access(m / "tree/c", os.W_OK)
        assert len(os.listdir(m / "tree")) == 4
        stats = m.stats()
        names = ("lookup", "read", "readlink", "access", "readdirplus")
        return [stats[f"rpc.{name}.calls"] for name in names]

    # A prefetched listing would race with the last lookups, and spare up to two of them.
    m = mount("prefetch=off")
    fresh = cost_of_a_walk(m)
    assert sum(cost_of_a_walk(m)) < sum(fresh)
    ctl("set", m, "action=drop_caches")
    assert cost_of_a_walk(m) == fresh
    m.set(action="drop_caches")
    assert cost_of_a_walk(m) == fresh
