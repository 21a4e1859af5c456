// SPDX-License-Identifier: BSD-2-Clause

`include "riptide_ports.svh"

// The core between two shift registers, so that it needs few pins and synthesis can drop nothing.
// This is for measuring its size and its clock. It is no NIC.
module riptide_scan
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
#(
    parameter int Bytes = 8,
    parameter int Qps = 16,
    parameter int Cqs = 16,
    parameter int Srqs = 16,
    parameter int Keys = 16,
    parameter int Handles = 16,
    parameter int Contexts = 16,
    parameter int RecordBlocks = 16,
    parameter capabilities_t Without = '0
) (
    input  logic clk_i,
    input  logic serial_i,
    output logic serial_o
);
  `include "riptide_core_signals.svh"

  logic rst_i, link_up_i;

  `define RIPTIDE_INPUTS {rst_i, link_up_i, bus_valid_i, bus_write_i, bus_address_i, bus_data_i, \
      reply_ready_i, dma_ready_i, completion_valid_i, completion_tag_i, completion_offset_i, \
      completion_bytes_i, completion_data_i, completion_last_i, completion_failed_i, \
      interrupt_ready_i, rx_valid_i, rx_data_i, rx_bytes_i, rx_last_i, tx_ready_i}
  `define RIPTIDE_OUTPUTS {bus_ready_o, reply_valid_o, reply_data_o, dma_valid_o, dma_write_o, \
      dma_address_o, dma_length_o, dma_tag_o, dma_data_o, dma_last_o, interrupt_valid_o, \
      interrupt_vector_o, rx_ready_o, tx_valid_o, tx_data_o, tx_bytes_o, tx_last_o}

  logic [$bits(`RIPTIDE_INPUTS)-1:0] inputs_q;
  logic [$bits(`RIPTIDE_OUTPUTS)-1:0] outputs_q;

  assign `RIPTIDE_INPUTS = inputs_q;
  assign serial_o = outputs_q[0];

  always_ff @(posedge clk_i) begin
    inputs_q  <= inputs_q << 1 | $bits(inputs_q)'(serial_i);
    outputs_q <= outputs_q >> 1 ^ `RIPTIDE_OUTPUTS;
  end

  `undef RIPTIDE_INPUTS
  `undef RIPTIDE_OUTPUTS

  riptide_core #(
      .Bytes(Bytes),
      .Qps(Qps),
      .Cqs(Cqs),
      .Srqs(Srqs),
      .Keys(Keys),
      .Handles(Handles),
      .Contexts(Contexts),
      .RecordBlocks(RecordBlocks),
      .Without(Without)
  ) u_core (
      .tick_i(32'd100),
      .mac_i(48'h01_00_00_00_00_02),
      `RIPTIDE_NO_FABRIC,
      `RIPTIDE_FREE_CLOCK,
      .*
  );
endmodule
