"""contrib/layers passes a small tree that keeps the rules, and names each way of breaking them."""
import subprocess
from pathlib import Path

import pytest

LAYERS = Path(__file__).resolve().parents[2] / "contrib/layers"

TABLE = """\
| Folder | Job | May include |
|---|---|---|
| `base` | | |
| `rpc` | | base, libnfs |
| `meta` | | base |
| `cache` | | base, `meta/attr.h` |
| `fs` | | cache, rpc |
| `fuse` | | fs, libfuse |
| `daemon` | | all |
| `ctl` | | base |
"""

SOUND = {
    "base/util.h": "struct point { int x; };",
    "rpc/call.h": "#include <nfsc/libnfs.h>",
    "meta/attr.h": "/* Not another struct point { }. */ struct point;",
    "meta/node.h": '#include "attr.h"',
    "cache/cache.h": '#include "meta/attr.h"',
    "fs/fs.h": '#include "base/util.h"\n#include "meta/attr.h"\n#include "rpc/call.h"',
    "fs/a.c": "void b(void); void a(void) { b(); }",
    "fs/op/b.c": "void c(void); void b(void) { c(); }",
    "fs/c.c": "void c(void) {}",
    "fuse/reply.h": "#include <fuse_lowlevel.h>",
    "daemon/serve.h": '#include "fuse/reply.h"',
    "ctl/command.h": '#include "ctl/report/report.h"',
    "ctl/report/report.h": '#include "ctl/util/alloc.h"',
    "ctl/util/alloc.h": "",
}

BREACHES = {
    "base may not include fs/fs.h": {"base/x.h": '#include "fs/fs.h"'},
    "rpc may not include fs/fs.h": {"rpc/x.h": '#include "../fs/fs.h"'},
    "cache may not include meta/node.h": {"cache/x.h": '#include "meta/node.h"'},
    "fs may not include libnfs": {"fs/x.h": "#include <nfsc/libnfs.h>"},
    "daemon may not include libfuse": {"daemon/x.h": "#include <fuse_lowlevel.h>"},
    "src/new: has no row": {"new/x.h": ""},
    "ctl/util may not include ctl/report": {"ctl/util/x.h": '#include "ctl/report/report.h"'},
    "ctl/report may not include ctl/command.h": {"ctl/report/x.h": '#include "ctl/command.h"'},
    "src/ctl/new: has no place": {"ctl/new/x.h": ""},
    "circle of calls goes on to fs/a.c (a)": {"fs/c.c": "void a(void); void c(void) { a(); }"},
    "src/fs: has 16 sources": {f"fs/more{i}.c": "" for i in range(14)},
    "point is also defined in base/util.h": {"fs/x.c": "struct point\n{ int y; };"},
    "point is also defined in base": {"fs/x.h": "TAILQ_HEAD(point, item);"},
}


def check(top, changes, table=TABLE):
    (top / "doc").mkdir()
    (top / "doc/architecture.md").write_text(f"# Layers\n\n{table}\nMore | text\n")
    for name, text in (SOUND | changes).items():
        path = top / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
        if path.suffix == ".c":
            subprocess.run(
                ["cc", "-c", path, "-o", path.with_stem(f"lib_a-{path.stem}").with_suffix(".o")],
                check=True,
            )
    done = subprocess.run([LAYERS, top, "--top", top], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_a_sound_tree_passes(tmp_path):
    status, output = check(tmp_path, {f"fs/more{i}.c": "" for i in range(13)})
    assert status == 0, output


@pytest.mark.parametrize("message", BREACHES)
def test_a_breach_fails(tmp_path, message):
    status, output = check(tmp_path, BREACHES[message])
    assert status == 1 and message in output


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("May include", "Uses", "has no table"),
        ("cache, rpc", "cache, rcp", "'rcp', which has no row"),
        ("`base` | | |", "`base` | | fs |", "leads back to base"),
    ],
)
def test_a_bad_table_fails(tmp_path, old, new, message):
    status, output = check(tmp_path, {}, TABLE.replace(old, new))
    assert status == 1 and message in output
