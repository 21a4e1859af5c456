// SPDX-License-Identifier: BSD-2-Clause

`include "riptide_ports.svh"

`define RIPTIDE_MEMORY_PARAMETERS(KIND) \
    parameter int KIND``_CH = 1, KIND``_ENABLE = 0, KIND``_GROUP_SIZE = 1, \
    AXI_``KIND``_DATA_WIDTH = 8, AXI_``KIND``_STRB_WIDTH = 1, AXI_``KIND``_ADDR_WIDTH = 1, \
    AXI_``KIND``_ID_WIDTH = 1, AXI_``KIND``_MAX_BURST_LEN = 1, AXI_``KIND``_NARROW_BURST = 0, \
    AXI_``KIND``_FIXED_BURST = 0, AXI_``KIND``_WRAP_BURST = 0, \
    AXI_``KIND``_AWUSER_ENABLE = 0, AXI_``KIND``_AWUSER_WIDTH = 1, \
    AXI_``KIND``_ARUSER_ENABLE = 0, AXI_``KIND``_ARUSER_WIDTH = 1, \
    AXI_``KIND``_WUSER_ENABLE = 0, AXI_``KIND``_WUSER_WIDTH = 1, \
    AXI_``KIND``_BUSER_ENABLE = 0, AXI_``KIND``_BUSER_WIDTH = 1, \
    AXI_``KIND``_RUSER_ENABLE = 0, AXI_``KIND``_RUSER_WIDTH = 1

