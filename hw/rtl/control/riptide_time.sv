// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Keeps the time, and tells a simulator when it may stop the clock. A board needs only the first.
module riptide_time
  import riptide_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  logic [31:0] tick_i,
    // In nanoseconds.
    output logic [63:0] now_o,

    // A port has been active, or a block has work.
    input  logic        is_active_i,
    // Something wants a look at the time every 128 ns, or at `deadline_i`.
    input  logic        polls_i,
    input  logic        has_deadline_i,
    input  time_t       deadline_i,
    output logic        busy_o,
    output logic        has_alarm_o,
    output logic [45:0] alarm_o
);
  // Work passes from one block to the next, and time takes effect, within this many cycles.
  localparam int Settling = 10;

  logic [Settling-1:0] active_q;
  logic [45:0] left_q;

  assign busy_o = active_q != 0;

  always_ff @(posedge clk_i) begin
    now_o <= rst_i ? '0 : now_o + 64'(tick_i);
    active_q <= {active_q[Settling-2:0], is_active_i || tick_i != 0};
    left_q <= {deadline_i, 10'd0} - now_o[45:0];
    has_alarm_o <= polls_i || has_deadline_i;
    alarm_o <= polls_i ? 46'(8'd128 - 8'(now_o[6:0])) : left_q[45] ? '0 : left_q;
  end
endmodule
