// SPDX-License-Identifier: BSD-2-Clause

// Stand-ins for the U280's hard IP and clock buffers. The two blocks are only pins, which the models
// of cocotbext-pcie and cocotbext-axi drive.

/* verilator lint_off DECLFILENAME */
/* verilator lint_off UNDRIVEN */
/* verilator lint_off UNUSEDSIGNAL */
module riptide_u280_pcie (
    input logic sys_clk, sys_clk_gt, sys_reset,
    input logic [15:0] pci_exp_rxp, pci_exp_rxn,
    output logic [15:0] pci_exp_txp, pci_exp_txn,
    output logic user_clk, user_reset,
    output logic m_axis_cq_tvalid, m_axis_cq_tlast, m_axis_rc_tvalid, m_axis_rc_tlast,
    input logic m_axis_cq_tready, m_axis_rc_tready,
    output logic [511:0] m_axis_cq_tdata, m_axis_rc_tdata,
    output logic [182:0] m_axis_cq_tuser,
    output logic [160:0] m_axis_rc_tuser,
    input logic s_axis_rq_tvalid, s_axis_rq_tlast, s_axis_cc_tvalid, s_axis_cc_tlast,
    output logic [3:0] s_axis_rq_tready, s_axis_cc_tready,
    input logic [511:0] s_axis_rq_tdata, s_axis_cc_tdata,
    input logic [15:0] s_axis_rq_tkeep, s_axis_cc_tkeep,
    input logic [136:0] s_axis_rq_tuser,
    input logic [80:0] s_axis_cc_tuser,
    output logic pcie_rq_seq_num_vld0, pcie_rq_seq_num_vld1,
    output logic [5:0] pcie_rq_seq_num0, pcie_rq_seq_num1,
    input logic [1:0] pcie_cq_np_req,
    output logic [15:0] cfg_function_status,
    output logic [1:0] cfg_max_payload,
    output logic [2:0] cfg_max_read_req,
    output logic [3:0] cfg_interrupt_msix_enable, cfg_interrupt_msix_mask,
    input logic cfg_mgmt_read,
    input logic [9:0] cfg_mgmt_addr,
    output logic cfg_mgmt_read_write_done,
    output logic [31:0] cfg_mgmt_read_data,
    input logic cfg_config_space_enable, cfg_link_training_enable, cfg_power_state_change_ack
);
  logic [15:0] m_axis_cq_tkeep, m_axis_rc_tkeep;
  // The top level leaves these inputs to Vivado, which ties them to zero.
  logic cfg_mgmt_write = '0;
  logic [3:0] cfg_mgmt_byte_enable = '0;
  logic [7:0] cfg_mgmt_function_number = '0;
  logic [31:0] cfg_mgmt_write_data = '0;
endmodule

module riptide_u280_mac (
    input logic init_clk, sys_reset, gt_ref_clk_p, gt_ref_clk_n, rx_clk,
    input logic [3:0] gt_rxp_in, gt_rxn_in,
    output logic [3:0] gt_txp_out, gt_txn_out,
    output logic gt_txusrclk2, usr_rx_reset, usr_tx_reset, stat_rx_aligned,
    input logic ctl_rx_enable, ctl_tx_enable, ctl_tx_send_rfi, ctl_tx_rsfec_enable,
    input logic ctl_rx_rsfec_enable, ctl_rx_rsfec_enable_correction, ctl_rx_rsfec_enable_indication,
    output logic rx_axis_tvalid, rx_axis_tlast, rx_axis_tuser, tx_axis_tready,
    output logic [511:0] rx_axis_tdata,
    output logic [63:0] rx_axis_tkeep,
    input logic tx_axis_tvalid, tx_axis_tlast,
    input logic [511:0] tx_axis_tdata,
    input logic [63:0] tx_axis_tkeep
);
endmodule

module IBUFDS_GTE4 (input logic I, IB, CEB, output logic O, ODIV2);
endmodule

module IBUFDS (input logic I, IB, output logic O);
endmodule

module BUFG (input logic I, output logic O);
endmodule

module BUFGCE_DIV #(parameter int BUFGCE_DIVIDE = 2) (input logic I, CE, CLR, output logic O);
  int count_q;
  always_ff @(posedge I) {count_q, O} <= {(count_q + 1) % BUFGCE_DIVIDE, count_q == 0};
endmodule
