// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Finds the QPs whose timer has run out. It sweeps the deadlines only once the earliest has passed.
module riptide_timers
  import riptide_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_schedule_pkg::*;
#(
    parameter int Qps = 1024
) (
    input logic   clk_i,
    input logic   rst_i,
    input clear_t clear_i,
    input time_t  now_i,

    /* verilator lint_off UNUSEDSIGNAL */
    input outcome_t outcome_i,
    /* verilator lint_on UNUSEDSIGNAL */

    output logic   valid_o,
    input  logic   ready_i,
    output index_t index_o,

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

  // The earliest of those that were written since the sweep began, and of those that it has passed.
  timer_t written_q, swept_q, earliest_q;
  timer_t request_q, gap_q, newest_q, read, judged_q;
  logic [Bits-1:0] sweep_q, found;
  logic [1:0][Bits-1:0] write_index_q;
  logic [2:0][Bits-1:0] read_index_q;
  logic [2:0] reads_q;
  logic [1:0] writes_q;
  logic sweeps_q, is_due_q, is_over_q, begins, reads, has_room, is_empty;

  function automatic timer_t earlier(timer_t a, timer_t b);
    return !a.is_armed || b.is_armed && time_before(b.deadline, a.deadline) ? b : a;
  endfunction

  function automatic logic is_over(timer_t timer);
    return timer.is_armed && !time_before(now_i, timer.deadline);
  endfunction

  assign begins  = is_due_q && !sweeps_q && reads_q == 0;
  assign reads   = sweeps_q && has_room;
  assign index_o = index_t'(found);
  assign has_alarm_o = earliest_q.is_armed;
  assign alarm_o = earliest_q.deadline;

  riptide_table #(
      .T(timer_t),
      .Entries(Qps)
  ) u_table (
      .clk_i,
      .clear_i,
      .read_i(reads),
      .read_index_i(32'(sweep_q)),
      .read_data_o(read),
      .write_i(writes_q[1]),
      .write_index_i(32'(write_index_q[1])),
      .write_data_i(newest_q)
  );

  riptide_fifo #(
      .T(logic [Bits-1:0]),
      .Depth(8),
      .Margin(5)
  ) u_found (
      .clk_i,
      .rst_i,
      .valid_i(reads_q[2] && is_over_q),
      .ready_o(has_room),
      .data_i (read_index_q[2]),
      .valid_o,
      .ready_i,
      .data_o (found),
      .empty_o(is_empty)
  );

  always_ff @(posedge clk_i) begin
    request_q <= '{is_armed: outcome_i.qp.valid && has_timer(outcome_i.qp),
        deadline: outcome_i.qp.requester.deadline};
    gap_q <= '{is_armed: outcome_i.qp.valid && has_gap_timer(outcome_i.qp.gaps)
        && outcome_i.qp.gaps.is_timed, deadline: outcome_i.qp.gaps.deadline};
    newest_q <= earlier(request_q, gap_q);
    writes_q <= {writes_q[0], outcome_i.commits};
    write_index_q <= {write_index_q[0], outcome_i.index[Bits-1:0]};

    reads_q <= {reads_q[1:0], reads};
    read_index_q <= {read_index_q[1:0], sweep_q};
    judged_q <= read;
    is_over_q <= is_over(read);
    if (reads) begin
      sweep_q  <= sweep_q + 1'b1;
      sweeps_q <= sweep_q != '1;
    end

    // A timer that has run out is left out. Its QP gets a turn, which writes it again.
    if (reads_q[2] && !is_over_q) swept_q <= earlier(swept_q, judged_q);
    if (writes_q[1]) written_q <= earlier(written_q, newest_q);
    is_due_q <= is_over(written_q) || is_over(swept_q);
    earliest_q <= earlier(written_q, swept_q);
    busy_o <= is_due_q || sweeps_q || reads_q != 0 || !is_empty;
    if (begins || rst_i) begin
      sweeps_q <= !rst_i;
      written_q.is_armed <= 1'b0;
      swept_q.is_armed <= 1'b0;
      sweep_q <= '0;
    end
  end
endmodule
