// SPDX-License-Identifier: BSD-2-Clause

// PAUSE (IEEE 802.3 annex 31B) and PFC (802.1Qbb): which priorities may not send, and when to tell
// the peer. The peer is paused from half a receive buffer until a quarter is left.
//
// Quanta become nanoseconds by shifting and adding, one priority at a time. A priority is paused
// while it waits for that, and its time counts from the last frame that was received.
module riptide_pause
  import riptide_packet_pkg::*;
#(
    parameter int LinkSpeed = 100_000
) (
    input logic clk_i,
    input logic rst_i,
    // In nanoseconds.
    input logic [39:0] now_i,
    input port_t port_i,

    input  pause_t       received_i,
    output logic   [7:0] paused_o,

    input  logic is_half_full_i,
    input  logic is_quarter_full_i,
    // A frame is to be sent, which stops the peer or lets it go on.
    output logic sends_o,
    output logic stops_peer_o,
    input  logic sent_i,

    // Something waits for time to pass.
    output logic is_timing_o,
    output logic busy_o
);
  // The nanoseconds of 512 bit times, with 12 bits after the point.
  localparam logic [39:0] Quantum = (40'd512_000 << 12) / 40'(LinkSpeed) + 1;
  localparam int ProductBits = 16 + $clog2(Quantum + 1);

  pause_t pending_q;
  logic [7:0][39:0] ends_q;
  logic [39:0] now_q, start_q, refresh_q;
  logic [ProductBits-1:0] product_q, addend_q;
  logic [15:0] quanta_q;
  logic [7:0] running_q, multiplying_q, paused;
  logic [2:0] next;
  logic is_stopped_q, is_due_q, unused;

  function automatic logic has_passed(logic [39:0] time_);
    return 1'((now_q - time_) >> 39) == 1'b0;
  endfunction

  always_comb begin
    next = '0;
    for (int i = 0; i < 8; i++) if (pending_q.priorities[i]) next = 3'(i);
  end

  assign paused = running_q | multiplying_q | pending_q.priorities;
  assign sends_o = stops_peer_o != is_stopped_q || is_due_q;
  assign unused = ^port_i;

  always_ff @(posedge clk_i) begin
    now_q <= now_i;
    for (int i = 0; i < 8; i++) if (running_q[i] && has_passed(ends_q[i])) running_q[i] <= 1'b0;

    if (multiplying_q == 0) begin
      if (pending_q.priorities != 0) begin
        pending_q.priorities[next] <= 1'b0;
        multiplying_q[next] <= 1'b1;
        quanta_q <= pending_q.quanta[next];
      end
      product_q <= '0;
      addend_q  <= ProductBits'(Quantum);
    end else if (quanta_q != 0) begin
      if (quanta_q[0]) product_q <= product_q + addend_q;
      addend_q <= addend_q << 1;
      quanta_q <= quanta_q >> 1;
    end else begin
      multiplying_q <= '0;
      for (int i = 0; i < 8; i++) begin
        if (multiplying_q[i]) begin
          running_q[i] <= 1'b1;
          ends_q[i] <= start_q + 40'(product_q[ProductBits-1:12]);
        end
      end
    end

    if (received_i.priorities != 0) start_q <= now_q;
    for (int i = 0; i < 8; i++) begin
      if (received_i.priorities[i]) begin
        pending_q.priorities[i] <= 1'b1;
        pending_q.quanta[i] <= received_i.quanta[i];
      end
    end

    is_due_q <= is_stopped_q && has_passed(refresh_q) && !sent_i;
    if (sent_i) begin
      is_stopped_q <= stops_peer_o;
      // The peer is told again when half of the longest pause is over.
      refresh_q <= now_q + (Quantum << 3);
    end else begin
      stops_peer_o <= (port_i.pfc != 0 || port_i.sends_pause)
          && (is_stopped_q ? is_quarter_full_i : is_half_full_i);
    end

    paused_o <= paused;
    is_timing_o <= paused_o != 0 || is_stopped_q;
    busy_o <= pending_q.priorities != 0 || multiplying_q != 0 || paused != paused_o || sends_o;
    if (rst_i) begin
      pending_q.priorities <= '0;
      multiplying_q <= '0;
      running_q <= '0;
      is_stopped_q <= 1'b0;
      stops_peer_o <= 1'b0;
    end
  end
endmodule
