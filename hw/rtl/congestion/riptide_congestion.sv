// SPDX-License-Identifier: BSD-2-Clause

// Paces the QPs that CNPs have slowed. It owns their rates, and shows the transport two flags.
//
// Requests are priced and then wait in a queue. One QP at a time is read, changed and written back,
// so there is no hazard. A charge takes four cycles, unless it uses up the QP's credit. Then the QP
// catches up with its timers and its earnings, and is throttled if it is still in debt. Throttled
// QPs are polled in turn, once in each 128 ns, and polls alternate with requests.
module riptide_congestion
  import riptide_pkg::*;
  import riptide_host_pkg::*;
  import riptide_rate_pkg::*;
#(
    parameter int Qps = 1024,
    parameter int LinkSpeed = 100_000
) (
    input logic             clk_i,
    input logic             rst_i,
    input clear_t           clear_i,
    input logic      [63:0] now_i,
    input settings_t        settings_i,

    // Every request is taken. With `has_room_o`, four more fit.
    input  logic          valid_i,
    input  rate_request_t request_i,
    output logic          has_room_o,

    // The flags come two cycles later.
    input  logic   pace_read_i,
    input  index_t pace_index_i,
    output pace_t  pace_o,

    output logic   wake_valid_o,
    input  logic   wake_ready_i,
    output index_t wake_o,

    // A QP is throttled, so the core needs an alarm within 128 ns.
    output logic    dozes_o,
    output counts_t counts_o,
    output logic    busy_o
);
  localparam int Bits = $clog2(Qps);
  localparam int PricingCycles = 5;

  typedef struct packed {
    logic is_throttled;
    // It is in the queue of those to poll, where a reset leaves it until its next poll.
    logic is_queued;
    rate_t rate;
  } entry_t;

  localparam entry_t Flags = '{is_throttled: 1'b1, is_queued: 1'b1,
      rate: '{is_slowed: 1'b1, default: '0}};

  typedef enum logic [2:0] {
    Idle,
    Read,
    Load,
    Check,
    Update,
    Store
  } state_e;

  state_e state_q;
  priced_t priced, request, request_q;
  entry_t stored;
  rate_t rate;
  logic [45:7] now_q;
  logic [30:7] round_start_q;
  logic [Bits-1:0] polled;
  // The QPs in the queue, and those of them that this round has yet to poll.
  logic [Bits:0] queued_q, round_q;
  logic [31:0] index;
  logic is_priced, has_request, has_no_request, has_polled, is_round_due_q, is_polling_q;
  logic is_throttled_q, is_queued_q, enqueues_q, wakes_q, polls, serves, is_in_debt, updates;
  logic is_updated, stores, unused_ready, unused_empty, unused;

  // A poll needs the wake port free. A request does not, so the transport may make that port wait.
  assign polls = state_q == Idle && round_q != 0 && has_polled && !wake_valid_o
      && !(has_request && is_polling_q);
  assign serves = state_q == Idle && has_request && !polls;
  assign index = polls ? 32'(polled) : 32'(request.qp);
  assign is_in_debt = rate.is_slowed && rate.credit < 0;
  assign updates = state_q == Load && (is_polling_q || request_q.operation == RateCnp)
      || state_q == Check && is_in_debt && !is_throttled_q;
  assign stores = state_q inside {Check, Store};
  assign unused = ^{now_i[63:46], now_i[6:0]};

  riptide_rate_price u_price (
      .clk_i,
      .rst_i,
      .valid_i,
      .request_i,
      .valid_o (is_priced),
      .priced_o(priced)
  );

  riptide_fifo #(
      .T(priced_t),
      .Depth(Small ? 16 : 32),
      .Margin(PricingCycles + 5)
  ) u_requests (
      .clk_i,
      .rst_i,
      .valid_i(is_priced),
      .ready_o(has_room_o),
      .data_i (priced),
      .valid_o(has_request),
      .ready_i(serves),
      .data_o (request),
      .empty_o(has_no_request)
  );

  riptide_fifo #(
      .T(logic [Bits-1:0]),
      .Depth(Qps)
  ) u_throttled (
      .clk_i,
      .rst_i,
      .valid_i(enqueues_q),
      .ready_o(unused_ready),
      .data_i (request_q.qp[Bits-1:0]),
      .valid_o(has_polled),
      .ready_i(polls),
      .data_o (polled),
      .empty_o(unused_empty)
  );

  riptide_table #(
      .T(entry_t),
      .Entries(Qps),
      .Cleared(Flags)
  ) u_rates (
      .clk_i,
      .clear_i,
      .read_i(polls || serves),
      .read_index_i(index),
      .read_data_o(stored),
      .write_i(stores),
      .write_index_i(32'(request_q.qp)),
      .write_data_i(entry_t'{is_throttled: is_throttled_q, is_queued: is_queued_q, rate: rate})
  );

  riptide_table #(
      .T(pace_t),
      .Entries(Qps)
  ) u_paces (
      .clk_i,
      .clear_i,
      .read_i(pace_read_i),
      .read_index_i(32'(pace_index_i)),
      .read_data_o(pace_o),
      .write_i(stores),
      .write_index_i(32'(request_q.qp)),
      .write_data_i(pace_t'{is_slowed: rate.is_slowed, is_throttled: is_throttled_q})
  );

  riptide_rate #(
      .LinkSpeed(LinkSpeed)
  ) u_rate (
      .clk_i,
      .rst_i,
      .now_i(now_q),
      .settings_i,
      .loads_i(state_q == Load),
      .rate_i(stored.rate),
      .request_i(request_q),
      .updates_i(updates),
      .is_done_o(is_updated),
      .rate_o(rate),
      .counts_o
  );

  always_ff @(posedge clk_i) begin
    enqueues_q <= 1'b0;
    wakes_q <= 1'b0;
    unique case (state_q)
      Idle:
      if (polls || serves) begin
        // A poll is a charge of nothing.
        request_q <= polls ? '{operation: RateCharge, qp: index_t'(polled), default: '0} : request;
        is_polling_q <= polls;
        state_q <= Read;
      end
      Read: begin
        now_q   <= now_i[45:7];
        state_q <= Load;
      end
      Load: begin
        is_throttled_q <= stored.is_throttled && request_q.operation != RateReset;
        is_queued_q <= stored.is_queued && !is_polling_q;
        state_q <= updates ? Update : Check;
      end
      Check: state_q <= updates ? Update : Idle;
      Update:
      if (is_updated) begin
        if (request_q.operation == RateCharge) begin
          is_throttled_q <= is_in_debt;
          is_queued_q <= is_queued_q || is_in_debt;
          enqueues_q <= is_in_debt && !is_queued_q;
          wakes_q <= is_throttled_q && !is_in_debt;
        end
        state_q <= Store;
      end
      default: state_q <= Idle;
    endcase

    // The wake appears in the cycle after the flag's write.
    if (wake_ready_i) wake_valid_o <= 1'b0;
    if (wakes_q) begin
      wake_valid_o <= 1'b1;
      wake_o <= request_q.qp;
    end

    if (enqueues_q) queued_q <= queued_q + 1'b1;
    if (polls) begin
      queued_q <= queued_q - 1'b1;
      round_q  <= round_q - 1'b1;
    end
    is_round_due_q <= now_i[30:7] != round_start_q && queued_q != 0;
    if (state_q == Idle && is_round_due_q && round_q == 0) begin
      round_q <= queued_q;
      round_start_q <= now_i[30:7];
    end

    if (state_q == Idle) dozes_o <= queued_q != 0;
    busy_o <= valid_i || is_priced || !has_no_request || state_q != Idle || round_q != 0
        || is_round_due_q || wake_valid_o;

    if (rst_i) begin
      state_q <= Idle;
      is_polling_q <= 1'b0;
      wake_valid_o <= 1'b0;
      queued_q <= '0;
      round_q <= '0;
    end
  end

`ifndef SYNTHESIS
  assert property (@(posedge clk_i) disable iff (rst_i) wakes_q |-> !wake_valid_o);
  assert property (@(posedge clk_i) disable iff (rst_i) round_q <= queued_q);
`endif
endmodule
