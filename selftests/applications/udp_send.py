#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""usage: udp_send.py PORT

As an ordinary user, sends the guest's peer one datagram in each of five shapes.
"""

import os
import socket
import sys

NOBODY = 65534
NO_OPERATIONS = bytes([1] * 4)

os.setuid(NOBODY)
for family, address, size, options in [
    (socket.AF_INET, "192.0.2.2", 100, b""),
    (socket.AF_INET, "192.0.2.2", 100, NO_OPERATIONS),
    (socket.AF_INET, "192.0.2.2", 6000, b""),
    (socket.AF_INET6, "2001:db8::2", 100, b""),
    (socket.AF_INET6, "2001:db8::2", 6000, b""),
]:
    with socket.socket(family, socket.SOCK_DGRAM) as sender:
        if options:
            sender.setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, options)
        sender.sendto(bytes(size), (address, int(sys.argv[1])))
