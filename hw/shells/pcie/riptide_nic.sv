// SPDX-License-Identifier: BSD-2-Clause

`include "riptide_ports.svh"

// A whole NIC but for its hard IP: the core, between the PCIe layer and a MAC's two streams. The
// link, the core and each of the MAC's sides may have unrelated clocks.
module riptide_nic
  import riptide_pkg::*;
  import riptide_pcie_pkg::*;
#(
    // The width of the core, of the TLPs and of the MAC.
    parameter int Bytes = 64,
    // The other tables grow with this one.
    parameter int Qps = 1024,
    // In Mb/s.
    parameter int LinkSpeed = 100_000,
    // In nanoseconds: the core's clock period, and the least that a read is waited for.
    parameter int Period = 32,
    parameter int ReadTimeOut = 60_000_000,
    // The completions of 64 bytes that the hard IP has room for.
    parameter int Completions = 256
) (
    input logic        core_clk_i,
    // Asynchronous.
    input logic        rst_i,
    // First byte highest, as it is written.
    input logic [47:0] mac_address_i,
    // In any clock.
    input logic        link_up_i,

    // See `riptide_pcie`.
    input  logic               link_clk_i,
    input  function_t          function_i,
    input  logic               request_valid_i,
    output logic               request_ready_o,
    input  tlp_t               request_i,
    input  logic [       63:0] request_data_i,
    input  logic               answer_valid_i,
    output logic               answer_ready_o,
    input  tlp_t               answer_i,
    input  logic [8*Bytes-1:0] answer_data_i,
    input  logic               answer_last_i,
    input  logic               answer_is_bad_i,
    output logic               out_valid_o,
    input  logic               out_ready_i,
    output tlp_t               out_o,
    output logic [8*Bytes-1:0] out_data_o,
    output logic               out_last_o,

    // See `riptide_mac_rx` and `riptide_mac_tx`.
    input  logic               rx_clk_i,
    input  logic               rx_rst_i,
    input  logic               rx_tvalid_i,
    input  logic [8*Bytes-1:0] rx_tdata_i,
    input  logic [  Bytes-1:0] rx_tkeep_i,
    input  logic               rx_tlast_i,
    input  logic               rx_tuser_i,
    input  logic               tx_clk_i,
    input  logic               tx_rst_i,
    output logic               tx_tvalid_o,
    input  logic               tx_tready_i,
    output logic [8*Bytes-1:0] tx_tdata_o,
    output logic [  Bytes-1:0] tx_tkeep_o,
    output logic               tx_tlast_o,

    // See `riptide_core`.
    output logic               stream_open_o,
    output logic [       63:0] stream_setting_o,
    input  logic               stream_tvalid_i,
    output logic               stream_tready_o,
    input  logic [8*Bytes-1:0] stream_tdata_i,
    input  logic [  Bytes-1:0] stream_tkeep_i,
    input  logic               stream_tlast_i,
    input  logic [       24:0] stream_tuser_i
);
  `include "riptide_core_signals.svh"

  logic [47:0] mac;
  logic rst, link_up;

  assign {reply_ready_i, interrupt_ready_i} = '1;
  assign mac = {<<8{mac_address_i}};

  riptide_reset u_reset (
      .clk_i(core_clk_i),
      .rst_i,
      .rst_o(rst)
  );

  riptide_synchronizer u_link_up (
      .clk_i  (core_clk_i),
      .clear_i(1'b0),
      .level_i(link_up_i),
      .level_o(link_up)
  );

  riptide_pcie #(
      .Bytes(Bytes),
      .Patience(ReadTimeOut / Period),
      .Completions(Completions)
  ) u_pcie (
      .clk_i(core_clk_i),
      .rst_i(rst),
      .interrupt_valid_i(interrupt_valid_o),
      .interrupt_vector_i(interrupt_vector_o),
      `RIPTIDE_HOST_SIDE,
      .*
  );

  riptide_core #(
      .Bytes(Bytes),
      `RIPTIDE_TABLES(Qps),
      .LinkSpeed(LinkSpeed)
  ) u_core (
      .clk_i(core_clk_i),
      .rst_i(rst),
      .tick_i(Period),
      .mac_i(mac),
      .link_up_i(link_up),
      `RIPTIDE_FREE_CLOCK,
      .*
  );

  riptide_mac_rx #(
      .Bytes(Bytes)
  ) u_rx (
      .mac_clk_i(rx_clk_i),
      .mac_rst_i(rx_rst_i),
      .tvalid_i(rx_tvalid_i),
      .tdata_i(rx_tdata_i),
      .tkeep_i(rx_tkeep_i),
      .tlast_i(rx_tlast_i),
      .tuser_i(rx_tuser_i),
      .clk_i(core_clk_i),
      .rst_i(rst),
      `RIPTIDE_RX_SIDE
  );

  riptide_mac_tx #(
      .Bytes(Bytes)
  ) u_tx (
      .clk_i(core_clk_i),
      .rst_i(rst),
      `RIPTIDE_TX_SIDE,
      .mac_clk_i(tx_clk_i),
      .mac_rst_i(tx_rst_i),
      .tvalid_o(tx_tvalid_o),
      .tready_i(tx_tready_i),
      .tdata_o(tx_tdata_o),
      .tkeep_o(tx_tkeep_o),
      .tlast_o(tx_tlast_o)
  );
endmodule
