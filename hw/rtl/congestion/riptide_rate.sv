// SPDX-License-Identifier: BSD-2-Clause

// DCQCN for one QP at a time, after Zhu et al. (SIGCOMM 2015): a CNP cuts the rate, and time and
// data restore it.
//
// An update first catches up with the timers, in six cycles for each step. Then it either cuts the
// rate or adds the credit that was earned. Both of those multiply, by one bit in each cycle.
module riptide_rate
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_rate_pkg::*;
#(
    parameter int LinkSpeed = 100_000
) (
    input logic             clk_i,
    input logic             rst_i,
    // In units of 128 ns. It must not change during an update.
    input logic      [45:7] now_i,
    input settings_t        settings_i,

    // Takes a QP's state, less the cost of the request.
    input logic    loads_i,
    input rate_t   rate_i,
    input priced_t request_i,

    input  logic  updates_i,
    output logic  is_done_o,
    output rate_t rate_o,

    output counts_t counts_o
);
  localparam logic [20:0] One = 21'd1 << 20;
  localparam logic [19:0] Full = 20'(LinkSpeed);
  // A QP can save up for about 4 KiB.
  localparam int CreditBits = 19;

  typedef enum logic [3:0] {
    Idle,
    Measure,
    Compare,
    Decide,
    ChooseIncrease,
    Increase,
    Limit,
    BeginCut,
    Scale,
    Subtract,
    Cut,
    Earn,
    Save
  } state_e;

  state_e state_q;
  time_t elapsed_q;
  logic [23:0] ticks_q;
  logic [20:0] operand_q, gained_q, raised_q;
  logic [19:0] least_q, part_q, kept_q;
  logic [16:0] increase_q, factor_q;
  logic [4:0] bits_q;
  logic [32:0] addend_q;
  logic signed [34:0] credit_q;
  logic [1:0] is_past;
  logic is_cnp, is_enabled_q, is_stale_q, has_time_q, has_data_q, has_stepped_q, unused;

  assign is_done_o = state_q == Idle;
  assign is_cnp = request_i.operation == riptide_host_pkg::RateCnp;
  assign is_past = {rate_o.time_steps > 6'(settings_i.fast_steps),
      rate_o.data_steps > 6'(settings_i.fast_steps)};
  assign unused = ^{settings_i, request_i.qp};

  function automatic logic [5:0] counted(logic [5:0] steps);
    return &steps ? steps : steps + 1'b1;
  endfunction

  always_ff @(posedge clk_i) begin
    counts_o <= '0;
    if (state_q != Idle) gained_q <= operand_q >> settings_i.gain_shift;

    unique case (state_q)
      Idle: begin
        if (loads_i) begin
          rate_o <= rate_i;
          rate_o.is_slowed <= rate_i.is_slowed
              && request_i.operation != riptide_host_pkg::RateReset;
          rate_o.credit <= rate_i.credit - balance_t'(request_i.price);
          rate_o.bytes <= rate_i.bytes + 31'(request_i.length);
        end
        has_stepped_q <= 1'b0;
        if (updates_i) state_q <= Measure;
      end
      Measure: begin
        if (has_stepped_q)
          rate_o.current <= 20'((21'(rate_o.current) + 21'(rate_o.target) + 1'b1) >> 1);
        elapsed_q <= now_i[45:10] - rate_o.period_start;
        ticks_q <= now_i[30:7] - rate_o.credited;
        operand_q <= rate_o.alpha - 1'b1;
        is_enabled_q <= settings_i.congestion_control;
        least_q <= 20'(settings_i.min_rate) < Full ? 20'(settings_i.min_rate) : Full;
        state_q <= Compare;
      end
      Compare: begin
        // After 1,024 periods without a packet, a QP starts afresh.
        is_stale_q <= !rate_o.is_slowed || !is_enabled_q
            || elapsed_q[35:10] > 26'(settings_i.recovery_period)
            || rate_o.alpha == 0 && rate_o.current == Full;
        has_time_q <= elapsed_q >= time_t'(settings_i.recovery_period);
        has_data_q <= rate_o.bytes[30:10] >= settings_i.recovery_kib;
        factor_q <= ticks_q[23:12] != 0 ? 17'hfff : 17'(ticks_q[11:0]);
        addend_q <= 33'({rate_o.current, 1'b0});
        credit_q <= 35'(rate_o.credit);
        state_q <= Decide;
      end
      Decide:
      if (is_stale_q) begin
        rate_o <= '{current: Full, alpha: One, credited: now_i[30:7], default: '0};
        if (is_cnp && !is_enabled_q) counts_o <= count(CounterCnpsIgnored);
        state_q <= is_cnp && is_enabled_q ? BeginCut : Idle;
      end else if (has_time_q) begin
        rate_o.period_start <= rate_o.period_start + time_t'(settings_i.recovery_period);
        if (rate_o.alpha != 0) rate_o.alpha <= operand_q - gained_q;
        rate_o.time_steps <= counted(rate_o.time_steps);
        state_q <= ChooseIncrease;
      end else if (has_data_q) begin
        rate_o.bytes <= '0;
        rate_o.data_steps <= counted(rate_o.data_steps);
        state_q <= ChooseIncrease;
      end else begin
        state_q <= is_cnp ? BeginCut : Earn;
      end

      ChooseIncrease: begin
        increase_q <= is_past == 0 ? '0
            : &is_past ? settings_i.hyper_increase : settings_i.additive_increase;
        state_q <= Increase;
      end
      Increase: begin
        raised_q <= 21'(rate_o.target) + 21'(increase_q);
        state_q  <= Limit;
      end
      Limit: begin
        rate_o.target <= raised_q > 21'(Full) ? Full : raised_q[19:0];
        has_stepped_q <= 1'b1;
        state_q <= Measure;
      end

      BeginCut: begin
        factor_q <= rate_o.alpha[20:4];
        operand_q <= One - rate_o.alpha;
        part_q <= '0;
        bits_q <= 5'($bits(factor_q) - 1);
        state_q <= Scale;
      end
      // This ends with the rate times half of alpha.
      Scale: begin
        part_q   <= 20'((21'(part_q) + (factor_q[0] ? 21'(rate_o.current) : '0)) >> 1);
        factor_q <= factor_q >> 1;
        bits_q   <= bits_q - 1'b1;
        if (bits_q == 0) state_q <= Subtract;
      end
      Subtract: begin
        kept_q <= rate_o.current - part_q;
        raised_q <= 21'(rate_o.current < least_q ? least_q : rate_o.current);
        state_q <= Cut;
      end
      Cut: begin
        rate_o.is_slowed <= 1'b1;
        rate_o.current <= kept_q < least_q ? least_q : kept_q;
        rate_o.target <= raised_q[19:0];
        rate_o.alpha <= rate_o.alpha + gained_q;
        rate_o.period_start <= now_i[45:10];
        rate_o.bytes <= '0;
        rate_o.time_steps <= '0;
        rate_o.data_steps <= '0;
        counts_o <= count(CounterCnpsHandled);
        state_q <= Idle;
      end

      Earn: begin
        if (factor_q[0]) credit_q <= credit_q + 35'(addend_q);
        addend_q <= addend_q << 1;
        factor_q <= factor_q >> 1;
        if (factor_q[11:1] == 0) state_q <= Save;
      end
      default: begin
        rate_o.credit <= !credit_q[34] && credit_q[33:CreditBits] != 0
            ? balance_t'(1 << CreditBits) : balance_t'(credit_q);
        rate_o.credited <= now_i[30:7];
        state_q <= Idle;
      end
    endcase
    if (rst_i) state_q <= Idle;
  end
endmodule
