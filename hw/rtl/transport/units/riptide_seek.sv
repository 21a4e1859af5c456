// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Finds the request that a PSN belongs to, for a repair or for a response that comes early. It goes
// on from where it last stopped, so in a stream of those each request is read about once.
module riptide_seek
  import riptide_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_turn_pkg::*;
  import riptide_step_pkg::*;
(
    input  logic    clk_i,
    input  lap_t    laps_i[Stages],
    input  run_t    run_i,
    output seeker_t seeker_o,
    output effect_t effect_o
);
  logic is_there_q, goes_on_q, has_next_q, has_any_q;

  always_ff @(posedge clk_i) begin
    if (is_for(laps_i[11], UnitSeek)) begin
      automatic seeker_t seeker = laps_i[11].qp.requester.seeker;
      automatic logic unused = ^seeker;
      is_there_q <= seeker.is_valid && laps_i[11].index < seeker.run.latest;
      // It starts over at most once, so that it ends whatever the slots have come to hold.
      goes_on_q <= seeker.is_valid
          && (laps_i[11].turn.scratch.is_used || signed'(laps_i[11].index) >= 0);
      has_next_q <= seeker.index + 16'd1 != laps_i[11].qp.requester.begun;
      has_any_q <= laps_i[11].qp.requester.oldest != laps_i[11].qp.requester.begun;
    end
  end

  always_comb begin
    seeker_o = laps_i[12].qp.requester.seeker;
    effect_o = no_effect(laps_i[12]);
    effect_o.needs_slot = 1'b1;
    effect_o.scratch.is_used = 1'b1;
    effect_o.next = is_scheduled(laps_i[12].turn.origin.cause) ? StepTransmit : StepEarly;
    if (laps_i[12].step == StepSought) begin
      seeker_o.run  = run_i;
      effect_o.next = StepSeek;
    end else if (!is_there_q) begin
      if (goes_on_q) begin
        seeker_o.index += 16'd1;
        seeker_o.first += seeker_o.run.latest;
      end else begin
        seeker_o.index = laps_i[12].qp.requester.oldest;
        seeker_o.first = laps_i[12].qp.requester.oldest_psn;
        seeker_o.run.is_valid = 1'b0;
      end
      // No request has that packet: it is stale, or a slot has changed since it was sent.
      seeker_o.is_valid = goes_on_q ? has_next_q : has_any_q;
      if (seeker_o.is_valid) effect_o.next = StepSought;
    end
  end
endmodule
