# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Corundum's DMA engine, as its documentation of the descriptors and of the segmented RAM has it.
It takes all the freedom that those leave: transfers overlap, and end in any order."""

import random

import cocotb
from cocotb.triggers import Lock, RisingEdge, Timer

UNSUPPORTED_REQUEST = 9


class Engine:
    def __init__(self, top, memory):
        self.top, self.memory, self.edge = top, memory, RisingEdge(top.clk)
        self.segments = len(top.data_dma_ram_wr_cmd_valid)
        self.segment_bytes = len(top.data_dma_ram_wr_cmd_be) // self.segments
        self.row_bits = len(top.data_dma_ram_wr_cmd_addr) // self.segments
        self.ports = {"read": Lock(), "write": Lock()}
        cocotb.start_soon(self.serve("read", self.store))
        cocotb.start_soon(self.serve("write", self.fetch))

    async def serve(self, kind, move):
        def pin(name):
            return getattr(self.top, f"m_axis_data_dma_{kind}_desc_{name}")

        valid, ready = pin("valid"), pin("ready")
        while True:
            ready.value = random.random() < 0.7
            await self.edge
            if valid.value and ready.value:
                fields = [int(pin(name).value) for name in ("dma_addr", "len", "ram_addr", "tag")]
                cocotb.start_soon(self.transfer(kind, move, *fields))

    async def transfer(self, kind, move, address, length, ram_address, tag):
        def pin(name):
            return getattr(self.top, f"s_axis_data_dma_{kind}_desc_status_{name}")

        await Timer(random.choice((1, 1, 50, 300)), "ns")
        async with self.ports[kind]:
            await self.edge
            host = self.memory.view(address, length)
            for piece in self.pieces(ram_address, length) if host else ():
                await move(host, *piece)
            pin("tag").value, pin("error").value = tag, 0 if host else UNSUPPORTED_REQUEST
            pin("valid").value = 1
            await self.edge
            pin("valid").value = 0

    def pieces(self, ram_address, length):
        """Each is within one segment of one row: its segment, its row, where it starts in the
        port's bytes, and its part of the transfer."""
        done = 0
        while done < length:
            row, lane = divmod(ram_address + done, self.segments * self.segment_bytes)
            segment, within = divmod(lane, self.segment_bytes)
            size = min(length - done, self.segment_bytes - within, random.choice((13, 64, 64, 64)))
            yield segment, row << segment * self.row_bits, lane, slice(done, done + size)
            done += size

    async def command(self, port, segment, row):
        getattr(self.top, f"data_dma_ram_{port}_cmd_addr").value = row
        valid = getattr(self.top, f"data_dma_ram_{port}_cmd_valid")
        valid.value = 1 << segment
        await self.seen(getattr(self.top, f"data_dma_ram_{port}_cmd_ready"), segment)
        valid.value = 0

    async def seen(self, signal, segment):
        await self.edge
        while not int(signal.value) >> segment & 1:
            await self.edge

    async def store(self, host, segment, row, lane, part):
        self.top.data_dma_ram_wr_cmd_be.value = (1 << len(host[part])) - 1 << lane
        self.top.data_dma_ram_wr_cmd_data.value = int.from_bytes(host[part], "little") << 8 * lane
        await self.command("wr", segment, row)
        await self.seen(self.top.data_dma_ram_wr_done, segment)

    async def fetch(self, host, segment, row, lane, part):
        await self.command("rd", segment, row)
        self.top.data_dma_ram_rd_cmd_addr.value = 0
        while random.random() < 0.3:
            await self.edge
        self.top.data_dma_ram_rd_resp_ready.value = 1 << segment
        await self.seen(self.top.data_dma_ram_rd_resp_valid, segment)
        self.top.data_dma_ram_rd_resp_ready.value = 0
        row = int(self.top.data_dma_ram_rd_resp_data.value)
        data = row.to_bytes(self.segments * self.segment_bytes, "little")
        host[part] = data[lane:][: len(host[part])]
