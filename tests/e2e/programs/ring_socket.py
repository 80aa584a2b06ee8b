"""Sends "past" to port 7000 from a socket that io_uring made. With "tcp", only makes one."""

import ctypes as c
import mmap
import socket
import struct
import sys

SETUP, ENTER, OP_SOCKET, GET_EVENTS, SQES_OFFSET = 425, 426, 45, 1, 0x10000000
kind = socket.SOCK_STREAM if "tcp" in sys.argv else socket.SOCK_DGRAM
libc = c.CDLL(None)
libc.prctl(15, b"ring-user")
parameters = c.create_string_buffer(120)
ring = libc.syscall(SETUP, 1, parameters)
if ring < 0:
    sys.exit("io_uring is not available")
tail_at, cqes_at = (struct.unpack_from("I", parameters, at)[0] for at in (44, 100))
queues, requests = mmap.mmap(ring, cqes_at + 32), mmap.mmap(ring, 64, offset=SQES_OFFSET)
struct.pack_into("BBHiQ", requests, 0, OP_SOCKET, 0, 0, socket.AF_INET, kind)
struct.pack_into("I", queues, tail_at, 1)
libc.syscall(ENTER, ring, 1, 1, GET_EVENTS, None, c.c_long(0))
with socket.socket(fileno=struct.unpack_from("i", queues, cqes_at + 8)[0]) as made:
    if kind == socket.SOCK_DGRAM:
        made.sendto(b"past", ("127.0.0.1", 7000))
