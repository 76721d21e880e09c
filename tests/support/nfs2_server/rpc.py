"""ONC RPC (RFC 5531) over TCP and UDP, and registration with rpcbind."""

import asyncio
import socket
import sys
from collections import namedtuple
from functools import partial

from xdr import Garbage, Reader, opaque, uints

CALL, REPLY = 0, 1
RPC_VERSION = 2
AUTH_NONE, AUTH_SYS = 0, 1
SUCCESS, PROG_UNAVAIL, PROG_MISMATCH, PROC_UNAVAIL, GARBAGE_ARGS = range(5)
LAST_FRAGMENT = 1 << 31
RPCBIND, RPCBIND_VERSION, RPCBIND_SET, RPCBIND_UNSET = 100000, 3, 1, 2
SO_RCVBUFFORCE = 33
REMEMBERED_REPLIES = 1024

Caller = namedtuple("Caller", "uid gid groups")
NOBODY = Caller(65534, 65534, ())

# `run` gets the caller and what each of `decoders` took from the arguments. The reply to a
# procedure that is not `repeatable` is remembered, for a client that sends the call again.
Procedure = namedtuple("Procedure", "run decoders repeatable", defaults=[(), True])
NULL = Procedure(lambda caller: b"")


def read_caller(call):
    flavor, body = call.uint(), Reader(call.opaque(400))
    call.uint(), call.opaque(400)  # The verifier.
    if flavor != AUTH_SYS:
        return NOBODY
    body.uint(), body.opaque(255)  # The stamp and the machine's name.
    caller = Caller(body.uint(), body.uint(), body.uints(body.uint(16)))
    body.end()
    return caller


class Program:
    def __init__(self, number, version, procedures):
        self.number = number
        self.version = version
        self.procedures = procedures
        self.replies = {}

    def answer(self, message, peer):
        """Returns the reply, or None if the message is no call."""
        call = Reader(message)
        try:
            xid, kind, rpc_version = call.uints(3)
        except Garbage:
            return None
        if (kind, rpc_version) != (CALL, RPC_VERSION):
            return None
        try:
            result = self.replies.get((peer, message)) or self.dispatch(call, peer)
        except Garbage as reason:
            print(f"call {xid:#x} is malformed: {reason}", file=sys.stderr)
            result = uints(GARBAGE_ARGS)
        return uints(xid, REPLY, 0, AUTH_NONE, 0) + result

    def dispatch(self, call, peer):
        number, version, index = call.uints(3)
        caller = read_caller(call)
        if number != self.number:
            return uints(PROG_UNAVAIL)
        if version != self.version:
            return uints(PROG_MISMATCH, self.version, self.version)
        if index not in self.procedures:
            return uints(PROC_UNAVAIL)
        procedure = self.procedures[index]
        arguments = [decode(call) for decode in procedure.decoders]
        call.end()
        result = uints(SUCCESS) + procedure.run(caller, *arguments)
        if not procedure.repeatable:
            self.replies[peer, call.data] = result
            if len(self.replies) > REMEMBERED_REPLIES:
                del self.replies[next(iter(self.replies))]
        return result


def record(message):
    return uints(LAST_FRAGMENT | len(message)) + message


async def read_record(stream):
    message, mark = b"", 0
    while not mark & LAST_FRAGMENT:
        mark = Reader(await stream.readexactly(4)).uint()
        message += await stream.readexactly(mark & ~LAST_FRAGMENT)
    return message


async def serve_connection(program, reader, writer):
    peer = writer.get_extra_info("peername")
    try:
        while reply := program.answer(await read_record(reader), peer):
            writer.write(record(reply))
            await writer.drain()
    except (asyncio.IncompleteReadError, ConnectionError):
        pass
    finally:
        writer.close()


def serve_datagram(program, udp):
    message, peer = udp.recvfrom(65536)
    if reply := program.answer(message, peer):
        udp.sendto(reply, peer)


async def register(program, netid, host, port):
    """Takes the place of an earlier server, which may have been killed."""
    reader, writer = await asyncio.open_unix_connection("/run/rpcbind.sock")
    address = f"{host}.{port >> 8}.{port & 255}"
    mapping = uints(program.number, program.version)
    mapping += b"".join(opaque(text.encode()) for text in (netid, address, "superuser"))
    for index in RPCBIND_UNSET, RPCBIND_SET:
        header = uints(index, CALL, RPC_VERSION, RPCBIND, RPCBIND_VERSION, index, 0, 0, 0, 0)
        writer.write(record(header + mapping))
        reply = await read_record(reader)
    writer.close()
    if not reply.endswith(uints(SUCCESS, True)):
        sys.exit(f"rpcbind refused program {program.number} on {netid}")


async def listen(program, port):
    """Returns the TCP servers."""
    servers = []
    for family, host, suffix in (socket.AF_INET, "127.0.0.1", ""), (socket.AF_INET6, "::1", "6"):
        servers.append(await asyncio.start_server(partial(serve_connection, program), host, port))
        udp = socket.socket(family, socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20)
        udp.bind((host, port))
        asyncio.get_running_loop().add_reader(udp, serve_datagram, program, udp)
        for transport in "tcp", "udp":
            await register(program, transport + suffix, host, port)
    return servers
