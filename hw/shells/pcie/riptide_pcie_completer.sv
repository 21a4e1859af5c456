// SPDX-License-Identifier: BSD-2-Clause

// Carries out the host's requests, in order, as 32-bit accesses. Only whole double words are written,
// one or two at a time. A process can aim any instruction at its doorbell page, and many hosts halt
// on an error completion: so other writes are ignored, and longer reads give zeros.
module riptide_pcie_completer
  import riptide_pcie_pkg::*;
#(
    parameter int Bytes = 64,
    parameter int BarBits = 20
) (
    input logic clk_i,
    input logic rst_i,

    input  logic        valid_i,
    output logic        ready_o,
    input  tlp_t        tlp_i,
    input  logic [63:0] data_i,

    // To the core or to the MSI-X table.
    output logic        bus_valid_o,
    input  logic        bus_ready_i,
    output logic        bus_is_msix_o,
    output logic        bus_write_o,
    output logic [24:0] bus_address_o,
    output logic [31:0] bus_data_o,
    input  logic        reply_valid_i,
    input  logic [31:0] reply_data_i,

    output logic               valid_o,
    input  logic               ready_i,
    output tlp_t               tlp_o,
    output logic [8*Bytes-1:0] data_o,
    output logic               last_o
);
  // What one completion can always hold.
  localparam int MaxDwords = 32;

  logic [1:0][31:0] data_q;
  logic [1:0] accesses, begun_q, replies_q, before_first, after_last;
  logic [5:0] sent_q;
  logic [3:0] last_enables;
  logic is_read, is_whole, wants_answer, unused;

  assign is_read = tlp_i.kind == TlpRead;
  assign wants_answer = is_read || tlp_i.kind == TlpUnsupported;
  assign last_enables = tlp_i.dwords == 1 ? tlp_i.first_enables : tlp_i.last_enables;
  assign is_whole = &{tlp_i.first_enables, last_enables} && !tlp_i.is_poisoned;
  assign accesses = tlp_i.dwords <= 2 && (is_read || tlp_i.kind == TlpWrite && is_whole)
      ? tlp_i.dwords[1:0] : '0;

  assign bus_valid_o = valid_i && begun_q != accesses;
  assign bus_is_msix_o = tlp_i.bar == MsixBar;
  assign bus_write_o = !is_read;
  assign bus_address_o = 25'(BarBits'(tlp_i.address[BarBits-1:0] + BarBits'({begun_q, 2'd0})));
  assign bus_data_o = data_i[32*begun_q[0]+:32];

  assign valid_o = valid_i && wants_answer && replies_q == accesses;
  assign data_o = (8 * Bytes)'(data_q);
  assign last_o = tlp_o.dwords - 11'(sent_q) <= 11'(Bytes / 4);
  assign ready_o = wants_answer ? valid_o && ready_i && last_o
      : begun_q + 2'(bus_valid_o && bus_ready_i) == accesses;
  assign unused = ^tlp_i;

  always_comb begin
    // A read of no bytes counts as one of its first.
    {before_first, after_last} = {2'd0, 2'd3};
    for (int i = 0; i < 4; i++) begin
      if (tlp_i.first_enables[3-i]) before_first = 2'(3 - i);
      if (last_enables[i]) after_last = 2'(3 - i);
    end
    tlp_o = '{kind: TlpCompletion, requester: tlp_i.requester, tag: tlp_i.tag,
        traffic_class: tlp_i.traffic_class, attributes: tlp_i.attributes,
        status: UnsupportedRequest, byte_count: 13'd4, default: '0};
    if (is_read) begin
      tlp_o.address[6:0] = {tlp_i.address[6:2], before_first};
      tlp_o.byte_count = {tlp_i.dwords, 2'd0} - 13'(before_first) - 13'(after_last);
      {tlp_o.status, tlp_o.dwords} =
          tlp_i.dwords <= 11'(MaxDwords) ? {Successful, tlp_i.dwords} : {CompleterAbort, 11'd0};
    end
  end

  always_ff @(posedge clk_i) begin
    if (bus_valid_o && bus_ready_i) begun_q <= begun_q + 2'd1;
    if (reply_valid_i) {data_q[replies_q[0]], replies_q} <= {reply_data_i, replies_q + 2'd1};
    if (valid_o && ready_i) sent_q <= sent_q + 6'(Bytes / 4);
    if (rst_i || valid_i && ready_o) {data_q, begun_q, replies_q, sent_q} <= '0;
  end
endmodule
