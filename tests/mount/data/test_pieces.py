"""One WRITE whose data lies in many buffers, as after writes that came out of order."""
import os

import pytest
from harness.tools import noise, opened, same

pytestmark = pytest.mark.since_v3


@pytest.mark.parametrize("padding", range(4))
def test_any_number_of_pieces_arrives_with_any_padding(mount, server, padding):
    """libnfs 6 has room for one I/O vector too few when it must pad four pieces or more."""
    m = mount()
    for pieces in *range(1, 12), 511, 512, 513, 1100:
        data = noise(20 * pieces - padding, seed=pieces)
        with opened(m / "file", os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as fd:
            for start in reversed(range(0, len(data), 20)):
                os.pwrite(fd, data[start : start + 20], start)
            os.fsync(fd)
        same((server.dir / "file").read_bytes(), data)
