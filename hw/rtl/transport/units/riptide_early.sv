// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Takes a request or a response that is ahead of its turn: places what may be placed, holds the
// rest, and marks it. If it can do neither, the sender has to go back.
module riptide_early
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_host_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_work_pkg::*;
  import riptide_turn_pkg::*;
  import riptide_step_pkg::*;
(
    input  logic           clk_i,
    input  lap_t           laps_i[Stages],
    input  logic    [31:0] flow_threshold_i,
    // Whether a hold for a tail is free, and whether one for a whole packet is.
    input  logic    [ 1:0] has_hold_i,
    output qp_t            qp_o,
    output effect_t        effect_o
);
  typedef struct packed {
    psn_t turn;
    lane_t lane;
    // How far the packet and the lane's end are ahead of that turn.
    psn_t distance;
    near_t frontier;
    logic is_beyond;
    logic is_at_frontier;
    logic has_no_room;
    // A READ request also stands for the packets after its first, up to `stop`.
    psn_t packets;
    near_t stop;
    near_t marks;
    logic [31:0] mask;
    logic has_more_marks;
    logic is_present;
    logic reaches_seen;
    logic covers_scanned;
    logic is_probe;
    logic is_news;
    psn_t heard;
    logic [31:0] offset;
    logic [32:0] message_end;
    reach_t clearance;
    logic is_last;
    logic may_place;
    logic is_large;
    logic adds_up;
    length_t placed;
    length_t rest;
    logic is_large_hold;
  } notes_t;

  notes_t notes[7:12];

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic notes_t noted(int stage, lap_t lap, notes_t known);
    packet_t packet = lap.packet;
    seeker_t seeker = lap.qp.requester.seeker;
    send_header_t header = lap.slot.header;
    logic index = lap.turn.scratch.lane;
    near_t psn = near_t'(packet.psn);
    if (stage == 7) begin
      known.turn = turn_of(lap.qp, index);
      known.offset = index == LaneResponses ? lap.offset : packet.flow.offset;
      known.clearance = reach(32'(lap.index));
      // A response's own opcode tells where a READ request ends, and not where the message does.
      known.is_last = index == LaneResponses ? lap.index + 24'd1 == seeker.run.latest
          : packet.opcode.last;
    end else if (stage == 8) begin
      known.lane = lap.qp.gaps.lanes[index];
      if (!known.lane.is_open) known.lane = open_lane(near_t'(known.turn));
      known.distance = packet.psn - known.turn;
      known.message_end = 33'(known.offset) + 33'(packet.length);
      known.clearance = clearance(seeker.run, known.clearance);
      known.is_present = lap.marks.present[psn[4:0]];
    end else if (stage == 9) begin
      known.frontier = known.lane.seen - known.lane.base;
      known.packets = packet.opcode.operation == OpRead ? lap.packets : 24'd1;
      known.stop = psn + near_t'(known.packets);
      if (index == LaneResponses) begin
        known.may_place = lap.reads_slot && !lap.slot.failed && header.opcode == SendOpcodeRead
            && packet.opcode.operation == OpReadResponse
            && known.distance <= psn_t'(known.clearance)
            && (known.is_last ? known.message_end == 33'(header.length)
            : packet.length == mtu(lap.qp) && known.message_end < 33'(header.length));
      end else begin
        known.may_place = packet.opcode.operation == OpWrite
            && known.distance <= psn_t'(packet.flow.clearance) && fits_mtu(lap.qp, packet)
            && fits_write(lap.qp, range_of(packet), known.is_last, known.message_end);
      end
    end else if (stage == 10) begin
      known.is_beyond = known.distance > psn_t'(known.frontier);
      known.is_at_frontier = known.distance == psn_t'(known.frontier);
      // The count of a READ of nearly 4 GiB wraps to 0.
      known.has_no_room = 25'(known.distance) + 25'(known.packets) > 25'(Window)
          || known.packets == 0;
      known.marks = known.stop - {lap.marked[11:5], 5'd0};
      known.placed = !known.may_place ? '0 : !known.is_last ? packet.length
          : packet.length > length_t'(Tail) ? packet.length - length_t'(Tail) : '0;
      known.rest = packet.length - lap.turn.scratch.placed;
    end else begin
      known.has_no_room |= known.lane.is_rewinding && known.is_beyond;
      known.has_more_marks = known.marks > 32;
      known.mask = '1 << lap.marked[4:0] & (known.marks >= 32 ? '1 : ~('1 << known.marks[4:0]));
      known.reaches_seen = near_before(known.lane.seen, known.stop);
      known.covers_scanned = near_t'(known.lane.scanned - psn) < near_t'(known.packets);
      known.is_probe = lap.qp.gaps.probe_lane == index && lap.qp.gaps.probe == psn;
      known.is_news = psn_before(lap.qp.requester.heard, packet.psn);
      known.heard = lap.qp.requester.unacknowledged + psn_t'(known.frontier);
      known.is_large = lap.length >= flow_threshold_i;
      known.adds_up = lap.slot.sge.length == header.length;
      known.is_large_hold = known.rest > length_t'(Tail);
      known.may_place = known.placed != 0;
    end
    return known;
  endfunction

  // Stage 12.
  function automatic void decide(lap_t lap, notes_t known, output qp_t qp,
      output effect_t effect);
    lane_t lane = known.lane;
    logic is_answer = lap.turn.scratch.lane == LaneResponses;
    logic has_placed = 1'b0, marks = 1'b0, gives_up = 1'b0;

    qp = lap.qp;
    effect = no_effect(lap);
    effect.move = payload_move(lap.packet, known.offset, known.placed);
    effect.move.job.operation = MoveNone;
    effect.move.is_large = known.is_large;
    effect.marks = lap.marks;
    effect.marks.present |= known.mask;

    unique case (lap.step)
      StepEarly: begin
        effect.needs_slot = 1'b1;
        if (!is_answer) effect.counts = count(CounterOutOfSequence);
        if (known.has_no_room) begin
          gives_up = 1'b1;
        end else if (known.is_present) begin
          effect.counts |= is_answer ? count(CounterDropStaleResponse) : count(CounterDuplicates);
        end else begin
          if (known.is_probe) qp.gaps.is_answered = 1'b1;
          effect.next = StepHold;
          effect.scratch.placed = '0;
          // Without room for the tail, nothing is placed. If placing fails, all is held, to fail
          // in its turn.
          if (known.may_place && (!known.is_last || has_hold_i[0])) begin
            logic walks = is_answer && !lap.slot.is_simple;
            has_placed = !walks && lap.verdict.allows && (!is_answer || known.adds_up);
            if (has_placed || walks) begin
              effect.move.job.operation = MoveWrite;
              effect.scratch.placed = known.placed;
            end
            if (walks)
              effect = with_walk(effect, lap, data_start(lap.slot.header),
                  lap.slot.header.sges, StepEarlyPlaced);
            qp.requester.may_write |= is_answer;
          end
        end
      end
      StepEarlyPlaced: begin
        effect.next = StepHold;
        has_placed = !lap.turn.walk.refused;
        if (!has_placed) effect.scratch.placed = '0;
      end
      StepHold: begin
        marks = has_hold_i[known.is_large_hold];
        gives_up = !marks;
        effect.takes_hold = marks;
        effect.is_large_hold = known.is_large_hold;
        effect.marks.held[lap.marked[4:0]] = 1'b1;
        effect.move.job.length = known.rest;
        effect.move.job.position = lap.packet.payload + position_t'(lap.turn.scratch.placed);
        if (marks) effect.move.job.operation = MoveHold;
        if (marks && lap.turn.scratch.placed == 0) effect.counts = count(CounterOutOfOrderHeld);
      end
      default: marks = 1'b1;
    endcase

    if (has_placed) effect.counts |= count(CounterOutOfOrderPlacements);
    if (marks || has_placed && !known.is_last) begin
      effect.writes_marks = 1'b1;
      effect.scratch.at = {lap.marked[11:5] + 7'd1, 5'd0};
      effect.next = known.has_more_marks ? StepMark : StepDone;
      if (known.reaches_seen) begin
        lane.seen = known.stop;
        lane.is_rewinding = 1'b0;
        lane.owes_rewind = 1'b0;
      end
      if (known.covers_scanned) lane.scanned = known.stop;
      if (is_answer && known.is_news) qp.requester.heard = lap.packet.psn;
    end
    // In a gap it stays a part of that gap. Beyond the frontier, only the first of a run of such
    // packets asks, unless it is the very one that was asked for.
    if (gives_up && (known.is_at_frontier || known.is_beyond && !lane.is_rewinding)) begin
      lane.is_rewinding = 1'b1;
      lane.owes_rewind = 1'b1;
      lane.overdue = lane.seen;
      effect.counts |= count(CounterRewinds);
    end
    if (gives_up && is_answer && lane.is_rewinding) qp.requester.heard = known.heard;
    if (is_answer) qp.gaps.lanes[LaneResponses] = lane;
    else qp.gaps.lanes[LaneRequests] = lane;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  assign notes[7] = '0;

  for (genvar i = 7; i < 12; i++) begin : gen_stage
    always_ff @(posedge clk_i)
      if (is_for(laps_i[i], UnitEarly)) notes[i+1] <= noted(i, laps_i[i], notes[i]);
  end

  always_comb begin
    qp_o = laps_i[12].qp;
    effect_o = no_effect(laps_i[12]);
    if (is_for(laps_i[12], UnitEarly)) decide(laps_i[12], notes[12], qp_o, effect_o);
  end
endmodule
