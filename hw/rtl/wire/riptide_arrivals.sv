// SPDX-License-Identifier: BSD-2-Clause

// The frames in the receive buffer, in several queues by QP number. A packet that waits for host
// memory so holds up only its own queue. Their space comes back in the order of their arrival.
module riptide_arrivals
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    // Room for those that ingress is still judging, and one more.
    output logic                             has_room_o,
    output logic      [$clog2(RxFrames)-1:0] frames_o,
    output position_t                        tail_o,
    input  logic                             frame_i,
    input  position_t                        frame_end_i,
    input  logic                             accepts_i,
    input  packet_t                          packet_i,
    input  logic      [                23:0] qp_i,

    // The first of one of the queues. `packet_o` is a cycle late.
    output logic                           valid_o,
    output logic    [                23:0] qp_o,
    output logic    [$clog2(RxFrames)-1:0] index_o,
    output packet_t                        packet_o,
    // Holds that choice while the packet is handled. Then another queue has its turn.
    input  logic                           holds_i,
    input  logic                           next_i,
    input  logic                           takes_i,

    input logic                        release_i,
    input logic [$clog2(RxFrames)-1:0] release_index_i,

    output logic busy_o
);
  localparam int Queues = Small ? 2 : 8;
  localparam int Bits = $clog2(RxFrames);

  typedef struct packed {
    logic [23:0] qp;
    logic [Bits-1:0] index;
  } entry_t;

  logic [$bits(packet_t)-1:0] packets[RxFrames];
  position_t ends[RxFrames];
  logic [RxFrames-1:0] is_over_q;
  logic [Bits-1:0] newest_q, oldest_q;
  logic [$clog2(Queues)-1:0] turn_q;
  logic [Queues-1:0] valid, unused_ready, unused_empty;
  entry_t [Queues-1:0] entries;

  for (genvar i = 0; i < Queues; i++) begin : gen_queue
    riptide_fifo #(
        .T(entry_t),
        .Depth(RxFrames)
    ) u_queue (
        .clk_i,
        .rst_i,
        .valid_i(frame_i && accepts_i && qp_i[$clog2(Queues)-1:0] == i),
        .ready_o(unused_ready[i]),
        .data_i ({qp_i, newest_q}),
        .valid_o(valid[i]),
        .ready_i(takes_i && turn_q == i),
        .data_o (entries[i]),
        .empty_o(unused_empty[i])
    );
  end

  assign frames_o = newest_q - oldest_q;
  assign has_room_o = frames_o < Bits'(RxFrames - 4);
  assign valid_o = valid[turn_q];
  assign {qp_o, index_o} = entries[turn_q];
  assign busy_o = newest_q != oldest_q;

  always_ff @(posedge clk_i) begin
    if (frame_i) packets[newest_q] <= packet_i;
    packet_o <= packets[index_o];
  end

  always_ff @(posedge clk_i) begin
    if (frame_i) begin
      ends[newest_q] <= frame_end_i;
      is_over_q[newest_q] <= !accepts_i;
      newest_q <= newest_q + 1;
    end
    if (release_i) is_over_q[release_index_i] <= 1'b1;
    if (busy_o && is_over_q[oldest_q]) {tail_o, oldest_q} <= {ends[oldest_q], oldest_q + Bits'(1)};
    if (next_i || !holds_i && !valid_o) begin
      for (int i = Queues - 1; i > 0; i--) begin
        if (valid[$clog2(Queues)'(int'(turn_q)+i)]) turn_q <= $clog2(Queues)'(int'(turn_q) + i);
      end
    end
    if (rst_i) {newest_q, oldest_q, tail_o, turn_q} <= '0;
  end
endmodule
