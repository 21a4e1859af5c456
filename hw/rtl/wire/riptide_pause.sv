// SPDX-License-Identifier: BSD-2-Clause

// PAUSE (IEEE 802.3 annex 31B) and PFC (802.1Qbb): which priorities may not send, and when to tell
// the peer. It is paused from half a receive buffer until a quarter is left.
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

  pause_t pending_q;
  logic [7:0][39:0] ends_q;
  logic [39:0] refresh_q;
  logic [7:0] running_q;
  logic [2:0] next;
  logic is_stopped_q, unused;

  function automatic logic has_passed(logic [39:0] time_);
    return signed'(40'(now_i - time_)) >= 0;
  endfunction

  always_comb begin
    next = '0;
    for (int i = 0; i < 8; i++) if (pending_q.priorities[i]) next = 3'(i);
  end

  assign paused_o = running_q | pending_q.priorities;
  assign stops_peer_o = (port_i.pfc != 0 || port_i.sends_pause)
      && (is_stopped_q ? is_quarter_full_i : is_half_full_i);
  assign sends_o = stops_peer_o != is_stopped_q || is_stopped_q && has_passed(refresh_q);
  assign is_timing_o = running_q != 0 || is_stopped_q;
  assign busy_o = pending_q.priorities != 0 || sends_o;
  assign unused = ^port_i;

  always_ff @(posedge clk_i) begin
    for (int i = 0; i < 8; i++) if (has_passed(ends_q[i])) running_q[i] <= 1'b0;
    if (pending_q.priorities != 0) begin
      {pending_q.priorities[next], running_q[next]} <= 2'b01;
      ends_q[next] <= now_i + 40'((56'(pending_q.quanta[next]) * 56'(Quantum)) >> 12);
    end
    for (int i = 0; i < 8; i++) if (received_i.priorities[i]) {pending_q.priorities[i],
        pending_q.quanta[i]} <= {1'b1, received_i.quanta[i]};
    // It is told again when half of the longest pause is over.
    if (sent_i) {is_stopped_q, refresh_q} <= {stops_peer_o, now_i + (Quantum << 3)};
    if (rst_i) {pending_q.priorities, running_q, is_stopped_q} <= '0;
  end
endmodule
