// SPDX-License-Identifier: BSD-2-Clause

// Takes a request or a response that is ahead of its turn: places what may be placed, holds the
// rest, and marks it. If it can do neither, the sender has to go back.
module riptide_early
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_work_pkg::*;
(
    input logic clk_i,
    input logic active_i,

    input  qp_t       qp_i,
    output gaps_t     gaps_o,
    output psn_t      heard_o,
    output progress_t progress_o,
    input  packet_t   packet_i,
    input  settings_t settings_i,

    output slot_request_t slot_o,
    input  slot_result_t  slot_i,
    output walk_request_t walk_o,
    input  walk_result_t  walk_i,
    output hold_request_t hold_o,
    input  hold_result_t  hold_i,
    output dma_t          dma_o,
    input  logic          dma_ready_i
);
  localparam access_t RemoteWrite = '{remote_write: 1'b1, default: '0};

  typedef enum logic [3:0] {
    Start,
    Header,
    Look,
    Judge,
    Place,
    Hold,
    Fill,
    Mark,
    NoRoom
  } state_e;

  state_e state_d, state_q;
  lane_t lane, lane_d;
  seeker_t seeker;
  send_header_t header_q;
  sge_t whole;
  mark_t mark_d, mark_q;
  psn_t distance, frontier, index, packets;
  near_t psn, marking_q;
  length_t placed_d, placed_q, rest;
  logic [32:0] message_end;
  logic [31:0] offset;
  hold_t hold;
  logic has_room, is_response, is_last, may_place, unused;

  assign is_response = packet_i.opcode.operation >= OpReadResponse;
  assign lane = qp_i.gaps.lanes[is_response];
  assign seeker = qp_i.requester.seeker;
  assign psn = near_t'(packet_i.psn);
  assign distance = packet_i.psn - turn_of(qp_i, is_response);
  assign frontier = psn_t'(near_t'(lane.seen - lane.base));
  assign index = packet_i.psn - seeker.first;
  assign whole = range_of(packet_i);
  assign packets = packet_i.opcode.operation == OpRead ? packet_count(whole.length, mtu_shift(qp_i))
      : 24'd1;
  assign offset = is_response ? offset_of(qp_i, index) : packet_i.flow.offset;
  assign message_end = 33'(offset) + 33'(packet_i.length);
  // A response's own opcode tells where a READ request ends, and not where the message does.
  assign is_last = is_response ? index + 1 == seeker.run.latest : packet_i.opcode.last;
  assign rest = packet_i.length - placed_q;
  assign {has_room, hold} = rest > length_t'(Tail) ? {hold_i.has_room[1], hold_i.free[1]}
      : {hold_i.has_room[0], hold_i.free[0]};
  assign unused = ^{slot_i, walk_i, settings_i, hold_i};

  always_comb begin
    if (is_response) begin
      may_place = seeker.is_valid && header_q.opcode == SendOpcodeRead
          && packet_i.opcode.operation == OpReadResponse
          && distance <= psn_t'(clearance(seeker.run, index))
          && (is_last ? message_end == 33'(header_q.length) : packet_i.length == mtu(qp_i));
    end else begin
      may_place = packet_i.opcode.operation == OpWrite && distance <=
          psn_t'(packet_i.flow.clearance)
          && fits_mtu(qp_i, packet_i) && fits_write(qp_i, whole, is_last, message_end);
    end
  end

  always_comb begin
    {slot_o, walk_o, dma_o} = '0;
    if (active_i) begin
      unique case (state_q)
        Header: slot_o = '{1'b1, send_work(qp_i, seeker.index), 3'd0, 1'b0};
        Place: begin
          if (is_response) walk_o = walk_send(qp_i, header_q, seeker.index, WalkScatter);
          else walk_o = walk_range(qp_i, whole, RemoteWrite, WalkScatter);
          {walk_o.offset, walk_o.length, walk_o.position} = {offset, placed_q, packet_i.payload};
          walk_o.large_ = '{(is_response ? header_q.length
              : whole.length) >= settings_i.flow_threshold, is_response};
          // Without room for the tail, nothing is placed.
          if (is_last && !has_room) walk_o = '0;
        end
        Hold: begin
          dma_o = '{1'b1, DmaHold, 64'(position_of(hold)), 13'(rest),
              packet_i.payload + position_t'(placed_q), '0};

          if (!has_room) dma_o = '0;
        end
        default: ;
      endcase
    end
  end

  always_comb begin
    hold_o = '0;
    if (active_i) begin
      {hold_o.lane, hold_o.psn, hold_o.packet} = {is_response, psn[$clog2(Window)-1:0], packet_i};
      {hold_o.packet.placed, hold_o.packet.payload} = {placed_q, position_of(hold)};
      unique case (state_q)
        Hold: {hold_o.takes, hold_o.mark.hold} = {has_room && dma_ready_i, hold};
        Fill: {hold_o.psn, hold_o.writes} =
            {lane.seen[$clog2(Window)-1:0], near_before(lane.seen, psn)};
        Mark: {hold_o.psn, hold_o.writes, hold_o.mark} = {marking_q[$clog2(Window)-1:0], 1'b1,
            mark_q};
        default: ;
      endcase
    end
  end

  always_comb begin
    {state_d, lane_d, mark_d, placed_d} = {state_q, lane, mark_q, placed_q};
    {gaps_o, heard_o, progress_o} = {qp_i.gaps, qp_i.requester.heard, progress_t'(0)};
    unique case (state_q)
      Start: begin
        if (!lane.is_open) lane_d = open_lane(near_t'(turn_of(qp_i, is_response)));
        if (!is_response) progress_o.counts = count(CounterOutOfSequence);
        state_d = is_response ? Header : Look;
      end
      Header: if (slot_i.done) state_d = Look;
      Look: begin
        state_d = Judge;
        if (25'(distance) + 25'(packets) > 25'(Window) || lane.is_rewinding
            && near_before(lane.seen, psn)) state_d = NoRoom;
      end
      Judge:
      if (near_before(psn, lane.seen) && hold_i.mark.kind != MarkMissing) begin
        {progress_o.done, progress_o.counts} =
            {1'b1, count(is_response ? CounterDropStaleResponse : CounterDuplicates)};
      end else begin
        placed_d = !may_place ? '0 : !is_last ? packet_i.length : packet_i.length > length_t'(Tail)
            ? packet_i.length - length_t'(Tail) : '0;
        state_d  = placed_d != 0 ? Place : Hold;
        if (gaps_o.probe_lane == is_response && gaps_o.probe == psn) gaps_o.is_answered = 1'b1;
      end
      // If placing fails, all is held, to fail in its turn.
      Place:
      if (is_last && !has_room || walk_i.done && walk_i.refused) begin
        {state_d, placed_d} = {Hold, length_t'(0)};
      end else if (walk_i.done) begin
        {state_d, mark_d.kind, progress_o.counts} = {is_last ? Hold : Fill, MarkPlaced,
            count(CounterOutOfOrderPlacements)};
      end
      Hold:
      if (!has_room) begin
        state_d = NoRoom;
      end else if (dma_ready_i) begin
        {state_d, lane_d.has_holds} = {Fill, 1'b1};
        mark_d = '{!is_response && packet_i.opcode.operation > OpWrite ? MarkHeldRead : MarkHeld,
            hold};
        if (placed_q == 0) progress_o.counts = count(CounterOutOfOrderHeld);
      end
      Fill:
      if (near_before(lane.seen, psn)) lane_d.seen = lane.seen + 1;
 else state_d = Mark;
      // A READ request also stands for the packets after its first.
      Mark: begin
        mark_d.kind = MarkPlaced;
        if (lane.seen == marking_q)
          {lane_d.seen, lane_d.is_rewinding, lane_d.owes_rewind} = {marking_q + 12'd1, 2'b00};
        if (lane.scanned == marking_q) lane_d.scanned = marking_q + 1;
        if (is_response && psn_before(heard_o, packet_i.psn)) heard_o = packet_i.psn;
        progress_o.done = marking_q + 12'd1 == psn + near_t'(packets);
      end
      // In a gap it stays a part of that gap. Beyond the frontier, only the first of a run of such
      // packets asks, unless it is the very one that was asked for.
      default: begin
        progress_o.done = 1'b1;
        if (distance == frontier || distance > frontier && !lane.is_rewinding) begin
          {lane_d.is_rewinding, lane_d.owes_rewind, lane_d.overdue} = {2'b11, lane.seen};
          progress_o.counts = count(CounterRewinds);
        end
        if (is_response && lane_d.is_rewinding) heard_o = qp_i.requester.unacknowledged + frontier;
      end
    endcase
    gaps_o.lanes[is_response] = lane_d;
  end

  always_ff @(posedge clk_i) begin
    state_q <= active_i ? state_d : Start;
    {mark_q, placed_q} <= {mark_d, placed_d};
    marking_q <= state_q == Mark ? marking_q + 1 : psn;
    if (state_q == Header && slot_i.done) header_q <= slot_i.data;
  end
endmodule
