// SPDX-License-Identifier: BSD-2-Clause

// What is simulated: the core, with some logic on its stream port. The other ports are the core's.
module riptide_card
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
#(
    parameter int Bytes = 64,
    // Small tables are quick to sweep.
    parameter int Qps = 256,
    parameter int Cqs = Qps,
    parameter int Srqs = 64,
    parameter int Keys = keys_for(Qps),
    parameter int Handles = 256,
    parameter int Contexts = 240,
    parameter int RecordBlocks = Qps,
    parameter capabilities_t Without = '0
) (
    input logic clk_i,
    input logic rst_i,
    input logic [31:0] tick_i,
    input logic [47:0] mac_i,
    input logic link_up_i,
    input logic bus_valid_i,
    output logic bus_ready_o,
    input logic bus_write_i,
    input logic [24:0] bus_address_i,
    input logic [31:0] bus_data_i,
    output logic reply_valid_o,
    input logic reply_ready_i,
    output logic [31:0] reply_data_o,
    output logic dma_valid_o,
    input logic dma_ready_i,
    output logic dma_write_o,
    output logic [63:0] dma_address_o,
    output logic [12:0] dma_length_o,
    output logic [$clog2(Tags)-1:0] dma_tag_o,
    output logic [8*Bytes-1:0] dma_data_o,
    output logic dma_last_o,
    input logic completion_valid_i,
    input logic [$clog2(Tags)-1:0] completion_tag_i,
    input logic [11:0] completion_offset_i,
    input logic [$clog2(Bytes):0] completion_bytes_i,
    input logic [8*Bytes-1:0] completion_data_i,
    input logic completion_last_i,
    input logic completion_failed_i,
    output logic interrupt_valid_o,
    input logic interrupt_ready_i,
    output logic [$clog2(EventRings)-1:0] interrupt_vector_o,
    input logic rx_valid_i,
    output logic rx_ready_o,
    input logic [8*Bytes-1:0] rx_data_i,
    input logic [$clog2(Bytes):0] rx_bytes_i,
    input logic rx_last_i,
    output logic tx_valid_o,
    input logic tx_ready_i,
    output logic [8*Bytes-1:0] tx_data_o,
    output logic [$clog2(Bytes):0] tx_bytes_o,
    output logic tx_last_o,
    output logic busy_o,
    output logic has_alarm_o,
    output logic [45:0] alarm_o,
    // The fabric does not begin to offer a beat.
    input logic fabric_stalls_i,
    // The last beat of one of its frames is taken.
    output logic fabric_ends_o
);
  logic [8*Bytes-1:0] data;
  logic [Bytes-1:0] keep;
  logic [63:0] setting;
  logic [24:0] length;
  logic [45:0] core_alarm;
  logic [31:0] fabric_alarm;
  logic has_core_alarm;
  logic is_open, is_valid, is_ready, is_last, passes, was_offered_q, core_busy, fabric_busy;

  assign passes = !fabric_stalls_i || was_offered_q;
  assign fabric_ends_o = is_valid && is_ready && passes && is_last;
  assign busy_o = core_busy || fabric_busy || is_valid && is_ready;
  assign has_alarm_o = has_core_alarm || fabric_alarm != 0;
  assign alarm_o = fabric_alarm == 0 || has_core_alarm && core_alarm < 46'(fabric_alarm)
      ? core_alarm : 46'(fabric_alarm);
  always_ff @(posedge clk_i) was_offered_q <= is_valid && passes && !is_ready;

  // The simulation is thousands of times slower than a chip.
  riptide_core #(
      .Bytes(Bytes),
      .Qps(Qps),
      .Cqs(Cqs),
      .Srqs(Srqs),
      .Keys(Keys),
      .Handles(Handles),
      .Contexts(Contexts),
      .RecordBlocks(RecordBlocks),
      .Without(Without),
      .TimeScale(20)
  ) u_core (
      .stream_open_o(is_open),
      .stream_setting_o(setting),
      .stream_tvalid_i(is_valid && passes),
      .stream_tready_o(is_ready),
      .stream_tdata_i(data),
      .stream_tkeep_i(keep),
      .stream_tlast_i(is_last),
      .stream_tuser_i(length),
      .busy_o(core_busy),
      .has_alarm_o(has_core_alarm),
      .alarm_o(core_alarm),
      .*
  );

  riptide_fabric #(
      .Bytes(Bytes)
  ) u_fabric (
      .open_i(is_open),
      .setting_i(setting),
      .tvalid_o(is_valid),
      .tready_i(is_ready && passes),
      .tdata_o(data),
      .tkeep_o(keep),
      .tlast_o(is_last),
      .tuser_o(length),
      .busy_o(fabric_busy),
      .alarm_o(fabric_alarm),
      .*
  );
endmodule
