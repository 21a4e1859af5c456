// SPDX-License-Identifier: BSD-2-Clause

// The MSI-X table and its pending bits. A message is an ordinary write, so it follows the writes
// before it on any hard IP.
module riptide_pcie_msix
  import riptide_pkg::*;
  import riptide_pcie_pkg::*;
(
    input logic clk_i,
    input logic rst_i,
    input logic is_enabled_i,
    input logic is_masked_i,

    input  logic        write_i,
    input  logic [11:0] address_i,
    input  logic [31:0] data_i,
    output logic [31:0] data_o,

    input logic                          raises_i,
    input logic [$clog2(EventRings)-1:0] vector_i,

    output logic        valid_o,
    input  logic        ready_i,
    output tlp_t        tlp_o,
    output logic [31:0] message_o
);
  // The address's two halves, and the data.
  logic [2:0][31:0] entries_q[EventRings];
  logic [EventRings-1:0] masked_q, pending_q;
  logic [$clog2(EventRings)-1:0] entry, due;
  logic [1:0] word;
  logic is_in_table;

  assign {entry, word} = address_i[2+:$clog2(EventRings)+2];
  assign is_in_table = address_i < 12'(16 * EventRings);
  assign data_o = address_i == MsixPendingOffset ? 32'(pending_q) : !is_in_table ? '0
      : word == 3 ? 32'(masked_q[entry]) : entries_q[entry][word];

  assign due = $clog2(EventRings)'(lowest(256'({pending_q & ~masked_q})));
  assign valid_o = (pending_q & ~masked_q) != 0 && is_enabled_i && !is_masked_i;
  assign tlp_o = request(TlpWrite, {entries_q[due][1], entries_q[due][0][31:2], 2'd0}, 13'd4);
  assign message_o = entries_q[due][2];

  always_ff @(posedge clk_i) begin
    if (write_i && is_in_table && word == 3) masked_q[entry] <= data_i[0];
    if (write_i && is_in_table && word != 3) entries_q[entry][word] <= data_i;
    if (valid_o && ready_i) pending_q[due] <= 1'b0;
    if (raises_i) pending_q[vector_i] <= 1'b1;
    if (rst_i || !is_enabled_i) pending_q <= '0;
    if (rst_i) masked_q <= '1;
  end
endmodule
