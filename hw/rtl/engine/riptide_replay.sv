// SPDX-License-Identifier: BSD-2-Clause

// Takes a READ or an atomic, new or repeated, and leaves a record of it for `riptide_respond`.
module riptide_replay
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

    input  qp_t        qp_i,
    output responder_t responder_o,
    output progress_t  progress_o,
    input  packet_t    packet_i,

    output walk_request_t       walk_o,
    input  walk_result_t        walk_i,
    output line_request_t       line_o,
    input  line_result_t        line_i,
    // `record_i` comes a cycle after its index.
    output logic          [4:0] record_index_o,
    input  record_t             record_i,
    output record_write_t       record_o
);
  typedef enum logic [3:0] {
    Start,
    Check,
    Read,
    Write,
    Record,
    Look,
    Compare,
    Repeat,
    Repair
  } state_e;

  state_e state_d, state_q;
  responder_t responder;
  record_t record;
  access_t access;
  sge_t range;
  logic [63:0] address_q, original_q;
  // How far before the head the record is that a duplicate is being compared with.
  logic [4:0] age_q, place;
  psn_t packets;
  logic [1:0] again;
  logic has_room_for_repair, is_read, is_duplicate, is_allowed, unused;

  assign responder = qp_i.responder;
  assign is_read = packet_i.opcode.operation == OpRead;
  assign is_duplicate = packet_i.psn != responder.expected;
  assign access = '{remote_read: is_read, remote_atomic: !is_read, default: '0};
  assign range = '{key: packet_i.extension.rdma.key, length: is_read
      ? packet_i.extension.rdma.length : 32'd8, address: packet_i.extension.rdma.address};
  assign packets = packet_count(range.length, mtu_shift(qp_i));
  assign is_allowed = packet_i.opcode.operation != OpUnsupported && responder.has_records
      && qp_i.attributes.responder_reads != 0
      && (qp_i.attributes.access & access) != 0
      && (is_read ? range.length <= MaxMessage : range.address[2:0] == 0);
  assign again = packet_i.opcode.is_selective ? packet_i.flow.again : AgainRewind;
  assign has_room_for_repair = responder.repairs_end - responder.repairing != 3'(Repairs)
      && packets <= psn_t'(Window);
  assign place = responder.head - age_q;
  assign record_index_o = active_i ? 5'(place[3:0]) : '0;
  assign unused = ^{packet_i, walk_i, line_i, record_i};

  always_comb begin
    record = '{!is_read, packet_i.psn, range};
    if (!is_read) record.range.address = original_q;
    {walk_o, line_o, record_o} = '0;
    if (active_i) begin
      unique case (state_q)
        Check: begin
          walk_o = walk_range(qp_i, range, access, is_read ? WalkCheck : WalkLocate);
          walk_o.length = is_read ? '0 : 14'd8;
        end
        Read: line_o = '{valid: 1'b1, fresh: 1'b1, address: address_q, default: '0};
        Write: begin
          walk_o = walk_range(qp_i, range, access, WalkStore);
          walk_o.length = 14'd8;
          walk_o.value = packet_i.extension.atomic.value + (packet_i.opcode.operation == OpFetchAdd
              ? original_q : '0);
        end
        Record: record_o = '{1'b1, 5'(responder.head[3:0]), record};
        // A READ is carried out again from where the requester asks.
        Repeat: record_o = '{is_read, 5'(place[3:0]), record};
        Repair: record_o = '{1'b1, {3'b100, responder.repairs_end[1:0]}, record};
        default: ;
      endcase
    end
  end

  always_comb begin
    automatic logic [7:0] refusal = '0;
    {state_d, responder_o, progress_o} = {state_q, responder, progress_t'(0)};
    unique case (state_q)
      Start:
      if (is_duplicate) begin
        // One that cannot be answered may be a stray, so it does not end the QP.
        progress_o.counts = count(CounterDuplicates);
        progress_o.done = !is_allowed || packets > responder.expected - packet_i.psn
            || again == AgainNo
            || again == AgainRepair && !has_room_for_repair;
        state_d = is_read ? Check : Look;
      end else if (!is_allowed || responder.message != MessageNone) begin
        refusal = SyndromeInvalid;
      end else begin
        state_d = Check;
      end
      Check:
      if (walk_i.done) begin
        if (is_duplicate)
          {progress_o.done, state_d} = {walk_i.refused, again == AgainRepair ? Repair : Look};
        else if (walk_i.refused) refusal = SyndromeAccess;
        else if (!is_read && walk_i.address[2:0] != 0) refusal = SyndromeInvalid;
        else state_d = is_read ? Record : Read;
      end
      // Atomic among this NIC's QPs, since nothing else has a turn meanwhile.
      Read:
      if (line_i.done) begin
        automatic logic is_equal = line_i.word == packet_i.extension.atomic.compare;
        state_d = packet_i.opcode.operation == OpFetchAdd || is_equal ? Write : Record;
        if (line_i.failed) refusal = SyndromeOperational;
      end
      Write: if (walk_i.done) state_d = Record;
      Record: begin
        progress_o.done = 1'b1;
        {responder_o.expected, responder_o.msn} =
            {responder.expected + packets, responder.msn + 24'd1};
        // Its response says all that an ACK would have.
        {responder_o.nak_sent, responder_o.owes_ack} = '0;
        {responder_o.head, responder_o.answers_end} = {2{responder.head + 5'd1}};
        responder_o.records = responder.records + 5'(responder.records != 5'(MaxReads));
        if (!has_answers(responder))
          {responder_o.answering, responder_o.answered} = {responder.head, 24'd0};
        // It has taken the place of an answer that nobody can be waiting for.
        else if (responder.head - responder.answering == 5'(MaxReads))
          {responder_o.answering, responder_o.answered} = {responder.answering + 5'd1, 24'd0};
      end
      Look: {progress_o.done, state_d} = {age_q > responder.records, Compare};
      Compare: begin
        automatic psn_t span = record_i.is_atomic ? 24'd1
            : packet_count(record_i.range.length, mtu_shift(qp_i));
        // An earlier duplicate may have asked for less of the READ than this one does.
        automatic logic overlaps = packet_i.psn - record_i.psn < span
            || record_i.psn - packet_i.psn < packets;
        state_d = record_i.is_atomic == is_read || !overlaps ? Look : again == AgainRepair ? Repair
            : Repeat;
      end
      Repeat: begin
        // The requester has gone back, and will ask for everything after this again.
        {progress_o.done, responder_o.nak_sent, responder_o.owes_ack} = 3'b100;
        responder_o.answers_end = place + 1;
        if (!has_answers(responder) || age_q >= responder.head - responder.answering) begin
          {responder_o.answering, responder_o.answered} = {place, 24'd0};
        end
      end
      default: {progress_o.done, responder_o.repairs_end} = {1'b1, responder.repairs_end + 3'd1};
    endcase
    unique case (refusal)
      SyndromeInvalid: {responder_o, progress_o.counts} = {refuse(responder, refusal,
          raise(EventKindQpRequestError)), count(CounterInvalidRequests)};
      SyndromeAccess: {responder_o, progress_o.counts} =
          {refuse(responder, refusal, raise(EventKindQpAccessError)), count(CounterAccessErrors)};
      SyndromeOperational: {responder_o, progress_o.counts} =
          {refuse(responder, refusal, raise(EventKindQpFatal)), count(CounterLocalErrors)};
      default: ;
    endcase
    progress_o.done |= refusal != 0;
  end

  always_ff @(posedge clk_i) begin
    state_q <= active_i ? state_d : Start;
    if (state_q == Start) age_q <= 5'd1;
    if (state_q == Compare && state_d == Look) age_q <= age_q + 1;
    if (state_q == Check) address_q <= walk_i.address;
    if (state_q == Compare) original_q <= record_i.range.address;
    if (state_q == Read) original_q <= line_i.word;
  end
endmodule
