"""Files with several names."""
import os

import pytest


@pytest.mark.parametrize("look", [os.stat, lambda path: path.read_bytes()], ids=["stat", "open"])
def test_using_a_file_that_lost_one_name_delays_no_other_removal(mnt, server, look):
    for name in "kept", "other":
        (server.dir / name).touch()
    os.link(mnt / "kept", mnt / "twin")
    (mnt / "twin").unlink()
    look(mnt / "kept")
    (mnt / "other").unlink()
    assert os.listdir(server.dir) == ["kept"]
