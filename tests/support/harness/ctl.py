"""Runs nfschunkctl."""
import json
import subprocess

NOBODY = 65534


class Ctl:
    def __init__(self, build):
        self.program = build / "nfschunkctl"

    def start(self, *words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen([self.program, *map(str, words)], text=True, **options)

    def finish(self, words, status, options):
        process = self.start(*words, **options)
        output, errors = process.communicate()
        assert process.returncode == status, f"{output}{errors}"
        return output, errors

    def __call__(self, *words, **options):
        """The output of a command that must succeed."""
        return self.finish(words, 0, options)[0]

    def fails(self, *words, status=1, **options):
        """The message of a command that must fail."""
        return self.finish(words, status, options)[1]

    def report(self, command, *words):
        return json.loads(self(command, "--json", "-", *words))
