# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The PCIe shells, under cocotbext-pcie's models of their hard IP and of a root complex."""

import logging
import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import Timer
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource, MemoryRegion
from cocotbext.pcie.core import RootComplex
from cocotbext.pcie.core.caps import PciCapId
from cocotbext.pcie.core.tlp import TlpType
from cocotbext.pcie.intel.s10 import S10PcieDevice, S10RxBus, S10TxBus
from cocotbext.pcie.xilinx.us import UltraScalePlusPcieDevice
from driver import POOL_SIZE, VECTOR, Driver, Memory, until
from layouts import abi
from traffic import carry, check_frame, fails_to_write, stalls, succeeds

IS_S10 = cocotb.top._name == "riptide_s10_bench"
PENDING = 0x800
DEVICE_CONTROL, EXTENDED_TAG_ENABLE = 8, 1 << 8
# The completions of 64 bytes that the hard IP has room for.
COMPLETIONS = 608 if IS_S10 else 256
FUNCTION = {
    "pcie_generation": 3,
    "max_payload_size": 512,
    "enable_extended_tag": True,
    "pf0_msix_enable": True,
    "pf0_msix_table_size": 7,
    "pf0_msix_table_bir": 2,
    "pf0_msix_pba_bir": 2,
    "pf0_msix_pba_offset": PENDING,
}
test = cocotb.test(timeout_time=2, timeout_unit="ms")


def pins(module, *names):
    return {name: getattr(module, name) for name in names}


def stratix(top):
    """Gives the model, its streams, and the MAC's pins and clock."""
    device = S10PcieDevice(
        pcie_link_width=8,
        pld_clk_frequency=250e6,
        rx_bus=S10RxBus.from_prefix(top, "rx_st"),
        tx_bus=S10TxBus.from_prefix(top, "tx_st"),
        **pins(top, "coreclkout_hip", "reset_status", "tl_cfg_func", "tl_cfg_add", "tl_cfg_ctl"),
        **FUNCTION,
    )
    cocotb.start_soon(Clock(top.core_clk, 7, "ns").start())
    return device, (device.rx_source, device.tx_sink), top, top.mac_clk


def ultrascale(top):
    block = top.u_pcie
    device = UltraScalePlusPcieDevice(
        pcie_link_width=16,
        user_clk_frequency=250e6,
        rq_bus=AxiStreamBus.from_prefix(block, "s_axis_rq"),
        rc_bus=AxiStreamBus.from_prefix(block, "m_axis_rc"),
        cq_bus=AxiStreamBus.from_prefix(block, "m_axis_cq"),
        cc_bus=AxiStreamBus.from_prefix(block, "s_axis_cc"),
        **pins(block, "user_clk", "user_reset", "pcie_cq_np_req", "cfg_function_status"),
        **pins(block, "cfg_max_payload", "cfg_max_read_req", "cfg_interrupt_msix_enable"),
        **pins(block, "cfg_interrupt_msix_mask", "pcie_rq_seq_num0", "pcie_rq_seq_num_vld0"),
        **pins(block, "pcie_rq_seq_num1", "pcie_rq_seq_num_vld1"),
        **pins(block, "cfg_mgmt_read", "cfg_mgmt_addr", "cfg_mgmt_read_write_done"),
        **pins(block, "cfg_mgmt_read_data", "cfg_mgmt_write", "cfg_mgmt_write_data"),
        **pins(block, "cfg_mgmt_byte_enable", "cfg_mgmt_function_number"),
        **FUNCTION,
    )
    top.u_mac.stat_rx_aligned.value = 1
    streams = (device.rq_sink, device.rc_source, device.cq_source, device.cc_sink)
    return device, streams, top.u_mac, top.u_mac.gt_txusrclk2


class Host(RootComplex):
    """Holds requests to their limits, and answers reads in any order. `spoil` may change or drop a
    completion."""

    def __init__(self, memory):
        super().__init__()
        self.spoil = lambda completion: completion
        self.requests = 0
        # The nanoseconds before a read is answered.
        self.latency = 0
        # The tags that were used, and the blocks of 64 bytes of each read that is in flight.
        self.tags, self.in_flight = set(), {}
        self.most_reads = self.most_blocks = 0
        for base, pool in memory.pools.items():
            space = self.mem_pool if base < 2**31 else self.mem_address_space
            space.register_region(MemoryRegion(POOL_SIZE, mem=pool), base)

    def check(self, tlp, limit):
        self.requests += 1
        assert 4 * tlp.length <= min(128 << limit, 4096 - tlp.address % 4096)
        assert tlp.first_be and bool(tlp.last_be) == (tlp.length > 1)
        assert (tlp.fmt_type in {TlpType.MEM_READ, TlpType.MEM_WRITE}) == (tlp.address < 2**32)

    async def handle_mem_write_tlp(self, tlp):
        self.check(tlp, self.max_payload_size)
        await super().handle_mem_write_tlp(tlp)

    async def handle_mem_read_tlp(self, tlp):
        self.check(tlp, self.max_read_request_size)
        assert tlp.tag not in self.in_flight
        self.tags.add(tlp.tag)
        self.in_flight[tlp.tag] = (tlp.address % 64 + 4 * tlp.length + 63) // 64
        self.most_reads = max(self.most_reads, len(self.in_flight))
        self.most_blocks = max(self.most_blocks, sum(self.in_flight.values()))
        cocotb.start_soon(self.answer(tlp))

    async def answer(self, tlp):
        if self.latency:
            await Timer(self.latency, "ns")
        await super().handle_mem_read_tlp(tlp)
        del self.in_flight[tlp.tag]

    async def send(self, tlp):
        if tlp.is_completion():
            await Timer(random.choice((1, 1, 30, 200)), "ns")
            tlp = self.spoil(tlp)
        if tlp:
            await super().send(tlp)


