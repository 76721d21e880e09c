"""Drives tests/support/lock_server."""
import json
import subprocess

from .server import NLM, SUPPORT


class LockServer:
    def __init__(self, port=2051):
        self.process = subprocess.Popen(
            [SUPPORT / "lock_server/server", str(port)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __call__(self, command, *arguments):
        """Runs a method of the server's Commands."""
        print(json.dumps([command, *arguments]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.kill()
        self.process.communicate()
        for version in "134":
            subprocess.run(["rpcinfo", "-d", str(NLM), version], capture_output=True)
