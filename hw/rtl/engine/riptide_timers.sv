// SPDX-License-Identifier: BSD-2-Clause

// Finds the QPs whose timer has run out. It sweeps the deadlines only once the earliest has passed.
module riptide_timers
  import riptide_pkg::*;
  import riptide_qp_pkg::*;
#(
    parameter int Qps = 1024
) (
    input logic clk_i,
    input logic rst_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,
    input time_t now_i,

    input logic        write_i,
    input logic [23:0] index_i,
    input qp_t         qp_i,

    output logic        valid_o,
    input  logic        ready_i,
    output logic [23:0] index_o,

    // No timer runs out before then.
    output logic  has_alarm_o,
    output time_t alarm_o,
    output logic  busy_o
);
  localparam int Bits = $clog2(Qps);

  typedef struct packed {
    logic is_armed;
    time_t deadline;
  } timer_t;

  timer_t timer, written, earliest_d, earliest_q;
  logic [Bits-1:0] index_q;
  logic sweeps_q, is_due, is_over, advances;

  assign is_due = earliest_q.is_armed && !time_before(now_i, earliest_q.deadline);
  assign is_over = timer.is_armed && !time_before(now_i, timer.deadline);
  assign advances = sweeps_q && !(is_over && valid_o);

  riptide_table #(
      .T(timer_t),
      .Entries(Qps)
  ) u_table (
      .clk_i,
      .clear_i,
      .clear_index_i,
      .read_index_i(32'(index_q) + 32'(advances)),
      .read_o(timer),
      .write_i,
      .write_index_i(32'(index_i)),
      .write_data_i(written)
  );

  function automatic timer_t earlier(timer_t a, timer_t b);
    return !a.is_armed || b.is_armed && time_before(b.deadline, a.deadline) ? b : a;
  endfunction

  assign written = earlier({has_timer(qp_i), qp_i.requester.deadline},
      {has_gap_timer(qp_i.gaps) && qp_i.gaps.is_timed, qp_i.gaps.deadline});

  // A timer that has run out is left out. Its QP gets a turn, which writes it again.
  always_comb begin
    earliest_d = !sweeps_q && is_due ? '0 : earliest_q;
    if (sweeps_q && !is_over) earliest_d = earlier(earliest_d, timer);
    if (write_i) earliest_d = earlier(earliest_d, written);
  end

  always_ff @(posedge clk_i) begin
    earliest_q <= earliest_d;
    if (ready_i) valid_o <= 1'b0;
    if (!sweeps_q && is_due) sweeps_q <= 1'b1;
    if (advances) begin
      {index_q, sweeps_q} <= {index_q + Bits'(1), index_q != '1};
      if (is_over) {valid_o, index_o} <= {1'b1, 24'(index_q)};
    end
    if (rst_i) {earliest_q, index_q, sweeps_q, valid_o} <= '0;
  end

  assign {has_alarm_o, alarm_o} = earliest_q;
  assign busy_o = sweeps_q || is_due || valid_o;
endmodule
