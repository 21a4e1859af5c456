#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""usage: routed_frames.py FOLDER

Has scapy make packets for riptide0, and changes them as a router or a fault would. Each file's
name starts with the counter that its frame must raise. A packet whose ICRC verifies gets as far as
finding no QP.
"""

import sys
from pathlib import Path

from scapy.contrib.mac_control import MACControlClassBasedFlowControl, MACControlPause
from scapy.contrib.roce import BTH, cnp
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.packet import Packet, Raw

ETHERNET = Ether(src="02:52:49:50:54:02", dst="02:52:49:50:54:01")
CONTROL = Ether(src="02:52:49:50:54:02", dst="01:80:c2:00:00:01")
IPV4 = IP(src="192.0.2.2", dst="192.0.2.1", id=0x1234, flags="DF")
IPV6 = IPv6(src="2001:db8::2", dst="2001:db8::1")
RC_SEND_ONLY = 4


def frame(ip: Packet, payload: bytes = b"abcd", **changes: int) -> bytes:
    """Builds a packet with its ICRC, and only then changes fields of its IP header."""
    pad = -len(payload) % 4
    transport = BTH(opcode=RC_SEND_ONLY, dqpn=0x7FFF, padcount=pad) / Raw(payload + bytes(pad))
    packet = ETHERNET / ip / UDP(sport=0xC000, dport=4791, chksum=0) / transport
    udp = bytes(packet)[len(ETHERNET) + len(ip) :]
    header = ip.copy()
    header.setfieldval("proto" if isinstance(ip, IP) else "nh", 17)
    for name, value in changes.items():
        header.setfieldval(name, value)
    return bytes(ETHERNET / header / Raw(udp))


def main(folder: Path) -> None:
    good = frame(IPV4)
    frames = {
        "drop_no_qp-ipv4-with-an-id": good,
        "drop_no_qp-ipv4-routed": frame(IPV4, ttl=3, tos=0xBB),
        "drop_no_qp-ipv6-routed": frame(IPV6, hlim=3, tc=0xBB, fl=0x12345),
        "drop_no_qp-cnp": bytes(
            ETHERNET / IPV4 / UDP(sport=0xC000, dport=4791, chksum=0) / cnp(0x7FFF)
        ),
        "rx_pause_frames-pause": bytes(CONTROL / MACControlPause(pause_time=100)),
        "rx_pause_frames-pfc": bytes(
            CONTROL / MACControlClassBasedFlowControl(c3_enabled=1, c3_pause_time=100)
        ),
        "icrc_errors-changed-id": frame(IPV4, id=0x1235),
        "icrc_errors-changed-payload": good.replace(b"abcd", b"abce"),
        "drop_malformed-wrong-ip-checksum": frame(IPV4, chksum=1),
        "drop_malformed-truncated": frame(IPV4, bytes(100))[:100],
    }
    frames |= {f"drop_no_qp-{length}-bytes": frame(IPV4, b"x" * length) for length in range(4)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in frames.items():
        (folder / name).write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
