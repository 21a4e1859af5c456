#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""usage: udp_echo.py ADDRESS PORT COUNT

Sends datagrams of many sizes, and fails unless each comes back whole."""

import random
import socket
import sys


def main(address: str, port: int, count: int) -> None:
    generator = random.Random(port)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as peer:
        peer.settimeout(20)
        peer.connect((address, port))
        for _ in range(0, count, 20):
            burst = [generator.randbytes(generator.randint(1, 1472)) for _ in range(20)]
            for datagram in burst:
                peer.send(datagram)
            if [peer.recv(2000) for _ in burst] != burst:
                sys.exit("a datagram came back changed")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
