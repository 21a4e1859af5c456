// SPDX-License-Identifier: BSD-2-Clause

// Groups of the core's ports that every shell would otherwise spell out.
`ifndef RIPTIDE_PORTS_SVH
`define RIPTIDE_PORTS_SVH

// For a core whose stream port has nothing on it.
`define RIPTIDE_NO_FABRIC \
    /* verilator lint_off PINCONNECTEMPTY */ \
    .stream_open_o(), .stream_setting_o(), .stream_tready_o(), .stream_tvalid_i(1'b0), \
    .stream_tdata_i('0), .stream_tkeep_i('0), .stream_tlast_i(1'b0), .stream_tuser_i('0) \
    /* verilator lint_on PINCONNECTEMPTY */

// For one whose clock never stops.
`define RIPTIDE_FREE_CLOCK \
    /* verilator lint_off PINCONNECTEMPTY */ \
    .busy_o(), .has_alarm_o(), .alarm_o() \
    /* verilator lint_on PINCONNECTEMPTY */

// For what faces the core's bus and DMA ports, with the signals of `riptide_core_signals.svh`.
`define RIPTIDE_HOST_SIDE \
    .bus_valid_o(bus_valid_i), .bus_ready_i(bus_ready_o), .bus_write_o(bus_write_i), \
    .bus_address_o(bus_address_i), .bus_data_o(bus_data_i), .reply_valid_i(reply_valid_o), \
    .reply_data_i(reply_data_o), .dma_valid_i(dma_valid_o), .dma_ready_o(dma_ready_i), \
    .dma_write_i(dma_write_o), .dma_address_i(dma_address_o), .dma_length_i(dma_length_o), \
    .dma_tag_i(dma_tag_o), .dma_data_i(dma_data_o), .dma_last_i(dma_last_o), \
    .completion_valid_o(completion_valid_i), .completion_tag_o(completion_tag_i), \
    .completion_offset_o(completion_offset_i), .completion_bytes_o(completion_bytes_i), \
    .completion_data_o(completion_data_i), .completion_last_o(completion_last_i), \
    .completion_failed_o(completion_failed_i)

// The same for its frame ports.
`define RIPTIDE_RX_SIDE \
    .valid_o(rx_valid_i), .ready_i(rx_ready_o), .data_o(rx_data_i), .bytes_o(rx_bytes_i), \
    .last_o(rx_last_i)
`define RIPTIDE_TX_SIDE \
    .valid_i(tx_valid_o), .ready_o(tx_ready_i), .data_i(tx_data_o), .bytes_i(tx_bytes_o), \
    .last_i(tx_last_o)

// Its tables, in the proportions of their defaults.
`define RIPTIDE_TABLES(qps) \
    .Qps(qps), .Cqs(qps), .Srqs((qps) / 4), .Handles(qps), .RecordBlocks(qps)

`endif
