// SPDX-License-Identifier: BSD-2-Clause

// Responses and time-outs: how a requester moves on, goes back or gives up.
//
// One turn deals with the oldest request. A plain ACK is only noted, and caught up with in the QP's
// own turns. Any other response waits in its queue until the requests before it are retired.
module riptide_retire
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

    input  qp_t              qp_i,
    output requester_t       requester_o,
    output logic       [2:0] state_o,
    output progress_t        progress_o,
    input  time_t            now_i,
    input  logic             has_packet_i,
    input  packet_t          packet_i,
    input  logic             is_fenced_i,
    input  logic             is_leased_i,
    input  settings_t        settings_i,

    output slot_request_t slot_o,
    input  slot_result_t  slot_i,
    output walk_request_t walk_o,
    input  walk_result_t  walk_i,
    output cq_request_t   cq_o,
    input  result_t       cq_i
);
  // The RNR retry count that never runs out.
  localparam logic [7:0] Endless = 8'd7;

  typedef enum logic [2:0] {
    Start,
    Header,
    Judge,
    Place,
    Fence,
    Complete,
    Retire
  } state_e;

  state_e state_d, state_q;
  requester_t requester;
  send_header_t header_q;
  logic [6:0] syndrome;
  logic [31:0] offset, rest;
  psn_t index, left, heard, through;
  logic is_ack, is_failed, is_expected, is_used_d, is_used_q, unused;

  assign requester = qp_i.requester;
  assign syndrome = packet_i.extension.ack.syndrome[6:0];
  assign is_ack = packet_i.opcode.operation == OpAck;
  assign is_failed = is_failing(requester, requester.oldest);
  assign index = requester.unacknowledged - requester.oldest_psn;
  assign left = index < packets_of(qp_i, header_q) ? packets_of(qp_i, header_q) - index : '0;
  assign heard = requester.heard - requester.unacknowledged;
  // Any response acknowledges all before it, and an ACK its own packet too.
  assign through = packet_i.psn + psn_t'(is_ack && syndrome < 7'h20);
  assign offset = offset_of(qp_i, index);
  assign rest = header_q.length - offset;
  assign is_expected = header_q.opcode == SendOpcodeRead
      ? packet_i.opcode.operation == OpReadResponse
      && 32'(packet_i.length) == (left == 1 ? rest : 32'(mtu(qp_i)))
      : is_atomic(header_q) && packet_i.opcode.operation == OpAtomicAck;
  assign unused = ^{packet_i, walk_i, cq_i, settings_i};

  function automatic logic [7:0] completion_opcode(logic [7:0] opcode);
    unique case (opcode)
      SendOpcodeWrite, SendOpcodeWriteImmediate: return CompletionOpcodeWrite;
      SendOpcodeRead: return CompletionOpcodeRead;
      SendOpcodeCompareSwap: return CompletionOpcodeCompareSwap;
      SendOpcodeFetchAdd: return CompletionOpcodeFetchAdd;
      SendOpcodeInvalidate: return CompletionOpcodeInvalidate;
      SendOpcodeRegister: return CompletionOpcodeRegister;
      default: return CompletionOpcodeSend;
    endcase
  endfunction

  // The wait that an RNR NAK's timer code asks for: from 10 us for 1 up to 655.36 ms for 0.
  function automatic time_t rnr_delay(logic [4:0] code);
    if (code <= 1) return code == 0 ? time_t'(640_001) : time_t'(11);
    return (time_t'(code[0] ? 15 : 10) << code[4:1]) + 1;
  endfunction

  function automatic requester_t go_back(requester_t back);
    back = rewind(back, back.unacknowledged);
    {back.heard, back.awaited} = {2{back.unacknowledged}};
    {back.repair_count, back.is_stalled, back.timer, back.recovering, back.forgets} =
        {4'd0, TimerStopped, 1'b1, is_leased_i};
    return back;
  endfunction

  always_comb begin
    {slot_o, walk_o, cq_o} = '0;
    if (active_i && state_q == Header)
      slot_o = '{1'b1, send_work(qp_i, requester.oldest), 3'd0, 1'b0};
    if (active_i && state_q == Place) begin
      walk_o = walk_send(qp_i, header_q, requester.oldest, is_atomic(header_q) ? WalkStore
          : WalkScatter);
      walk_o = with_payload(walk_o, packet_i, offset);
      if (is_atomic(header_q))
        {walk_o.length, walk_o.value} = {14'd8, packet_i.extension.ack.original};
      walk_o.large_ = '{!is_atomic(header_q) && header_q.length >= settings_i.flow_threshold,
          LaneResponses};
    end
    if (active_i && state_q == Complete) begin
      cq_o = completion_for(
        qp_i,
        '{
            index: requester.oldest,
            opcode: completion_opcode(header_q.opcode),
            status: is_failed ? 8'(requester.failure) : StatusSuccess,
            length: header_q.length,
            default: '0
        }
      );
    end
  end

  always_comb begin
    automatic status_e failure = StatusSuccess;
    automatic psn_t advance = '0;
    automatic logic retries = 1'b0;
    automatic near_t start = near_t'(packet_i.psn);
    automatic logic [4:0] answered = '0;
    {state_d, requester_o, state_o, progress_o} = {state_q, requester, qp_i.state, progress_t'(0)};
    is_used_d = is_used_q;
    unique case (state_q)
      Start: begin
        {state_d, is_used_d} = {Header, 1'b0};
        if (has_packet_i) begin
          if (!is_sending(qp_i) || packet_i.psn - requester.unacknowledged >= requester.sent
              - requester.unacknowledged) begin
            {progress_o.done, progress_o.counts, is_used_d} =
                {1'b1, count(CounterDropStaleResponse), 1'b1};
          end else if (packet_i.opcode.operation >= OpRepair) begin
            {progress_o.done, is_used_d} = 2'b11;
            if (packet_i.opcode.operation == OpRepair) begin
              requester_o = add_repair(requester,
                  '{start, start + near_t'(reach(packet_i.flow.offset)), 1'b0});
            end else if (psn_before(packet_i.psn, requester.next)) begin
              requester_o = rewind(requester, packet_i.psn);
            end
          end else begin
            if (psn_before(requester.heard, through)) requester_o.heard = through;
            {progress_o.done, is_used_d} = {2{through != packet_i.psn}};
          end
        end else if (!can_retire(requester)) begin
          {progress_o.done, requester_o.timer} = {1'b1, TimerStopped};
          if (requester.timer == TimerAck)
            {retries, progress_o.counts} = {1'b1, count(CounterAckTimeouts)};
          // All that is on its way becomes stale.
          if (retries && requester.generation != 0)
            requester_o.generation = requester.generation == '1 ? 16'd2 : requester.generation + 1;
        end
      end
      Header:
      if (slot_i.done) begin
        state_d = Judge;
        if (slot_i.failed) requester_o = fail(requester, requester.oldest, StatusLocalOperation);
      end
      Judge: begin
        progress_o.done = 1'b1;
        if (requester.oldest == requester.begun && !is_failed) begin
          // Only a slot that has changed since it was sent gets here.
          {requester_o.heard, requester_o.placed, is_used_d} = {requester.unacknowledged, 11'd0,
              1'b1};
        end else if (is_failed || left == 0) begin
          {progress_o.done, state_d} = {1'b0, Fence};
        end else if (requester.placed != 0) begin
          {advance, requester_o.placed} =
              {psn_t'(requester.placed) < left ? psn_t'(requester.placed) : left, 11'd0};
        end else if (heard != 0 && !has_response(header_q)) begin
          advance = heard < left ? heard : left;
        end else if (heard != 0
            && !(has_packet_i && packet_i.psn == requester.unacknowledged)) begin
          progress_o.wants_slot = requester.generation != 0;
          if (requester.generation != 0 && is_leased_i
              && (!has_packet_i || syndrome < 7'h20 && !packet_i.is_held)) begin
            {requester_o.is_stalled, requester_o.check_oldest} = 2'b10;
          end else begin
            {requester_o.heard, is_used_d, retries} =
                {requester.unacknowledged, 1'b1, !requester.recovering};
            if (retries) progress_o.counts = count(CounterResponseGaps);
          end
        end else if (!has_packet_i) begin
          requester_o.check_oldest = 1'b0;
        end else begin
          is_used_d = 1'b1;
          if (syndrome < 7'h20) begin
            if (is_expected) {progress_o.done, state_d} = {1'b0, Place};
            else failure = StatusBadResponse;
          end else if (syndrome < 7'h40) begin
            progress_o.counts = count(CounterRnrNaksReceived);
            if (requester.timer == TimerRnr) begin
              failure = StatusSuccess;
            end else if (qp_i.attributes.rnr_retries != Endless
                && 8'(requester.rnr_retries) >= qp_i.attributes.rnr_retries) begin
              {failure, progress_o.counts} =
                  {StatusRnrRetriesExceeded, progress_o.counts | count(CounterRetriesExceeded)};
            end else begin
              requester_o = go_back(requester);
              // The peer is there, so earlier time-outs no longer count against it.
              {requester_o.retries, requester_o.rnr_retries} = {3'd0, requester.rnr_retries + 3'd1};
              {requester_o.timer, requester_o.deadline} =
                  {TimerRnr, now_i + rnr_delay(syndrome[4:0])};
            end
          end else if (8'(syndrome) == SyndromeSequence) begin
            {progress_o.counts, retries} = {count(CounterSequenceNaks), !requester.recovering};
          end else begin
            failure = 8'(syndrome) == SyndromeInvalid ? StatusRemoteInvalidRequest
                : 8'(syndrome) == SyndromeAccess ? StatusRemoteAccess : StatusRemoteOperation;
          end
        end
      end
      Place:
      if (walk_i.done) begin
        progress_o.done = 1'b1;
        if (walk_i.refused) begin
          {failure, progress_o.counts} = {StatusLocalProtection, count(CounterLocalErrors)};
        end else begin
          advance = 24'd1;
        end
      end
      // A completion gives the buffers back, which no read may touch after that.
      Fence:
      if (is_fenced_i || !(requester.resending || is_failed)) begin
        requester_o.resending = 1'b0;
        state_d = (is_failed || header_q.flags.signaled) && !qp_i.is_streaming ? Complete : Retire;
      end
      Complete: if (cq_i.done) state_d = Retire;
      default: begin
        progress_o.done = 1'b1;
        requester_o.oldest = requester.oldest + 1;
        requester_o.oldest_psn = requester.unacknowledged;
        if (requester.cursor == requester.oldest) begin
          {requester_o.cursor, requester_o.cursor_psn} =
              {requester_o.oldest, requester.unacknowledged};
          {requester_o.run.is_valid, requester_o.is_in_run} = '0;
        end
        if (requester.seeker.index == requester.oldest) requester_o.seeker.is_valid = 1'b0;
        requester_o.has_local &= requester_o.oldest != requester.begun;
        {requester_o.check_oldest, requester_o.blocked} = {requester_o.has_local, 1'b0};
        if (is_failed) begin
          requester_o = restart(requester.posted, requester_o.oldest, requester.sent);
          if (is_service(qp_i, ServiceEthernet)) begin
            // Only this request fails. Those after it that have left are retired as ever.
            if (requester.cursor != requester.oldest) begin
              requester_o = requester;
              {requester_o.oldest, requester_o.failure} = {requester.oldest + 16'd1, 4'd0};
              {requester_o.oldest_psn, requester_o.unacknowledged} =
                  {2{requester.oldest_psn + 24'd1}};
              if (heard == 0) requester_o.heard = requester_o.unacknowledged;
            end
          end else if (qp_i.is_streaming) begin
            {state_o, progress_o.events} = {3'(QpStateError), raise(EventKindQpFatal)};
          end else begin
            state_o = 3'(is_service(qp_i, ServiceRc) ? QpStateError : QpStateSendError);
          end
          is_used_d = 1'b1;
        end
      end
    endcase

    if (advance != 0) begin
      requester_o.unacknowledged = requester.unacknowledged + advance;
      if (psn_before(requester.heard, requester_o.unacknowledged))
        requester_o.heard = requester_o.unacknowledged;
      // A request that was not sent again since going back is not counted among them.
      if (has_response(header_q) && requester.next != requester.unacknowledged) begin
        answered = spans_between(index, index + advance, index + left);
      end
      {requester_o.reads, requester_o.is_stalled} =
          {requester.reads > answered ? requester.reads - answered : 5'd0, 1'b0};
      if (psn_before(requester.next, requester_o.unacknowledged))
        requester_o.next = requester_o.unacknowledged;
      {requester_o.retries, requester_o.rnr_retries, requester_o.recovering, requester_o.blocked} =
          '0;
      requester_o = start_timer(requester_o, qp_i.attributes.timeout, now_i);
      if (advance == left) {progress_o.done, state_d} = {1'b0, Fence};
    end
    if (retries && 8'(requester.retries) >= qp_i.attributes.retries) begin
      {failure, progress_o.counts} =
          {StatusRetriesExceeded, progress_o.counts | count(CounterRetriesExceeded)};
    end else if (retries) begin
      requester_o = go_back(requester_o);
      requester_o.retries = requester.retries + 1;
    end
    if (failure != StatusSuccess) requester_o = fail(requester_o, requester.oldest, failure);
    progress_o.keeps_packet = !is_used_d;
  end

  always_ff @(posedge clk_i) begin
    state_q   <= active_i ? state_d : Start;
    is_used_q <= is_used_d;
    if (state_q == Header && slot_i.done) header_q <= slot_i.data;
  end
endmodule