class Bench:
    @classmethod
    async def start(cls, top, payload=1, read=2, splits=True):
        """The limits are 128 bytes, shifted left by `payload` and `read`."""
        for name in ("cocotb.pcie", f"cocotb.{top._name}", "cocotb.u_pcie", "cocotb.u_mac"):
            logging.getLogger(name).setLevel(logging.ERROR)
        self, memory = cls(), Memory()
        device, streams, mac, mac_clock = (stratix if IS_S10 else ultrascale)(top)
        device.functions[0].configure_bar(0, 1 << 20, ext=True)
        device.functions[0].configure_bar(2, 4096, ext=True)
        self.host = Host(memory)
        self.host.max_payload_size, self.host.max_read_request_size = payload, read
        self.host.split_on_all_rcb = splits
        self.host.make_port().connect(device)

        cocotb.start_soon(Clock(mac_clock, 5500, "ps").start())
        await Timer(200, "ns")
        self.leaving = AxiStreamSink(AxiStreamBus.from_prefix(mac, "tx_axis"), mac_clock)
        self.arriving = AxiStreamSource(AxiStreamBus.from_prefix(mac, "rx_axis"), mac_clock)
        self.damages = 0
        cocotb.start_soon(self.reflect())

        await self.host.enumerate()
        self.function = self.host.find_device(device.functions[0].pcie_id)
        await self.function.enable_device()
        await self.function.set_master()
        await self.function.set_readrq(read)
        assert await self.function.alloc_irq_vectors(8, 8) == 8
        for stream in (*streams, self.leaving, self.arriving):
            stream.set_pause_generator(stalls())
        self.bar, self.table = self.function.bar_window[0], self.function.bar_window[2]
        self.driver = Driver(self.bar, memory)
        return self

    async def reflect(self):
        while True:
            frame = bytes((await self.leaving.recv()).tdata)
            check_frame(frame)
            frame = self.driver.route(frame)
            await self.arriving.send(AxiStreamFrame(frame, tuser=self.damages > 0))
            self.damages = max(self.damages - 1, 0)

    async def counter(self, name):
        return await self.bar.read_qword(abi.Register.Counters + 8 * abi.Counter.values[name])


@test
async def traffic_with_the_least_limits_and_completions_in_pieces(top):
    bench = await Bench.start(top, payload=0, read=0)
    await carry(bench.driver, await bench.driver.connect())


@test
async def traffic_with_the_greatest_limits(top):
    bench = await Bench.start(top, payload=2, read=5, splits=False)
    await carry(bench.driver, await bench.driver.connect())


async def write_from_a_slow_host(bench):
    """A WRITE of more than the hard IP has room for, so that reads pile up."""
    qp, _ = await bench.driver.connect()
    here, there = [await bench.driver.register(12) for _ in range(2)]
    length = len(here.bytes())
    bench.host.latency = 3000
    await qp.send(abi.SendOpcode.Write, here.sge(0, length), length, key=there.key)
    await succeeds(qp)
    assert there.bytes() == here.bytes()


@test
async def extended_tags_put_more_reads_in_flight(top):
    bench = await Bench.start(top, read=0, splits=False)
    await write_from_a_slow_host(bench)
    assert bench.host.tags == set(range(128)) and bench.host.most_reads > 32


@test
async def without_extended_tags_only_32_are_used(top):
    bench = await Bench.start(top, read=0, splits=False)
    function = bench.function
    control = await function.capability_read_word(PciCapId.EXP, DEVICE_CONTROL)
    await function.capability_write_word(
        PciCapId.EXP, DEVICE_CONTROL, control & ~EXTENDED_TAG_ENABLE
    )
    await Timer(2, "us")
    await write_from_a_slow_host(bench)
    assert bench.host.tags == set(range(32))