`define RIPTIDE_SYNC_FRAMES(name, user) \
    input logic [PORT_COUNT-1:0] s_axis_``name``_tvalid, s_axis_``name``_tlast, \
        m_axis_``name``_tready, \
    output logic [PORT_COUNT-1:0] m_axis_``name``_tvalid, m_axis_``name``_tlast, \
        s_axis_``name``_tready, \
    input logic [PORT_COUNT*AXIS_SYNC_DATA_WIDTH-1:0] s_axis_``name``_tdata, \
    output logic [PORT_COUNT*AXIS_SYNC_DATA_WIDTH-1:0] m_axis_``name``_tdata, \
    input logic [PORT_COUNT*AXIS_SYNC_KEEP_WIDTH-1:0] s_axis_``name``_tkeep, \
    output logic [PORT_COUNT*AXIS_SYNC_KEEP_WIDTH-1:0] m_axis_``name``_tkeep, \
    input logic [PORT_COUNT*user-1:0] s_axis_``name``_tuser, \
    output logic [PORT_COUNT*user-1:0] m_axis_``name``_tuser

// Riptide as Corundum's application block. It takes RoCE off port 0, and lets all else pass. The
// names in capitals, and those of the ports, are Corundum's.
module mqnic_app_block
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
#(
    parameter int Qps = 1024,
    // The core's clock is Corundum's divided by this, which is even.
    parameter int Divide = 8,

    parameter logic [31:0] APP_ID = 32'h1234_7270,
    parameter int APP_CTRL_ENABLE = 1, APP_DMA_ENABLE = 1, APP_AXIS_SYNC_ENABLE = 1,
    parameter int CLK_PERIOD_NS_NUM = 4, CLK_PERIOD_NS_DENOM = 1,
    parameter int IF_COUNT = 1, PORTS_PER_IF = 1, PORT_COUNT = IF_COUNT * PORTS_PER_IF,
    parameter int AXIL_APP_CTRL_ADDR_WIDTH = 24, AXIL_APP_CTRL_DATA_WIDTH = 32,
    parameter int DMA_ADDR_WIDTH = 64, DMA_LEN_WIDTH = 16, DMA_TAG_WIDTH = 13,
    parameter int RAM_ADDR_WIDTH = 17, RAM_SEG_COUNT = 2, RAM_SEG_DATA_WIDTH = 512,
    parameter int RAM_SEG_BE_WIDTH = RAM_SEG_DATA_WIDTH / 8,
    parameter int RAM_SEG_ADDR_WIDTH = RAM_ADDR_WIDTH - $clog2(RAM_SEG_COUNT * RAM_SEG_BE_WIDTH),
    parameter int AXIS_SYNC_DATA_WIDTH = 512, AXIS_SYNC_KEEP_WIDTH = AXIS_SYNC_DATA_WIDTH / 8,
    parameter int AXIS_SYNC_TX_USER_WIDTH = 17, AXIS_SYNC_RX_USER_WIDTH = 97,

    // These only size idle ports, or nothing.
    /* verilator lint_off UNUSEDPARAM */
    parameter int AXIL_APP_CTRL_STRB_WIDTH = 4, APP_AXIS_DIRECT_ENABLE = 0, APP_AXIS_IF_ENABLE = 0,
    parameter int APP_STAT_ENABLE = 0, APP_GPIO_IN_WIDTH = 1, APP_GPIO_OUT_WIDTH = 1,
    parameter int SCHED_PER_IF = 1, TX_TAG_WIDTH = 16, MAX_TX_SIZE = 0, MAX_RX_SIZE = 0,
    parameter int PTP_CLK_PERIOD_NS_NUM = 1, PTP_CLK_PERIOD_NS_DENOM = 1, PTP_TS_ENABLE = 0,
    parameter int PTP_TS_WIDTH = 1, PTP_PORT_CDC_PIPELINE = 0, PTP_PEROUT_ENABLE = 0,
    parameter int PTP_PEROUT_COUNT = 1, STAT_ENABLE = 0, STAT_INC_WIDTH = 1, STAT_ID_WIDTH = 1,
    parameter int DMA_IMM_ENABLE = 0, DMA_IMM_WIDTH = 1, RAM_SEL_WIDTH = 1, RAM_PIPELINE = 1,
    parameter int AXIL_CTRL_DATA_WIDTH = 8, AXIL_CTRL_STRB_WIDTH = 1, AXIL_CTRL_ADDR_WIDTH = 1,
    parameter int AXIS_DATA_WIDTH = 8, AXIS_KEEP_WIDTH = 1, AXIS_RX_USE_READY = 0,
    parameter int AXIS_TX_USER_WIDTH = 1, AXIS_RX_USER_WIDTH = 1,
    parameter int AXIS_IF_DATA_WIDTH = 8, AXIS_IF_KEEP_WIDTH = 1,
    parameter int AXIS_IF_TX_ID_WIDTH = 1, AXIS_IF_TX_DEST_WIDTH = 1, AXIS_IF_TX_USER_WIDTH = 1,
    parameter int AXIS_IF_RX_ID_WIDTH = 1, AXIS_IF_RX_DEST_WIDTH = 1, AXIS_IF_RX_USER_WIDTH = 1,
    `RIPTIDE_MEMORY_PARAMETERS(DDR),
    `RIPTIDE_MEMORY_PARAMETERS(HBM)
    /* verilator lint_on UNUSEDPARAM */
) (
    /* verilator lint_off UNUSEDSIGNAL */
    `define RIPTIDE_IGNORE(name, bits) input logic [bits-1:0] name,
    `define RIPTIDE_ZERO(name, bits) output logic [bits-1:0] name,
    `define RIPTIDE_PASS(from, to, bits) input logic [bits-1:0] from, output logic [bits-1:0] to,
    `include "mqnic_app_idle.svh"
    input logic [DMA_TAG_WIDTH-1:0] s_axis_data_dma_read_desc_status_tag,
    /* verilator lint_on UNUSEDSIGNAL */

    input logic clk, rst,

    input logic s_axil_app_ctrl_awvalid, s_axil_app_ctrl_wvalid, s_axil_app_ctrl_bready,
    input logic s_axil_app_ctrl_arvalid, s_axil_app_ctrl_rready,
    output logic s_axil_app_ctrl_awready, s_axil_app_ctrl_wready, s_axil_app_ctrl_bvalid,
    output logic s_axil_app_ctrl_arready, s_axil_app_ctrl_rvalid,
    input logic [AXIL_APP_CTRL_ADDR_WIDTH-1:0] s_axil_app_ctrl_awaddr, s_axil_app_ctrl_araddr,
    input logic [31:0] s_axil_app_ctrl_wdata,
    input logic [3:0] s_axil_app_ctrl_wstrb,
    output logic [31:0] s_axil_app_ctrl_rdata,

    output logic m_axis_data_dma_read_desc_valid, m_axis_data_dma_write_desc_valid,
    input logic m_axis_data_dma_read_desc_ready, m_axis_data_dma_write_desc_ready,
    output logic [DMA_ADDR_WIDTH-1:0] m_axis_data_dma_read_desc_dma_addr,
    output logic [DMA_ADDR_WIDTH-1:0] m_axis_data_dma_write_desc_dma_addr,
    output logic [DMA_LEN_WIDTH-1:0] m_axis_data_dma_read_desc_len, m_axis_data_dma_write_desc_len,
    output logic [RAM_ADDR_WIDTH-1:0] m_axis_data_dma_read_desc_ram_addr,
    output logic [DMA_TAG_WIDTH-1:0] m_axis_data_dma_read_desc_tag,
    input logic s_axis_data_dma_read_desc_status_valid, s_axis_data_dma_write_desc_status_valid,
    input logic [3:0] s_axis_data_dma_read_desc_status_error,

    input logic [RAM_SEG_COUNT-1:0] data_dma_ram_wr_cmd_valid, data_dma_ram_rd_cmd_valid,
    output logic [RAM_SEG_COUNT-1:0] data_dma_ram_wr_cmd_ready, data_dma_ram_rd_cmd_ready,
    output logic [RAM_SEG_COUNT-1:0] data_dma_ram_wr_done, data_dma_ram_rd_resp_valid,
    input logic [RAM_SEG_COUNT-1:0] data_dma_ram_rd_resp_ready,
    input logic [RAM_SEG_COUNT*RAM_SEG_ADDR_WIDTH-1:0] data_dma_ram_wr_cmd_addr,
    input logic [RAM_SEG_COUNT*RAM_SEG_ADDR_WIDTH-1:0] data_dma_ram_rd_cmd_addr,
    input logic [RAM_SEG_COUNT*RAM_SEG_BE_WIDTH-1:0] data_dma_ram_wr_cmd_be,
    input logic [RAM_SEG_COUNT*RAM_SEG_DATA_WIDTH-1:0] data_dma_ram_wr_cmd_data,
    output logic [RAM_SEG_COUNT*RAM_SEG_DATA_WIDTH-1:0] data_dma_ram_rd_resp_data,

    `RIPTIDE_SYNC_FRAMES(sync_tx, AXIS_SYNC_TX_USER_WIDTH),
    `RIPTIDE_SYNC_FRAMES(sync_rx, AXIS_SYNC_RX_USER_WIDTH)
);
  `define RIPTIDE_IGNORE(name, bits)
  `define RIPTIDE_ZERO(name, bits) assign name = '0;
  `define RIPTIDE_PASS(from, to, bits) assign to = from;
  `include "mqnic_app_idle.svh"

  localparam int Bytes = AXIS_SYNC_KEEP_WIDTH;
  // Up to 8 reads are in flight, with 4 KiB of the RAM's addresses each.
  localparam int SlotBits = RAM_ADDR_WIDTH < 15 ? RAM_ADDR_WIDTH - 12 : 3;

  if (APP_ID != 32'h1234_7270) begin : gen_bad_id
    $error("APP_ID must be 32'h12347270, which the bridge binds to");
  end
  if (APP_CTRL_ENABLE == 0 || APP_DMA_ENABLE == 0 || APP_AXIS_SYNC_ENABLE == 0) begin : gen_too_few
    $error("APP_CTRL_ENABLE, APP_DMA_ENABLE and APP_AXIS_SYNC_ENABLE must be set");
  end
  if (AXIL_APP_CTRL_DATA_WIDTH != 32 || !(AXIL_APP_CTRL_ADDR_WIDTH inside {[20 : 25]})) begin
      : gen_bad_bar
    $error("the application's BAR must be 32 bits wide, and have from 1 to 32 MiB");
  end
  if (RAM_ADDR_WIDTH < 13 || RAM_SEG_COUNT * RAM_SEG_BE_WIDTH < Bytes) begin : gen_bad_ram
    $error("the DMA RAM must have 8 KiB, and rows at least as wide as the port");
  end
  if (Divide < 2 || Divide % 2 != 0) begin : gen_bad_divide
    $error("Divide must be even");
  end

  `include "riptide_core_signals.svh"

  // The core. Corundum gives an application no clock but its own, and no interrupt.

  logic [$clog2(Divide)-1:0] phase_q = '0;
  logic core_clk_q = 1'b0;
  logic core_rst, unused;

  always_ff @(posedge clk) begin
    phase_q <= 32'(phase_q) == Divide - 1 ? '0 : phase_q + 1'b1;
    core_clk_q <= 32'(phase_q) < Divide / 2;
  end

  assign interrupt_ready_i = 1'b1;
  assign unused = ^{interrupt_valid_o, interrupt_vector_o};

  riptide_reset u_reset (
      .clk_i(core_clk_q),
      .rst_i(rst),
      .rst_o(core_rst)
  );

  riptide_core #(
      .Bytes(Bytes),
      `RIPTIDE_TABLES(Qps),
      .Without('{ethernet: 1'b1, interrupts: 1'b1, steering: 1'b1, pause: 1'b1, streams: 1'b1,
          default: '0}),
      .LinkSpeed(Bytes == 8 ? 10_000 : Bytes == 16 ? 25_000 : 100_000)
  ) u_core (
      .clk_i(core_clk_q),
      .rst_i(core_rst),
      .tick_i(Divide * CLK_PERIOD_NS_NUM / CLK_PERIOD_NS_DENOM),
      .mac_i('0),
      .link_up_i(1'b1),
      `RIPTIDE_NO_FABRIC,
      `RIPTIDE_FREE_CLOCK,
      .*
  );

  // The host

  logic [63:0] address;
  logic [12:0] length;
  logic [SlotBits-1:0] slot;
  logic is_enabled;

  assign s_axil_app_ctrl_awready = s_axil_app_ctrl_wready;
  assign m_axis_data_dma_read_desc_dma_addr = DMA_ADDR_WIDTH'(address);
  assign m_axis_data_dma_write_desc_dma_addr = DMA_ADDR_WIDTH'(address);
  assign m_axis_data_dma_read_desc_len = DMA_LEN_WIDTH'(length);
  assign m_axis_data_dma_write_desc_len = DMA_LEN_WIDTH'(length);
  assign m_axis_data_dma_read_desc_ram_addr = RAM_ADDR_WIDTH'({slot, 12'd0});
  assign m_axis_data_dma_read_desc_tag = DMA_TAG_WIDTH'(slot);
  assign data_dma_ram_wr_cmd_ready = '1;

  riptide_corundum_host #(
      .Bytes(Bytes),
      .Segments(RAM_SEG_COUNT),
      .SegmentBytes(RAM_SEG_BE_WIDTH),
      .RowBits(RAM_SEG_ADDR_WIDTH),
      .SlotBits(SlotBits)
  ) u_host (
      .host_clk_i(clk),
      .host_rst_i(rst),
      .is_enabled_o(is_enabled),
      .awvalid_i(s_axil_app_ctrl_awvalid),
      .awaddr_i(25'(s_axil_app_ctrl_awaddr)),
      .wvalid_i(s_axil_app_ctrl_wvalid),
      .wready_o(s_axil_app_ctrl_wready),
      .wdata_i(s_axil_app_ctrl_wdata),
      .wstrb_i(s_axil_app_ctrl_wstrb),
      .bvalid_o(s_axil_app_ctrl_bvalid),
      .bready_i(s_axil_app_ctrl_bready),
      .arvalid_i(s_axil_app_ctrl_arvalid),
      .arready_o(s_axil_app_ctrl_arready),
      .araddr_i(25'(s_axil_app_ctrl_araddr)),
      .rvalid_o(s_axil_app_ctrl_rvalid),
      .rready_i(s_axil_app_ctrl_rready),
      .rdata_o(s_axil_app_ctrl_rdata),
      .address_o(address),
      .length_o(length),
      .write_valid_o(m_axis_data_dma_write_desc_valid),
      .write_ready_i(m_axis_data_dma_write_desc_ready),
      .written_i(s_axis_data_dma_write_desc_status_valid),
      .fetch_valid_i(data_dma_ram_rd_cmd_valid),
      .fetch_ready_o(data_dma_ram_rd_cmd_ready),
      .fetch_row_i(data_dma_ram_rd_cmd_addr),
      .fetched_valid_o(data_dma_ram_rd_resp_valid),
      .fetched_ready_i(data_dma_ram_rd_resp_ready),
      .fetched_data_o(data_dma_ram_rd_resp_data),
      .read_valid_o(m_axis_data_dma_read_desc_valid),
      .read_ready_i(m_axis_data_dma_read_desc_ready),
      .read_slot_o(slot),
      .status_valid_i(s_axis_data_dma_read_desc_status_valid),
      .status_slot_i(s_axis_data_dma_read_desc_status_tag[SlotBits-1:0]),
      .status_failed_i(s_axis_data_dma_read_desc_status_error != 0),
      .store_valid_i(data_dma_ram_wr_cmd_valid),
      .store_enables_i(data_dma_ram_wr_cmd_be),
      .store_row_i(data_dma_ram_wr_cmd_addr),
      .store_data_i(data_dma_ram_wr_cmd_data),
      .stored_o(data_dma_ram_wr_done),
      .clk_i(core_clk_q),
      .reply_ready_o(reply_ready_i),
      `RIPTIDE_HOST_SIDE
  );

  // Arriving frames. RoCE never holds up the others: it is dropped if the core falls behind.

  logic [8*Bytes-1:0] rx_tdata;
  logic [Bytes-1:0] rx_tkeep;
  logic [AXIS_SYNC_RX_USER_WIDTH-1:0] rx_tuser;
  logic rx_tvalid, rx_tready, rx_tlast, is_roce;

  riptide_corundum_sort #(
      .Bytes(Bytes),
      .T(logic [AXIS_SYNC_RX_USER_WIDTH-1:0])
  ) u_sort (
      .clk_i(clk),
      .rst_i(rst),
      .is_enabled_i(is_enabled),
      .tvalid_i(s_axis_sync_rx_tvalid[0]),
      .tready_o(rx_tready),
      .tdata_i(s_axis_sync_rx_tdata[8*Bytes-1:0]),
      .tkeep_i(s_axis_sync_rx_tkeep[Bytes-1:0]),
      .tlast_i(s_axis_sync_rx_tlast[0]),
      .tuser_i(s_axis_sync_rx_tuser[AXIS_SYNC_RX_USER_WIDTH-1:0]),
      .tvalid_o(rx_tvalid),
      .tready_i(is_roce || m_axis_sync_rx_tready[0]),
      .tdata_o(rx_tdata),
      .tkeep_o(rx_tkeep),
      .tlast_o(rx_tlast),
      .tuser_o(rx_tuser),
      .is_roce_o(is_roce)
  );

  riptide_mac_rx #(
      .Bytes(Bytes)
  ) u_rx (
      .mac_clk_i(clk),
      .mac_rst_i(rst),
      .tvalid_i(rx_tvalid && is_roce),
      .tdata_i(rx_tdata),
      .tkeep_i(rx_tkeep),
      .tlast_i(rx_tlast),
      .tuser_i(rx_tuser[0]),
      .clk_i(core_clk_q),
      .rst_i(core_rst),
      `RIPTIDE_RX_SIDE
  );

  // Leaving frames take turns. Ours have a `tuser` of 0, for which Corundum ignores the report.

  logic [8*Bytes-1:0] tx_tdata;
  logic [Bytes-1:0] tx_tkeep;
  logic tx_tvalid, tx_tlast, is_ours_q, is_inside_q;

  riptide_mac_tx #(
      .Bytes(Bytes)
  ) u_tx (
      .clk_i(core_clk_q),
      .rst_i(core_rst),
      `RIPTIDE_TX_SIDE,
      .mac_clk_i(clk),
      .mac_rst_i(rst),
      .tvalid_o(tx_tvalid),
      .tready_i(is_ours_q && m_axis_sync_tx_tready[0]),
      .tdata_o(tx_tdata),
      .tkeep_o(tx_tkeep),
      .tlast_o(tx_tlast)
  );

  always_ff @(posedge clk) begin
    automatic logic is_inside = m_axis_sync_tx_tvalid[0]
        ? !(m_axis_sync_tx_tready[0] && m_axis_sync_tx_tlast[0]) : is_inside_q;
    is_inside_q <= is_inside;
    if (!is_inside && (is_ours_q ? s_axis_sync_tx_tvalid[0] : tx_tvalid)) is_ours_q <= !is_ours_q;
    if (rst) {is_ours_q, is_inside_q} <= '0;
  end

  // All ports pass, but for what the above does with port 0.
  `define RIPTIDE_SYNC(side, name) \
      {side``_axis_sync_``name``_tvalid, side``_axis_sync_``name``_tlast, \
       side``_axis_sync_``name``_tdata, side``_axis_sync_``name``_tkeep, \
       side``_axis_sync_``name``_tuser}
  `define RIPTIDE_PORT_0(name, user) \
      {m_axis_sync_``name``_tvalid[0], m_axis_sync_``name``_tlast[0], \
       m_axis_sync_``name``_tdata[8*Bytes-1:0], m_axis_sync_``name``_tkeep[Bytes-1:0], \
       m_axis_sync_``name``_tuser[user-1:0]}

  always_comb begin
    `RIPTIDE_SYNC(m, rx) = `RIPTIDE_SYNC(s, rx);
    `RIPTIDE_PORT_0(rx, AXIS_SYNC_RX_USER_WIDTH) =
        {rx_tvalid && !is_roce, rx_tlast, rx_tdata, rx_tkeep, rx_tuser};
    `RIPTIDE_SYNC(m, tx) = `RIPTIDE_SYNC(s, tx);
    if (is_ours_q) `RIPTIDE_PORT_0(tx, AXIS_SYNC_TX_USER_WIDTH) =
        {tx_tvalid, tx_tlast, tx_tdata, tx_tkeep, AXIS_SYNC_TX_USER_WIDTH'(0)};
  end

  always_comb begin
    {s_axis_sync_rx_tready, s_axis_sync_tx_tready} = {m_axis_sync_rx_tready, m_axis_sync_tx_tready};
    s_axis_sync_rx_tready[0] = rx_tready;
    if (is_ours_q) s_axis_sync_tx_tready[0] = 1'b0;
  end
endmodule
