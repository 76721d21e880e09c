"""What `make install` puts in place, and `make uninstall` takes away."""
import pytest
from harness.tools import run

pytestmark = [pytest.mark.once, pytest.mark.own_server]
LAYOUT = ["prefix=/usr", "mounthelperdir=/sbin"]


@pytest.fixture
def root(build, scratch):
    path = scratch / "root"
    run("make", "-C", build, "install", f"DESTDIR={path}", *LAYOUT)
    return path


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


def test_install_is_complete_and_uninstall_leaves_no_file(build, root):
    assert files_in(root) >= {
        "usr/bin/nfschunkfs",
        "usr/bin/nfschunkctl",
        "usr/share/man/man8/nfschunkfs.8",
        "usr/share/man/man8/mount.nfschunkfs.8",
        "usr/share/man/man1/nfschunkctl.1",
        "usr/share/bash-completion/completions/nfschunkfs",
        "usr/share/bash-completion/completions/nfschunkctl",
        "usr/share/doc/nfschunkfs/doc/installing.md",
    }
    for helper in "mount.nfschunkfs", "mount.fuse.nfschunkfs":
        assert str((root / "sbin" / helper).readlink()) == "/usr/bin/nfschunkfs"
    run("make", "-C", build, "uninstall", f"DESTDIR={root}", *LAYOUT)
    assert files_in(root) == set()


def complete(root, line):
    """What bash offers for the last word of the line, which it breaks at each = too."""
    script = """
        PATH=$1/usr/bin:$PATH COMP_LINE=$2 COMP_POINT=${#2} program=${2%% *}
        read -ra COMP_WORDS <<<"${2//=/ = }"
        [[ $2 == *' ' ]] && COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        . /usr/share/bash-completion/bash_completion
        . "$1/usr/share/bash-completion/completions/$program"
        "_$program" "$program"
        printf '%s\\n' "${COMPREPLY[@]}"
    """
    return run("bash", "-c", script, "bash", root, line, cwd=root).split()


def test_completion(root):
    for line, offered in {
        "nfschunkfs --v": ["--version"],
        "nfschunkfs h:/p us": ["usr"],
        "nfschunkfs -o rs": ["rsize="],
        "nfschunkfs -o ro,sof": ["ro,soft", "ro,softerr"],
        "nfschunkfs -o rsize=4k,nolo": ["4k,nolock"],
        "nfschunkfs -o ro,stable=": ["off", "data", "file"],
        "nfschunkfs -o rdepth=": ["auto"],
        "nfschunkfs -o proto=u": ["udp", "udp6"],
        "nfschunkctl sw": ["sweep"],
        "nfschunkctl get us": ["usr"],
        "nfschunkctl get /mnt wcl": ["wcluster"],
        "nfschunkctl set /mnt wcl": ["wcluster="],
        "nfschunkctl set /mnt action=": ["reset_stats", "drop_caches", "drop_data"],
        "nfschunkctl set /mnt profile=w": ["wifi", "wan"],
        "nfschunkctl tune /mnt --a": ["--apply"],
        "nfschunkctl sweep /mnt --set pagecache=o": ["on", "off"],
        "nfschunkctl sweep /mnt --workload rand": ["randread", "randwrite"],
    }.items():
        assert complete(root, line) == offered, line
