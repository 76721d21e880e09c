"""XDR (RFC 4506), as far as NFSv2 needs it."""

import struct


class Garbage(Exception):
    """The bytes are not what the protocol prescribes."""


def uints(*values):
    return struct.pack(f">{len(values)}I", *values)


def opaque(data):
    return uints(len(data)) + data + bytes(-len(data) % 4)


def linked_list(items):
    return b"".join(uints(1) + item for item in items) + uints(0)


class Reader:
    def __init__(self, data):
        self.data = data
        self.position = 0

    def fixed(self, length):
        start = self.position
        self.position += length + -length % 4
        if self.position > len(self.data):
            raise Garbage("too short")
        return self.data[start : start + length]

    def uints(self, count):
        return struct.unpack(f">{count}I", self.fixed(4 * count))

    def uint(self, most=0xFFFFFFFF):
        (value,) = self.uints(1)
        if value > most:
            raise Garbage(f"{value} is above the limit of {most}")
        return value

    def opaque(self, most):
        return self.fixed(self.uint(most))

    def end(self):
        if self.position != len(self.data):
            raise Garbage("too long")
