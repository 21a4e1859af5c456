// SPDX-License-Identifier: BSD-2-Clause

// Tells of each arriving frame whether it is RoCEv2: UDP to port 4791, with at most one VLAN tag,
// and in an IP packet that is whole and has no options. The frames themselves are only delayed.
module riptide_corundum_sort #(
    parameter int Bytes = 64,
    // What comes with each beat.
    parameter type T = logic
) (
    input logic clk_i,
    input logic rst_i,
    // Without this, no frame is RoCE.
    input logic is_enabled_i,

    input  logic               tvalid_i,
    output logic               tready_o,
    input  logic [8*Bytes-1:0] tdata_i,
    input  logic [  Bytes-1:0] tkeep_i,
    input  logic               tlast_i,
    input  T                   tuser_i,

    output logic               tvalid_o,
    input  logic               tready_i,
    output logic [8*Bytes-1:0] tdata_o,
    output logic [  Bytes-1:0] tkeep_o,
    output logic               tlast_o,
    output T                   tuser_o,
    output logic               is_roce_o
);
  // The port's number is within these, even after a tag and an IPv6 header.
  localparam int HeadBeats = 64 / Bytes;
  localparam int Depth = 32;

  logic [HeadBeats-1:0][8*Bytes-1:0] head_q;
  logic [63:0][7:0] frame;
  logic [45:0][7:0] packet;
  logic [$clog2(HeadBeats):0] beats_q;
  logic [15:0] ether_type;
  logic is_due_q, is_roce, has_beat, has_verdict, unused_room, unused;
  logic [1:0] unused_empty;

  assign frame = head_q;
  assign {ether_type, packet} = {frame[12], frame[13]} == 16'h8100
      ? {frame[16], frame[17], frame[63:18]} : {frame[12], frame[13], frame[59:14]};
  assign is_roce = ether_type == 16'h0800 && packet[0] == 8'h45 && {packet[6][5:0], packet[7]} == 0
      && packet[9] == 8'd17 && {packet[22], packet[23]} == 16'd4791
      || ether_type == 16'h86dd && packet[6] == 8'd17 && {packet[42], packet[43]} == 16'd4791;
  assign tvalid_o = has_beat && has_verdict;
  assign unused = ^{frame, packet};

  always_ff @(posedge clk_i) begin
    automatic logic is_head = tvalid_i && tready_o && 32'(beats_q) < HeadBeats;
    is_due_q <= is_head && (tlast_i || 32'(beats_q) == HeadBeats - 1);
    for (int i = 0; i < HeadBeats; i++)
      if (is_head && 32'(beats_q) <= i) head_q[i] <= 32'(beats_q) == i ? tdata_i : '0;
    if (is_head) beats_q <= beats_q + 1'b1;
    if (rst_i || tvalid_i && tready_o && tlast_i) beats_q <= '0;
    if (rst_i) is_due_q <= 1'b0;
  end

  riptide_fifo #(
      .T(logic [9*Bytes+$bits(T):0]),
      .Depth(Depth)
  ) u_beats (
      .clk_i,
      .rst_i,
      .valid_i(tvalid_i),
      .ready_o(tready_o),
      .data_i ({tdata_i, tkeep_i, tlast_i, tuser_i}),
      .valid_o(has_beat),
      .ready_i(tready_i && has_verdict),
      .data_o ({tdata_o, tkeep_o, tlast_o, tuser_o}),
      .empty_o(unused_empty[0])
  );

  // There are no more verdicts than beats.
  riptide_fifo #(
      .Depth(2 * Depth)
  ) u_verdicts (
      .clk_i,
      .rst_i,
      .valid_i(is_due_q),
      .ready_o(unused_room),
      .data_i (is_roce && is_enabled_i),
      .valid_o(has_verdict),
      .ready_i(tready_i && has_beat && tlast_o),
      .data_o (is_roce_o),
      .empty_o(unused_empty[1])
  );
endmodule
