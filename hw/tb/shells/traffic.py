# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What every shell must carry, and what judges its frames."""

import random

from driver import PAGE
from layouts import abi
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether

# Around the sizes of a double word, a beat, a TLP and a packet.
LENGTHS = (0, 1, 2, 3, 4, 5, 19, 21, 47, 52, 63, 64, 65, 127, 129, 511, 513, 1021, 4095, 4099, 9001)
AREA = 4 * PAGE


def stalls():
    """Whether each cycle stalls: now and then for a long time."""
    while True:
        yield from [False] * random.randint(1, 12)
        yield from [True] * random.choice((1, 1, 2, 3, 5, 40))


def check_frame(frame):
    assert len(frame) >= 60
    packet = Ether(frame)
    if IP in packet:
        end = len(frame) - len(packet[IP].original) + packet[IP].len
        assert len(frame) == max(end, 60) and not any(frame[end:])
        assert frame[end - 4 : end] == Ether(frame[:end])[BTH].compute_icrc(b"")


def odd_place(area):
    """Often just before the end of a page."""
    return AREA * area + random.choice((random.randrange(PAGE), PAGE - random.randrange(70)))


async def succeeds(qp):
    entry = await qp.completion()
    assert entry["status"] == abi.Status.Success, entry
    return entry


async def carry(driver, qps, lengths=LENGTHS):
    """A WRITE, a READ and a SEND of each length, at once. Each must be whole when it completes, and
    no other byte may change."""
    here, there = [await driver.register(3 * AREA // PAGE) for _ in range(2)]
    opcodes = (abi.SendOpcode.Write, abi.SendOpcode.Read, abi.SendOpcode.Send)
    for length in lengths:
        routed = driver.routed
        near, far = [[odd_place(area) for area in range(3)] for _ in range(2)]
        due_here, due_there = bytearray(here.bytes()), bytearray(there.bytes())
        due_there[far[0] : far[0] + length] = due_here[near[0] : near[0] + length]
        due_here[near[1] : near[1] + length] = due_there[far[1] : far[1] + length]
        due_there[far[2] : far[2] + length] = due_here[near[2] : near[2] + length]

        await qps[1].receive(there.sge(far[2], length))
        for opcode, local, remote in zip(opcodes, near, far, strict=True):
            await qps[0].send(
                opcode, here.sge(local, length), length, address=remote, key=there.key
            )
        await succeeds(qps[0])
        await succeeds(qps[0])
        assert here.bytes() == due_here, f"READ of {length} bytes, from {far[1]} to {near[1]}"
        assert (await succeeds(qps[1]))["length"] == length
        assert there.bytes() == due_there, f"{length} bytes, from {near} to {far}"
        await succeeds(qps[0])
        assert driver.routed >= routed + 4, "the packets did not cross the wire"


async def fails_to_write(qp, here, there):
    """A WRITE whose source cannot all be read fails, and nothing of that packet arrives."""
    before = there.bytes()
    await qp.send(abi.SendOpcode.Write, here.sge(PAGE - 1001, 3000), 3000, key=there.key)
    assert (await qp.completion())["status"] == abi.Status.LocalProtection
    assert there.bytes() == before