@test
async def reads_in_flight_fit_in_the_hard_ip(top):
    bench = await Bench.start(top)
    await write_from_a_slow_host(bench)
    assert 128 < bench.host.most_blocks <= COMPLETIONS


@test
async def an_interrupt_follows_its_event_and_waits_while_it_is_masked(top):
    bench = await Bench.start(top)
    driver, seen = bench.driver, []
    qp, _ = await driver.connect()
    region = await driver.register(1)

    async def handle():
        seen.append(driver.events.pop(abi.Event))

    async def complete():
        await driver.arm_events()
        await qp.arm()
        await qp.send(abi.SendOpcode.Write, region.sge(0, 7), 7, address=99, key=region.key)
        await succeeds(qp)
        await Timer(1, "us")

    bench.function.request_irq(VECTOR, handle)
    await complete()
    assert [event["object"] for event in seen] == [qp.number]

    await bench.table.write_dword(16 * VECTOR + 12, 1)
    await complete()
    assert len(seen) == 1 and await bench.table.read_qword(PENDING) == 1 << VECTOR
    await bench.table.write_dword(16 * VECTOR + 12, 0)
    await until(lambda: len(seen) == 2)
    assert await bench.table.read_qword(PENDING) == 0
    assert seen[1]["kind"] == abi.EventKind.Completion


@test
async def accesses_of_any_size_are_answered_and_only_whole_words_are_written(top):
    bench = await Bench.start(top)
    await bench.driver.reset()
    assert await bench.bar.read(abi.Register.Magic + 1, 2) == b"IP"
    assert await bench.bar.read(abi.Register.PermanentMacLow, 6) == bytes([2, 0, 0, 0, 0, 1])
    for length in (0, 16, 64, 128):
        assert await bench.bar.read(bench.driver.doorbells, length) == bytes(length)

    await bench.table.write_qword(0, 0x1122_3344_5566_7788)
    for offset, length in ((0, 1), (2, 4), (0, 12), (0, 128)):
        await bench.table.write(offset, b"\xff" * length)
    assert await bench.table.read_qword(0) == 0x1122_3344_5566_7788


@test
async def a_flood_of_doorbells_loses_none_and_holds_no_traffic_up(top):
    bench = await Bench.start(top)
    qps = await bench.driver.connect()
    traffic = cocotb.start_soon(carry(bench.driver, qps, [4099]))
    for _ in range(500):
        await bench.bar.write_dword(bench.driver.doorbells, qps[0].number << 16)
    await traffic
    assert await bench.counter("bad_doorbells") == 500


@test
async def a_frame_that_the_mac_calls_bad_is_dropped(top):
    bench = await Bench.start(top)
    qps = await bench.driver.connect()
    bench.damages = 1
    await carry(bench.driver, qps, [513])
    assert await bench.counter("tx_roce_packets") == await bench.counter("rx_roce_packets") + 1


async def survives(top, spoil=None, missing=None):
    bench = await Bench.start(top)
    qp, _ = await bench.driver.connect()
    here, there = await bench.driver.register(2, missing), await bench.driver.register(1)
    if spoil:
        # Only a payload's completion can have such a count.
        bench.host.spoil = lambda tlp: spoil(tlp) if tlp.byte_count == 448 else tlp
    await fails_to_write(qp, here, there)
    bench.host.spoil = lambda tlp: tlp
    await carry(bench.driver, await bench.driver.connect(), [4099])


@test
async def a_refused_read_fails_its_request(top):
    await survives(top, missing=1)


@test
async def a_poisoned_completion_fails_its_request(top):
    def poison(tlp):
        tlp.ep = True
        return tlp

    await survives(top, poison)


@test
async def a_missing_completion_fails_its_request(top):
    await survives(top, lambda tlp: None)


# The model of the UltraScale+ lacks that block's own time-out, and never frees the tag.
if IS_S10:

    @test
    async def a_read_that_is_never_answered_times_out(top):
        bench = await Bench.start(top)
        await bench.driver.reset()
        bench.host.spoil = lambda tlp: None
        await bench.driver.post("CreateEventRing")
        await bench.driver.await_status(abi.DeviceStatus.FATAL)
        bench.host.spoil = lambda tlp: tlp
        await carry(bench.driver, await bench.driver.connect(), [4099])


@test
async def without_bus_mastering_nothing_is_asked_and_the_nic_can_be_reset(top):
    bench = await Bench.start(top)
    await bench.driver.reset()
    await bench.function.clear_master()
    await Timer(500, "ns")
    await bench.driver.post("CreateEventRing")
    await bench.driver.await_status(abi.DeviceStatus.FATAL)
    assert bench.host.requests == 0
    await bench.function.set_master()
    await carry(bench.driver, await bench.driver.connect(), [65])
