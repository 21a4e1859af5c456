# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The application block, between cocotbext-axi's models and one of Corundum's DMA engine."""

import logging
import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import (
    AxiLiteBus,
    AxiLiteMaster,
    AxiStreamBus,
    AxiStreamFrame,
    AxiStreamSink,
    AxiStreamSource,
)
from corundum_dma import Engine
from driver import Driver, Memory, until
from layouts import abi
from scapy.layers.inet import IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Dot1Q, Ether
from traffic import carry, check_frame, fails_to_write, stalls, succeeds

ETHER = Ether(src="02:00:00:00:00:09", dst="02:00:00:00:00:01")
IPV4 = {"src": "192.0.2.9", "dst": "192.0.2.1"}
IPV6 = IPv6(src="2001:db8::9", dst="2001:db8::1")
ROCE = UDP(sport=4791, dport=4791)
# Most differ from RoCE in one field.
OTHERS = (
    ETHER,
    ETHER / ARP(hwsrc=ETHER.src, psrc=IPV4["src"]),
    ETHER / IP(**IPV4) / UDP(sport=4791, dport=4790),
    ETHER / IP(**IPV4) / TCP(dport=4791),
    ETHER / IP(**IPV4, frag=9) / ROCE,
    ETHER / IP(**IPV4, flags="MF") / ROCE,
    ETHER / IP(**IPV4, options=[IPOption_NOP()] * 4) / ROCE,
    ETHER / IPV6 / TCP(dport=4791),
    ETHER / Dot1Q(vlan=7) / IPV6 / UDP(dport=53),
    ETHER / Dot1Q(vlan=7) / Dot1Q(vlan=8) / IP(**IPV4) / ROCE,
)
test = cocotb.test(timeout_time=3, timeout_unit="ms")


class Bench:
    @classmethod
    async def start(cls, top):
        logging.getLogger(f"cocotb.{top._name}").setLevel(logging.ERROR)
        self, memory = cls(), Memory()
        cocotb.start_soon(Clock(top.clk, 4, "ns").start())
        top.rst.value = 1
        await ClockCycles(top.clk, 10)
        top.rst.value = 0
        await ClockCycles(top.clk, 20)

        def stream(kind, name):
            made = kind(AxiStreamBus.from_prefix(top, name), top.clk)
            made.set_pause_generator(stalls())
            return made

        self.from_host = stream(AxiStreamSource, "s_axis_sync_tx")
        self.to_wire = stream(AxiStreamSink, "m_axis_sync_tx")
        self.from_wire = stream(AxiStreamSource, "s_axis_sync_rx")
        self.to_host = stream(AxiStreamSink, "m_axis_sync_rx")
        self.bar = AxiLiteMaster(AxiLiteBus.from_prefix(top, "s_axil_app_ctrl"), top.clk)
        self.bar.write_if.w_channel.set_pause_generator(stalls())
        self.bar.read_if.r_channel.set_pause_generator(stalls())
        self.driver, self.passed = Driver(self.bar, memory), []
        Engine(top, memory)
        cocotb.start_soon(self.reflect())
        return self

    async def reflect(self):
        """Corundum's own frames have a tag, and the core's have none."""
        while True:
            frame = await self.to_wire.recv()
            if frame.tuser:
                self.passed.append(frame)
            else:
                check_frame(bytes(frame.tdata))
                await self.from_wire.send(AxiStreamFrame(self.driver.route(bytes(frame.tdata))))

    async def passes(self, packet):
        data = bytes(packet) + random.randbytes(random.choice((0, 18, 50, 1400)))
        frame = AxiStreamFrame(data, tuser=random.getrandbits(16) | 1 << 16)
        await self.from_wire.send(frame)
        await self.from_host.send(frame)
        await until(lambda: self.passed)
        for out in (await self.to_host.recv(), self.passed.pop()):
            assert (out.tdata, out.tuser) == (data, frame.tuser), packet.summary()


@test
async def traffic_is_carried_while_other_frames_pass_untouched(top):
    bench = await Bench.start(top)
    traffic = cocotb.start_soon(carry(bench.driver, await bench.driver.connect()))
    while not traffic.done():
        for packet in OTHERS:
            await bench.passes(packet)
    assert bench.to_host.empty()


@test
async def tagged_ipv6_is_taken_too(top):
    bench = await Bench.start(top)
    await carry(bench.driver, await bench.driver.connect("2001:db8::", vlan=7), [0, 513])
    assert bench.to_host.empty()


@test
async def roce_passes_while_the_port_is_not_enabled(top):
    bench = await Bench.start(top)
    await bench.passes(ETHER / IP(**IPV4) / ROCE)
    await bench.driver.connect()
    await bench.driver.reset()
    await bench.passes(ETHER / IP(**IPV4) / ROCE)


@test
async def events_are_written_and_no_interrupt_is_offered(top):
    bench = await Bench.start(top)
    qp, _ = await bench.driver.connect()
    lacking = abi.Capabilities.ETHERNET | abi.Capabilities.INTERRUPTS
    assert not await bench.bar.read_dword(abi.Register.Capabilities) & lacking
    region = await bench.driver.register(1)
    for _ in range(2):
        await bench.driver.arm_events()
        await qp.arm()
        await qp.send(abi.SendOpcode.Write, region.sge(0, 7), 7, address=99, key=region.key)
        assert (await until(lambda: bench.driver.events.pop(abi.Event)))["object"] == qp.number
        await succeeds(qp)


@test
async def a_failed_read_fails_its_request(top):
    bench = await Bench.start(top)
    qp, _ = await bench.driver.connect()
    await fails_to_write(qp, await bench.driver.register(2, 1), await bench.driver.register(1))
    await carry(bench.driver, await bench.driver.connect(), [4099])
