"""Plays systemd's part: prints each message that arrives on the socket named."""
import socket
import sys

with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
    listener.bind(sys.argv[1])
    while True:
        print(listener.recv(4096).decode(), flush=True)
