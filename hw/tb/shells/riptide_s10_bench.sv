// SPDX-License-Identifier: BSD-2-Clause

`include "riptide_ports.svh"

// A NIC on the Stratix 10's adapter. The signals that are declared here are the models'.
module riptide_s10_bench
  import riptide_pcie_pkg::*;
;
  localparam int Bytes = 32;

  `include "riptide_tlp_ports.svh"

  /* verilator lint_off UNDRIVEN */
  /* verilator lint_off UNUSEDSIGNAL */
  logic coreclkout_hip, reset_status, core_clk, mac_clk, mac_rst;
  logic [1:0] tl_cfg_func;
  logic [4:0] tl_cfg_add;
  logic [31:0] tl_cfg_ctl, rx_axis_tkeep, tx_axis_tkeep;
  logic [255:0] rx_st_data, tx_st_data, rx_axis_tdata, tx_axis_tdata;
  logic [2:0] rx_st_empty, rx_st_bar_range;
  logic rx_st_valid, rx_st_ready, rx_st_sop, rx_st_eop;
  logic tx_st_valid, tx_st_ready, tx_st_sop, tx_st_eop, tx_st_err;
  logic rx_axis_tvalid, rx_axis_tlast, rx_axis_tuser, tx_axis_tvalid, tx_axis_tready, tx_axis_tlast;
  /* verilator lint_on UNDRIVEN */
  /* verilator lint_on UNUSEDSIGNAL */

  riptide_s10 u_adapter (
      .clk_i(coreclkout_hip),
      .rst_i(reset_status),
      .tl_cfg_func_i(tl_cfg_func),
      .tl_cfg_add_i(tl_cfg_add),
      .tl_cfg_ctl_i(tl_cfg_ctl),
      .rx_st_valid_i(rx_st_valid),
      .rx_st_ready_o(rx_st_ready),
      .rx_st_data_i(rx_st_data),
      .rx_st_eop_i(rx_st_eop),
      .rx_st_bar_range_i(rx_st_bar_range),
      .tx_st_valid_o(tx_st_valid),
      .tx_st_ready_i(tx_st_ready),
      .tx_st_data_o(tx_st_data),
      .tx_st_sop_o(tx_st_sop),
      .tx_st_eop_o(tx_st_eop),
      `RIPTIDE_ADAPTER_TLPS
  );

  riptide_nic #(
      .Bytes(Bytes),
      .Qps(16),
      .Period(7),
      .ReadTimeOut(28_000),
      // The H-tile has 770 headers, but data credits for only this many.
      .Completions(608)
  ) u_nic (
      .core_clk_i(core_clk),
      .rst_i(reset_status),
      .mac_address_i(48'h02_00_00_00_00_01),
      .link_up_i(1'b1),
      .link_clk_i(coreclkout_hip),
      `RIPTIDE_NIC_TLPS,
      .rx_clk_i(mac_clk),
      .rx_rst_i(mac_rst),
      .rx_tvalid_i(rx_axis_tvalid),
      .rx_tdata_i(rx_axis_tdata),
      .rx_tkeep_i(rx_axis_tkeep),
      .rx_tlast_i(rx_axis_tlast),
      .rx_tuser_i(rx_axis_tuser),
      .tx_clk_i(mac_clk),
      .tx_rst_i(mac_rst),
      .tx_tvalid_o(tx_axis_tvalid),
      .tx_tready_i(tx_axis_tready),
      .tx_tdata_o(tx_axis_tdata),
      .tx_tkeep_o(tx_axis_tkeep),
      .tx_tlast_o(tx_axis_tlast),
      `RIPTIDE_NO_FABRIC
  );
endmodule
