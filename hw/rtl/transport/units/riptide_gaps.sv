// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Looks after a QP's lanes: lets what came early have its turn, and asks for what is missing. A
// step passes a run of like marks, up to the end of their word.
module riptide_gaps
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_host_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_turn_pkg::*;
  import riptide_step_pkg::*;
(
    input  logic    clk_i,
    input  lap_t    laps_i[Stages],
    input  time_t   now_i,
    output qp_t     qp_o,
    output effect_t effect_o
);
  // The round trip until one has been measured, and the least that is believed.
  localparam logic [19:0] FirstRoundTrip = 20'd50;
  localparam logic [19:0] MinRoundTrip = 20'd4;

  // The markers of a lane that never fall behind its base.
  typedef struct packed {
    logic scanned;
    logic overdue;
    logic seen_then;
    logic scanned_then;
    logic again;
    logic again_end;
    logic probe;
  } passed_t;

  typedef struct packed {
    psn_t turn;
    lane_t lane;
    logic is_again;
    // The lane's base is the packet whose turn it is.
    logic is_due;
    logic is_empty;
    // Where the run must end, how far that is, and the marks from here on that end it.
    near_t stop;
    near_t most;
    logic [32:0] ends;
    logic [5:0] length;
    logic is_none;
    logic reaches_word_end;
    logic reaches_stop;
    near_t after;
    logic [31:0] mask;
    passed_t passed;
    psn_t psn;
    logic is_before_next;
    logic [1:0] is_overdue;
    logic [19:0] round_trip;
    logic [19:0] waited;
    time_t delay;
  } notes_t;

  notes_t notes[5:12];

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic is_passed(near_t marker, notes_t known);
    return near_t'(marker - known.lane.base) < near_t'(known.length);
  endfunction

  function automatic notes_t noted(int stage, lap_t lap, notes_t known);
    gaps_t gaps = lap.qp.gaps;
    lane_t lane = known.lane;
    logic is_scan = lap.step inside {StepSkip, StepMeasure};
    if (stage == 5) begin
      known.turn = turn_of(lap.qp, lap.turn.scratch.lane);
      known.lane = gaps.lanes[lap.turn.scratch.lane];
    end else if (stage == 6) begin
      known.is_again = lane.again != lane.again_end;
      known.is_due = lap.step == StepAdvance && lane.base == near_t'(known.turn);
      known.is_empty = lane.base == lane.seen;
      // The gaps before this are losses.
      known.stop = lane.seen - lane.overdue > Reordering ? lane.seen - Reordering : lane.overdue;
      known.round_trip = gaps.round_trip == 0 ? FirstRoundTrip
          : gaps.round_trip < MinRoundTrip ? MinRoundTrip : gaps.round_trip;
    end else if (stage == 7) begin
      if (is_scan && known.is_again) known.stop = lane.again_end;
      else if (lap.step == StepAdvance && !known.is_due
          && near_before(near_t'(known.turn), lane.seen))
        known.stop = near_t'(known.turn);
      else if (lap.step != StepMeasure) known.stop = lane.seen;
      known.round_trip = (known.round_trip >> 1) + (known.round_trip >> 3);
      known.psn = psn_t'(near_t'((lap.step == StepMeasure ? lap.turn.scratch.start : lane.seen)
          - near_t'(known.turn)));
    end else if (stage == 8) begin
      known.most = known.stop - lap.marked;
      known.ends = {1'b1, lap.step == StepMeasure ? lap.marks.present
          : lap.step == StepSkip ? ~lap.marks.present
          : known.is_due ? ~lap.marks.present | lap.marks.held : lap.marks.held} >> lap.marked[4:0];
      known.psn += known.turn;
      // The wait doubles from the third try on.
      known.delay = time_t'(known.round_trip) << (gaps.tries - 3'(gaps.tries != 0));
    end else if (stage == 9) begin
      known.length = 6'(lowest(256'(known.ends)));
      known.is_none = known.ends[0];
      known.waited = now_i[19:0] - gaps.probed + 20'd1;
    end else if (stage == 10) begin
      // A held packet that has been passed goes alone, since its hold is to be freed.
      if (known.is_none && !is_scan && !known.is_due) known.length = 6'd1;
      known.reaches_stop = near_t'(known.length) >= known.most;
      if (known.reaches_stop) known.length = known.most[5:0];
      known.round_trip = gaps.round_trip - (gaps.round_trip >> 3) + (known.waited >> 3);
    end else begin
      automatic logic [5:0] end_ = 6'(lap.marked[4:0]) + known.length;
      known.after = lap.marked + near_t'(known.length);
      known.reaches_word_end = end_[5];
      known.mask = '1 << lap.marked[4:0] & (end_[5] ? '1 : ~('1 << end_[4:0]));
      known.passed = '{scanned: is_passed(lane.scanned, known),
          overdue: is_passed(lane.overdue, known), seen_then: is_passed(lane.seen_then, known),
          scanned_then: is_passed(lane.scanned_then, known), again: is_passed(lane.again, known),
          again_end: is_passed(lane.again_end, known), probe: is_passed(gaps.probe, known)};
      known.is_before_next = psn_before(known.psn, lap.qp.requester.next);
      for (int i = 0; i < 2; i++)
        known.is_overdue[i] = near_before(gaps.lanes[i].overdue, gaps.lanes[i].seen_then);
      known.delay += 1;
      known.most = lap.marked - lap.turn.scratch.start + near_t'(known.length);
    end
    return known;
  endfunction

  function automatic lane_t advanced(notes_t known);
    lane_t lane = known.lane;
    lane.base = known.after;
    if (known.passed.scanned) lane.scanned = known.after;
    if (known.passed.overdue) lane.overdue = known.after;
    if (known.passed.seen_then) lane.seen_then = known.after;
    if (known.passed.scanned_then) lane.scanned_then = known.after;
    if (known.passed.again) lane.again = known.after;
    if (known.passed.again_end) lane.again_end = known.after;
    return lane;
  endfunction

  // Stage 12.
  function automatic void decide(lap_t lap, notes_t known, output qp_t qp,
      output effect_t effect);
    gaps_t gaps = lap.qp.gaps;
    lane_t lane = known.lane;
    logic index = lap.turn.scratch.lane;
    frame_t frame = frame_for(lap.qp, known.psn);
    logic asks = 1'b0, has_scanned = 1'b0;

    qp = lap.qp;
    effect = no_effect(lap);
    effect.marks.present = lap.marks.present & ~known.mask;
    effect.marks.held = lap.marks.held & ~known.mask;

    unique case (lap.step)
      StepForget, StepAdvance:
      if (known.is_empty || !lane.is_open) begin
        if (!known.is_due || !lane.is_rewinding) lane = '0;
        if (lap.step == StepForget && index == LaneRequests) qp.responder.forgets = 1'b0;
        if (lap.step == StepForget && index == LaneResponses) begin
          qp.requester.forgets = 1'b0;
          qp.requester.is_stalled = 1'b0;
        end
      end else if (known.is_due && known.is_none) begin
        // The packet whose turn it is may be held. Its mark is missing again if it fails.
        if (lap.marks.held[lap.marked[4:0]]) begin
          effect.writes_marks = 1'b1;
          effect.marks.present[lap.marked[4:0]] = 1'b0;
          effect.marks.held[lap.marked[4:0]] = 1'b0;
          effect.recalls = 1'b1;
          effect.scratch.hold = lap.held_mark.hold;
          effect.next = index == LaneResponses ? StepRetire
              : lap.held_mark.has_response ? StepReplay : StepPlace;
        end
      end else begin
        lane = advanced(known);
        effect.writes_marks = 1'b1;
        effect.frees_hold = known.is_none;
        effect.scratch.hold = lap.held_mark.hold;
        effect.next = lap.step;
        if (lap.step == StepAdvance) begin
          qp.gaps.tries = '0;
          if (gaps.probe_lane == index && known.passed.probe) qp.gaps.is_answered = 1'b1;
        end
        if (known.is_due && index == LaneRequests) begin
          // Each of its message's other packets says all that there is to know of it.
          qp.responder = answer(qp.responder, SyndromeAck);
          qp.responder.expected += psn_t'(known.length);
          qp.responder.acknowledged = known.turn + psn_t'(6'(known.length - 6'd1));
          qp.responder.message = MessageWrite;
        end else if (known.is_due) begin
          qp.requester.placed += reach_t'(known.length);
          qp.requester.is_stalled = 1'b0;
        end
      end
      StepExtend:
      if (lane.is_open) lane.seen = near_t'(lap.qp.requester.heard);
      else lane = open_lane(near_t'(known.turn));
      StepTick: begin
        qp.gaps.is_timed = 1'b1;
        qp.gaps.is_second = !gaps.is_second;
        qp.gaps.deadline = now_i + known.delay;
        qp.gaps.tries = gaps.tries + 3'(gaps.is_second);
        for (int i = 0; i < 2; i++)
          qp.gaps.lanes[i] = ticked(gaps.lanes[i], known.is_overdue[i], gaps.is_second);
      end
      // Past the packets that are there, and then along the gap.
      StepSkip: begin
        has_scanned = !known.is_none;
        if (known.is_none) effect.next = StepMeasure;
        effect.scratch.start = lap.marked;
        effect.scratch.at = lap.marked;
      end
      StepMeasure:
      if (known.reaches_word_end && !known.reaches_stop) begin
        effect.scratch.at = known.after;
        effect.next = StepMeasure;
      end else begin
        has_scanned = 1'b1;
        asks = 1'b1;
        frame.opcode = {Selective, CodeRepair};
        frame.flow.offset = 32'(known.most);
        if (index == LaneResponses)
          qp.requester = add_repair(qp.requester,
              '{start: lap.turn.scratch.start, stop: known.after, of_responses: 1'b1});
        if (!known.is_again && !gaps.is_probing) begin
          qp.gaps.is_probing = 1'b1;
          qp.gaps.is_answered = 1'b0;
          qp.gaps.probe_lane = index;
          qp.gaps.probe = lap.turn.scratch.start;
          qp.gaps.probed = now_i[19:0];
        end
      end
      default: begin
        asks = 1'b1;
        frame.opcode = {Selective, CodeRewind};
        lane.owes_rewind = 1'b0;
        if (index == LaneResponses && known.is_before_next)
          qp.requester = rewind(qp.requester, known.psn);
      end
    endcase

    if (has_scanned && known.is_again) lane.again = known.after;
    if (has_scanned && !known.is_again) lane.scanned = known.after;
    if (lap.step != StepTick && index == LaneRequests) qp.gaps.lanes[LaneRequests] = lane;
    if (lap.step != StepTick && index == LaneResponses) qp.gaps.lanes[LaneResponses] = lane;
    frame.flow.generation = lap.qp.responder.generation;
    effect = with_frame(effect, frame, 1'b1);
    effect.opens = asks && index == LaneRequests;
    effect.move.job.framing.valid = effect.opens;

    if (gaps.is_probing && gaps.is_answered) begin
      qp.gaps.is_probing = 1'b0;
      qp.gaps.round_trip = gaps.round_trip == 0 ? known.waited : known.round_trip;
    end
    if (!qp.gaps.lanes[0].is_open && !qp.gaps.lanes[1].is_open) begin
      qp.gaps.is_timed = 1'b0;
      qp.gaps.tries = '0;
      qp.gaps.is_probing = 1'b0;
    end
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic lane_t ticked(lane_t lane, logic is_overdue, logic is_second);
    if (is_overdue) lane.overdue = lane.seen_then;
    lane.seen_then = lane.seen;
    if (is_second) begin
      lane.again = lane.base;
      lane.again_end = lane.scanned_then;
      lane.scanned_then = lane.scanned;
      lane.owes_rewind = lane.is_rewinding;
    end
    return lane;
  endfunction

  assign notes[5] = '0;

  for (genvar i = 5; i < 12; i++) begin : gen_stage
    always_ff @(posedge clk_i)
      if (is_for(laps_i[i], UnitGaps)) notes[i+1] <= noted(i, laps_i[i], notes[i]);
  end

  always_comb begin
    qp_o = laps_i[12].qp;
    effect_o = no_effect(laps_i[12]);
    if (is_for(laps_i[12], UnitGaps)) decide(laps_i[12], notes[12], qp_o, effect_o);
  end
endmodule
