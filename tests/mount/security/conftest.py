"""What the tests of TLS and of Kerberos share. Each starts the protection that it needs."""
import pytest

from harness.daemons import invoke, one_line


@pytest.fixture
def refusal(request, build, scratch, server):
    """The one line with which a mount fails."""
    (scratch / "point").mkdir()

    def refused(options, prefix=(), program=build / "nfschunkfs"):
        options += f",vers={request.config.option.vers}"
        done = invoke(*prefix, program, server.source, scratch / "point", "-o", options)
        return one_line(done, 32)

    return refused
