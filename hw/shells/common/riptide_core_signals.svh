// SPDX-License-Identifier: BSD-2-Clause

// A signal for each of the core's bus, DMA, interrupt and frame ports, to be connected by `.*`
// there. The module that includes this has `Bytes`, and imports `riptide_pkg`.
logic bus_valid_i, bus_ready_o, bus_write_i, reply_valid_o, reply_ready_i;
logic dma_valid_o, dma_ready_i, dma_write_o, dma_last_o, interrupt_valid_o, interrupt_ready_i;
logic completion_valid_i, completion_last_i, completion_failed_i;
logic rx_valid_i, rx_ready_o, rx_last_i, tx_valid_o, tx_ready_i, tx_last_o;
logic [24:0] bus_address_i;
logic [31:0] bus_data_i, reply_data_o;
logic [63:0] dma_address_o;
logic [12:0] dma_length_o;
logic [11:0] completion_offset_i;
logic [$clog2(Tags)-1:0] dma_tag_o, completion_tag_i;
logic [$clog2(EventRings)-1:0] interrupt_vector_o;
logic [8*Bytes-1:0] dma_data_o, completion_data_i, rx_data_i, tx_data_o;
logic [$clog2(Bytes):0] completion_bytes_i, rx_bytes_i, tx_bytes_o;
