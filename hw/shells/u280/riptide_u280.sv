// SPDX-License-Identifier: BSD-2-Clause

`include "riptide_ports.svh"

// The Alveo U280 as a NIC: PCIe 3.0 x16, and 100 GbE with RS-FEC on its first QSFP28 cage.
// `build.tcl` makes the two blocks of hard IP.
module riptide_u280
  import riptide_pcie_pkg::*;
#(
    parameter logic [47:0] MacAddress = 48'h02_00_00_00_00_01,
    parameter int Qps = 1024,
    // The core's clock is 250 MHz divided by this, from 1 to 8.
    parameter int Divide = 8
) (
    input  logic        pcie_refclk_p,
    input  logic        pcie_refclk_n,
    input  logic        pcie_perst_n,
    input  logic [15:0] pcie_rx_p,
    input  logic [15:0] pcie_rx_n,
    output logic [15:0] pcie_tx_p,
    output logic [15:0] pcie_tx_n,

    input  logic       qsfp_refclk_p,
    input  logic       qsfp_refclk_n,
    output logic       qsfp_refclk_enable_n,
    output logic       qsfp_refclk_select,
    input  logic [3:0] qsfp_rx_p,
    input  logic [3:0] qsfp_rx_n,
    output logic [3:0] qsfp_tx_p,
    output logic [3:0] qsfp_tx_n,

    input  logic clk_100_p,
    input  logic clk_100_n,
    // The board cuts its power unless this is low.
    output logic hbm_overheated
);
  localparam int Bytes = 64;

  `include "riptide_tlp_ports.svh"

  // The MAC's reference is on, at 161.1328125 MHz.
  assign {qsfp_refclk_enable_n, qsfp_refclk_select, hbm_overheated} = 3'b010;

  // Clocks

  logic refclk, half_refclk, clk_100_pin, clk_100, link_clk, link_rst, core_clk, mac_clk;

  IBUFDS_GTE4 u_refclk (
      .I(pcie_refclk_p),
      .IB(pcie_refclk_n),
      .CEB(1'b0),
      .O(refclk),
      .ODIV2(half_refclk)
  );

  IBUFDS u_clk_100_pin (
      .I (clk_100_p),
      .IB(clk_100_n),
      .O (clk_100_pin)
  );

  BUFG u_clk_100 (
      .I(clk_100_pin),
      .O(clk_100)
  );

  BUFGCE_DIV #(
      .BUFGCE_DIVIDE(Divide)
  ) u_core_clk (
      .I  (link_clk),
      .CE (1'b1),
      .CLR(1'b0),
      .O  (core_clk)
  );

  // PCIe. Vivado ties the inputs of the hard IP that are not named here to zero.

  logic [511:0] cq_tdata, rc_tdata, tdata;
  logic [182:0] cq_tuser;
  logic [160:0] rc_tuser;
  logic [136:0] rq_tuser;
  logic [80:0] cc_tuser;
  logic [31:0] management_data;
  logic [15:0] tkeep, function_status;
  logic [9:0] management_address;
  logic [1:0][5:0] sequences;
  logic [3:0] rq_tready, cc_tready, msix_enable, msix_mask;
  logic [2:0] max_read;
  logic [1:0] max_payload, sequence_valid;
  logic cq_tvalid, cq_tready, cq_tlast, rc_tvalid, rc_tready, rc_tlast, rq_tvalid, cc_tvalid, tlast;
  logic management_read, management_done;

  riptide_u280_pcie u_pcie (
      .sys_clk(half_refclk),
      .sys_clk_gt(refclk),
      .sys_reset(pcie_perst_n),
      .pci_exp_rxp(pcie_rx_p),
      .pci_exp_rxn(pcie_rx_n),
      .pci_exp_txp(pcie_tx_p),
      .pci_exp_txn(pcie_tx_n),
      .user_clk(link_clk),
      .user_reset(link_rst),
      .m_axis_cq_tvalid(cq_tvalid),
      .m_axis_cq_tready(cq_tready),
      .m_axis_cq_tdata(cq_tdata),
      .m_axis_cq_tlast(cq_tlast),
      .m_axis_cq_tuser(cq_tuser),
      .m_axis_rc_tvalid(rc_tvalid),
      .m_axis_rc_tready(rc_tready),
      .m_axis_rc_tdata(rc_tdata),
      .m_axis_rc_tlast(rc_tlast),
      .m_axis_rc_tuser(rc_tuser),
      .s_axis_rq_tvalid(rq_tvalid),
      .s_axis_rq_tready(rq_tready),
      .s_axis_rq_tdata(tdata),
      .s_axis_rq_tkeep(tkeep),
      .s_axis_rq_tlast(tlast),
      .s_axis_rq_tuser(rq_tuser),
      .s_axis_cc_tvalid(cc_tvalid),
      .s_axis_cc_tready(cc_tready),
      .s_axis_cc_tdata(tdata),
      .s_axis_cc_tkeep(tkeep),
      .s_axis_cc_tlast(tlast),
      .s_axis_cc_tuser(cc_tuser),
      .pcie_rq_seq_num_vld0(sequence_valid[0]),
      .pcie_rq_seq_num0(sequences[0]),
      .pcie_rq_seq_num_vld1(sequence_valid[1]),
      .pcie_rq_seq_num1(sequences[1]),
      .pcie_cq_np_req(2'b01),
      .cfg_function_status(function_status),
      .cfg_max_payload(max_payload),
      .cfg_max_read_req(max_read),
      .cfg_interrupt_msix_enable(msix_enable),
      .cfg_interrupt_msix_mask(msix_mask),
      .cfg_mgmt_read(management_read),
      .cfg_mgmt_addr(management_address),
      .cfg_mgmt_read_write_done(management_done),
      .cfg_mgmt_read_data(management_data),
      .cfg_config_space_enable(1'b1),
      .cfg_link_training_enable(1'b1),
      .cfg_power_state_change_ack(1'b1)
  );

  riptide_usp u_adapter (
      .clk_i(link_clk),
      .rst_i(link_rst),
      .is_master_i(function_status[2]),
      .max_payload_i(max_payload),
      .max_read_i(max_read),
      .msix_enable_i(msix_enable[0]),
      .msix_mask_i(msix_mask[0]),
      .management_read_o(management_read),
      .management_address_o(management_address),
      .management_done_i(management_done),
      .management_data_i(management_data),
      .cq_tvalid_i(cq_tvalid),
      .cq_tready_o(cq_tready),
      .cq_tdata_i(cq_tdata),
      .cq_tlast_i(cq_tlast),
      .cq_tuser_i(cq_tuser),
      .rc_tvalid_i(rc_tvalid),
      .rc_tready_o(rc_tready),
      .rc_tdata_i(rc_tdata),
      .rc_tlast_i(rc_tlast),
      .rc_tuser_i(rc_tuser),
      .rq_tvalid_o(rq_tvalid),
      .rq_tready_i(rq_tready[0]),
      .rq_tuser_o(rq_tuser),
      .cc_tvalid_o(cc_tvalid),
      .cc_tready_i(cc_tready[0]),
      .cc_tuser_o(cc_tuser),
      .tdata_o(tdata),
      .tkeep_o(tkeep),
      .tlast_o(tlast),
      .sequence_valid_i(sequence_valid),
      .sequence_i({sequences[1][0], sequences[0][0]}),
      `RIPTIDE_ADAPTER_TLPS
  );

  // Ethernet. Until the MAC's lanes are aligned, it tells the other end of a fault.

  logic [511:0] rx_tdata, tx_tdata;
  logic [63:0] rx_tkeep, tx_tkeep;
  logic rx_tvalid, rx_tlast, rx_tuser, tx_tvalid, tx_tready, tx_tlast;
  logic mac_rst, rx_rst, tx_rst, is_aligned, unused;

  assign unused = ^{function_status, sequences, rq_tready, cc_tready, msix_enable, msix_mask};

  riptide_reset u_mac_reset (
      .clk_i(clk_100),
      .rst_i(!pcie_perst_n),
      .rst_o(mac_rst)
  );

  riptide_u280_mac u_mac (
      .init_clk(clk_100),
      .sys_reset(mac_rst),
      .gt_ref_clk_p(qsfp_refclk_p),
      .gt_ref_clk_n(qsfp_refclk_n),
      .gt_rxp_in(qsfp_rx_p),
      .gt_rxn_in(qsfp_rx_n),
      .gt_txp_out(qsfp_tx_p),
      .gt_txn_out(qsfp_tx_n),
      .gt_txusrclk2(mac_clk),
      .rx_clk(mac_clk),
      .usr_rx_reset(rx_rst),
      .usr_tx_reset(tx_rst),
      .stat_rx_aligned(is_aligned),
      .ctl_rx_enable(1'b1),
      .ctl_tx_enable(is_aligned),
      .ctl_tx_send_rfi(!is_aligned),
      .ctl_rx_rsfec_enable(1'b1),
      .ctl_rx_rsfec_enable_correction(1'b1),
      .ctl_rx_rsfec_enable_indication(1'b1),
      .ctl_tx_rsfec_enable(1'b1),
      .rx_axis_tvalid(rx_tvalid),
      .rx_axis_tdata(rx_tdata),
      .rx_axis_tkeep(rx_tkeep),
      .rx_axis_tlast(rx_tlast),
      .rx_axis_tuser(rx_tuser),
      .tx_axis_tvalid(tx_tvalid),
      .tx_axis_tready(tx_tready),
      .tx_axis_tdata(tx_tdata),
      .tx_axis_tkeep(tx_tkeep),
      .tx_axis_tlast(tx_tlast)
  );

  riptide_nic #(
      .Bytes (Bytes),
      .Qps   (Qps),
      .Period(4 * Divide)
  ) u_nic (
      .core_clk_i(core_clk),
      .rst_i(link_rst),
      .mac_address_i(MacAddress),
      .link_up_i(is_aligned),
      .link_clk_i(link_clk),
      `RIPTIDE_NIC_TLPS,
      .rx_clk_i(mac_clk),
      .rx_rst_i(rx_rst),
      .rx_tvalid_i(rx_tvalid),
      .rx_tdata_i(rx_tdata),
      .rx_tkeep_i(rx_tkeep),
      .rx_tlast_i(rx_tlast),
      .rx_tuser_i(rx_tuser),
      .tx_clk_i(mac_clk),
      .tx_rst_i(tx_rst || !is_aligned),
      .tx_tvalid_o(tx_tvalid),
      .tx_tready_i(tx_tready),
      .tx_tdata_o(tx_tdata),
      .tx_tkeep_o(tx_tkeep),
      .tx_tlast_o(tx_tlast),
      // Your own logic goes here, in `core_clk`.
      `RIPTIDE_NO_FABRIC
  );
endmodule
