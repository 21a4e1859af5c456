// SPDX-License-Identifier: BSD-2-Clause

// DCQCN, after Zhu et al. (SIGCOMM 2015): a CNP cuts a QP's rate, and time and data restore it. A
// slowed QP has a turn here whenever it is out of credit, and catches up with its timers then.
module riptide_pace
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_qp_pkg::*;
#(
    parameter int LinkSpeed = 100_000
) (
    input logic clk_i,
    input logic active_i,

    input  rate_t            rate_i,
    output rate_t            rate_o,
    output progress_t        progress_o,
    input  logic             is_cnp_i,
    input  time_t            now_i,
    // In units of 128 ns.
    input  logic      [23:0] fine_now_i,
    input  settings_t        settings_i
);
  localparam logic [20:0] One = 21'd1 << 20;
  localparam logic [19:0] Full = 20'(LinkSpeed);
  // A QP can save up for about 4 KiB.
  localparam int MostCredit = 1 << 19;

  typedef enum logic [1:0] {
    CatchUp,
    Cut,
    Credit
  } state_e;

  state_e state_d, state_q;
  time_t elapsed;
  logic [23:0] steps;
  logic [19:0] least, kept;
  logic signed [33:0] credit;
  logic unused;

  assign elapsed = now_i - rate_i.period_start;
  assign steps = fine_now_i - rate_i.credited;
  assign credit = 34'(rate_i.credit)
      + signed'({1'b0, 32'(steps > 4095 ? 12'hfff : steps[11:0]) * 32'(rate_i.current), 1'b0});
  assign least = 20'(settings_i.min_rate) < Full ? 20'(settings_i.min_rate) : Full;
  assign kept = rate_i.current - 20'((37'(rate_i.current) * 37'(rate_i.alpha[20:4])) >> 17);
  assign unused = ^settings_i;

  function automatic logic [5:0] counted(logic [5:0] taken);
    return taken + 6'(taken != '1);
  endfunction

  always_comb begin
    automatic logic steps_up = 1'b0;
    automatic logic [1:0] is_past;
    automatic logic [20:0] target;
    {state_d, rate_o, progress_o} = {state_q, rate_i, progress_t'(0)};
    unique case (state_q)
      CatchUp:
      if (!rate_i.is_slowed || !settings_i.congestion_control
          || elapsed >> 10 > time_t'(settings_i.recovery_period)
          || rate_i.alpha == 0 && rate_i.current == Full) begin
        // After 1,024 periods without a packet, a QP starts afresh.
        rate_o = '{current: Full, alpha: One, credited: fine_now_i, default: '0};
        {progress_o.done, state_d} = {!(is_cnp_i && settings_i.congestion_control), Cut};
        if (is_cnp_i && !settings_i.congestion_control)
          progress_o.counts = count(CounterCnpsIgnored);
      end else if (elapsed >= time_t'(settings_i.recovery_period)) begin
        rate_o.period_start = rate_i.period_start + time_t'(settings_i.recovery_period);
        rate_o.alpha = rate_i.alpha == 0 ? '0
            : rate_i.alpha - ((rate_i.alpha - 21'd1) >> settings_i.gain_shift) - 21'd1;
        {steps_up, rate_o.time_steps} = {1'b1, counted(rate_i.time_steps)};
      end else if (rate_i.bytes[30:10] >= settings_i.recovery_kib) begin
        {steps_up, rate_o.bytes, rate_o.data_steps} = {1'b1, 31'd0, counted(rate_i.data_steps)};
      end else begin
        state_d = is_cnp_i ? Cut : Credit;
      end
      Cut: begin
        {progress_o.done, progress_o.counts, rate_o.is_slowed} = {1'b1, count(CounterCnpsHandled),
            1'b1};
        {rate_o.current, rate_o.target} =
            {kept < least ? least : kept, rate_i.current < least ? least : rate_i.current};
        rate_o.alpha = rate_i.alpha + ((One - rate_i.alpha) >> settings_i.gain_shift);
        {rate_o.period_start, rate_o.bytes, rate_o.time_steps, rate_o.data_steps} = {now_i, 43'd0};
      end
      default: begin
        progress_o.done = 1'b1;
        {rate_o.credit, rate_o.credited} =
            {credit > 34'(MostCredit) ? 22'(MostCredit) : 22'(credit), fine_now_i};
      end
    endcase
    is_past = {rate_o.time_steps > 6'(settings_i.fast_steps),
        rate_o.data_steps > 6'(settings_i.fast_steps)};
    target = 21'(rate_i.target) + (is_past == 0 ? '0
        : 21'(&is_past ? settings_i.hyper_increase : settings_i.additive_increase));
    if (target > 21'(Full)) target = 21'(Full);
    if (steps_up)
      {rate_o.target, rate_o.current} =
          {target[19:0], 20'((21'(rate_i.current) + target + 21'd1) >> 1)};
  end

  always_ff @(posedge clk_i) state_q <= active_i ? state_d : CatchUp;
endmodule
