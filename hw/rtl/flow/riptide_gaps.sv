// SPDX-License-Identifier: BSD-2-Clause

// Looks after a QP's lanes: lets what came early have its turn, and asks for what is missing. It
// reads a mark a cycle.
module riptide_gaps
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
(
    input logic clk_i,
    input logic active_i,

    input  qp_t        qp_i,
    output gaps_t      gaps_o,
    output requester_t requester_o,
    output responder_t responder_o,
    output progress_t  progress_o,
    input  time_t      now_i,
    input  logic       can_send_i,

    output hold_request_t hold_o,
    input  hold_result_t  hold_i,
    output frame_t        frame_o
);
  // The round trip until one has been measured, and the least that is believed.
  localparam logic [19:0] FirstRoundTrip = 20'd50;
  localparam logic [19:0] MinRoundTrip = 20'd4;

  typedef enum logic [3:0] {
    Start,
    Forget,
    Look,
    Advance,
    Extend,
    Tick,
    Skip,
    Measure,
    Ask,
    Rewind
  } state_e;

  state_e state_d, state_q;
  gaps_t gaps;
  lane_t lane, lane_d;
  psn_t turn;
  hold_request_t hold;
  near_t at_d, at_q, start_q, stop;
  logic [19:0] round_trip, waited;
  logic index_d, index_q, is_again, is_scan_q, is_missing, unused;

  assign gaps = qp_i.gaps;
  assign lane = gaps.lanes[index_q];
  assign turn = turn_of(qp_i, index_q);
  assign is_again = lane.again != lane.again_end;
  assign stop = is_again ? lane.again_end : lost_before(lane);
  assign is_missing = hold_i.mark.kind == MarkMissing;
  assign round_trip = gaps.round_trip == 0 ? FirstRoundTrip : gaps.round_trip < MinRoundTrip
      ? MinRoundTrip : gaps.round_trip;
  assign waited = now_i[19:0] - gaps.probed + 20'd1;
  assign unused = ^hold_i;

  function automatic psn_t whole_psn(near_t psn);
    return turn + psn_t'(near_t'(psn - near_t'(turn)));
  endfunction

  function automatic near_t past(near_t marker, near_t base);
    return marker + near_t'(marker == base);
  endfunction

  function automatic lane_t advanced(lane_t old);
    {old.scanned, old.overdue} = {past(old.scanned, old.base), past(old.overdue, old.base)};
    {old.seen_then, old.scanned_then} =
        {past(old.seen_then, old.base), past(old.scanned_then, old.base)};
    {old.again, old.again_end} = {past(old.again, old.base), past(old.again_end, old.base)};
    old.base += 12'd1;
    return old;
  endfunction

  function automatic lane_t ticked(lane_t old, logic is_second);
    if (near_before(old.overdue, old.seen_then)) old.overdue = old.seen_then;
    old.seen_then = old.seen;
    if (is_second) begin
      {old.again, old.again_end, old.scanned_then} = {old.base, old.scanned_then, old.scanned};
      old.owes_rewind = old.is_rewinding;
    end
    return old;
  endfunction

  always_comb begin
    frame_o = '0;
    if (active_i && state_q inside {Ask, Rewind} && index_q == LaneRequests) begin
      frame_o = frame_for(qp_i, whole_psn(state_q == Ask ? start_q : lane.seen));
      frame_o.opcode = {Selective, state_q == Ask ? CodeRepair : CodeRewind};
      frame_o.flow.generation = qp_i.responder.generation;
      if (state_q == Ask) frame_o.flow.offset = 32'(near_t'(at_q - start_q));
    end
  end

  always_comb begin
    hold = '0;
    {state_d, lane_d, at_d, index_d} = {state_q, lane, at_q, index_q};
    {gaps_o, requester_o, responder_o, progress_o} = {gaps, qp_i.requester, qp_i.responder,
        progress_t'(0)};
    unique case (state_q)
      Start:
      if (must_tidy(qp_i, LaneRequests) || must_tidy(qp_i, LaneResponses)) begin
        index_d = !must_tidy(qp_i, LaneRequests);
        state_d = must_forget(qp_i, index_d) ? Forget : must_advance(qp_i, index_d) ? Look : Extend;
      end else if (wants_tick(gaps, now_i)) begin
        state_d = Tick;
      end else begin
        {index_d, state_d} = {!can_ask(qp_i, LaneRequests, can_send_i), Look};
      end
      Forget: begin
        hold.purges = lane.has_holds;
        if (hold_i.purged || !lane.has_holds) begin
          {progress_o.done, lane_d} = {1'b1, lane_t'(0)};
          if (index_q == LaneRequests) responder_o.forgets = 1'b0;
          else {requester_o.forgets, requester_o.is_stalled} = '0;
        end
      end
      Look:
      if (!is_scan_q) begin
        {hold.frees, hold.mark, lane_d.recall} = {lane.recall == RecallSpent, lane.recalled,
            RecallNone};
        {at_d, state_d} = {lane.base, Advance};
      end else if (is_again || near_before(lane.scanned, stop)) begin
        {at_d, state_d} = {is_again ? lane.again : lane.scanned, Skip};
      end else begin
        state_d = Rewind;
      end
      Advance:
      if (lane.base == lane.seen) begin
        progress_o.done = 1'b1;
        if (lane.base != near_t'(turn) || !lane.is_rewinding) lane_d = '0;
      end else if (lane.base != near_t'(turn) || hold_i.mark.kind == MarkPlaced) begin
        {lane_d, at_d, gaps_o.tries} = {advanced(lane), lane.base + 12'd1, 3'd0};
        {hold.frees, hold.mark} = {hold_i.mark.kind >= MarkHeld, hold_i.mark};
        if (gaps.probe_lane == index_q && gaps.probe == lane.base) gaps_o.is_answered = 1'b1;
        if (lane.base == near_t'(turn) && index_q == LaneRequests) begin
          // Each of its message's other packets says all that there is to know of it.
          responder_o = answer(qp_i.responder, SyndromeAck);
          {responder_o.expected, responder_o.message} = {turn + 24'd1, MessageWrite};
          responder_o.acknowledged = turn;
        end else if (lane.base == near_t'(turn)) begin
          {requester_o.placed, requester_o.is_stalled} = {qp_i.requester.placed + 11'd1, 1'b0};
        end
      end else begin
        progress_o.done = 1'b1;
        if (!is_missing)
          {lane_d.recall, lane_d.recalled, hold.writes} = {RecallDue, hold_i.mark, 1'b1};
      end
      Extend:
      if (!lane.is_open) begin
        lane_d = open_lane(near_t'(turn));
      end else if (must_extend(qp_i)) begin
        {hold.writes, at_d, lane_d.seen} = {1'b1, lane.seen, lane.seen + 12'd1};
      end else begin
        progress_o.done = 1'b1;
      end
      Tick: begin
        {progress_o.done, gaps_o.is_timed, gaps_o.is_second} = {2'b11, !gaps.is_second};
        // The wait doubles from the third try on.
        gaps_o.deadline = now_i
            + (time_t'(20'((round_trip >> 1) + (round_trip >> 3))) << (gaps.tries
            - 3'(gaps.tries != 0))) + 1;
        gaps_o.tries = gaps.tries + 3'(gaps.is_second);
        for (int i = 0; i < 2; i++) gaps_o.lanes[i] = ticked(gaps.lanes[i], gaps.is_second);
      end
      // Past the packets that are there, and then along the gap.
      Skip:
      if (at_q != (is_again ? stop : lane.seen) && !is_missing) begin
        at_d = at_q + 1;
      end else if (near_before(at_q, stop)) begin
        state_d = Measure;
      end else begin
        progress_o.done = 1'b1;
      end
      Measure:
      if (at_q != stop && is_missing) at_d = at_q + 1;
      else state_d = Ask;
      Ask: begin
        progress_o.done = 1'b1;
        if (index_q == LaneResponses)
          requester_o = add_repair(qp_i.requester, '{start_q, at_q, 1'b1});
        if (!is_again && !gaps.is_probing) begin
          {gaps_o.is_probing, gaps_o.is_answered, gaps_o.probe_lane} = {2'b10, index_q};
          {gaps_o.probe, gaps_o.probed} = {start_q, now_i[19:0]};
        end
      end
      default: begin
        {progress_o.done, lane_d.owes_rewind} = 2'b10;
        if (index_q == LaneResponses && psn_before(whole_psn(lane.seen), qp_i.requester.next)) begin
          requester_o = rewind(qp_i.requester, whole_psn(lane.seen));
        end
      end
    endcase
    if (progress_o.done && state_q inside {Skip, Ask}) begin
      if (is_again) lane_d.again = at_q;
      else lane_d.scanned = at_q;
    end
    if (!(state_q inside {Start, Tick})) gaps_o.lanes[index_q] = lane_d;
    if (gaps.is_probing && gaps.is_answered) begin
      gaps_o.is_probing = 1'b0;
      gaps_o.round_trip = gaps.round_trip == 0 ? waited
          : gaps.round_trip - (gaps.round_trip >> 3) + (waited >> 3);
    end
    if (!gaps_o.lanes[0].is_open && !gaps_o.lanes[1].is_open)
      {gaps_o.is_timed, gaps_o.tries, gaps_o.is_probing} = '0;

    {hold.lane, hold.psn} = {index_q, at_d[$clog2(Window)-1:0]};
    if (hold.writes) hold.mark.kind = MarkMissing;
  end

  assign hold_o = active_i ? hold : '0;

  always_ff @(posedge clk_i) begin
    state_q <= active_i ? state_d : Start;
    {at_q, index_q} <= {at_d, index_d};
    if (state_q == Start)
      is_scan_q <= !must_tidy(qp_i, LaneRequests) && !must_tidy(qp_i, LaneResponses);
    if (state_q == Skip) start_q <= at_q;
  end
endmodule
