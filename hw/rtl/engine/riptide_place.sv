// SPDX-License-Identifier: BSD-2-Clause

// Carries out one arriving SEND, WRITE, datagram or Ethernet frame, and answers any request that is
// ahead of its turn.
module riptide_place
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_work_pkg::*;
  import riptide_stream_pkg::*;
(
    input logic clk_i,
    input logic active_i,

    input  qp_t              qp_i,
    output responder_t       responder_o,
    output logic       [2:0] state_o,
    output progress_t        progress_o,
    input  packet_t          packet_i,
    input  settings_t        settings_i,
    output credit_t          credit_o,

    output srq_request_t  srq_o,
    input  srq_result_t   srq_i,
    output slot_request_t slot_o,
    input  slot_result_t  slot_i,
    output walk_request_t walk_o,
    input  walk_result_t  walk_i,
    output key_request_t  key_o,
    input  key_result_t   key_i,
    output cq_request_t   cq_o,
    input  result_t       cq_i
);
  // A UD receive starts with room for an IPv6 header. An IPv4 header goes at its end.
  localparam logic [31:0] GrhSize = 32'd40;
  localparam access_t RemoteWrite = '{remote_write: 1'b1, default: '0};

  typedef enum logic [3:0] {
    Start,
    Judge,
    CheckRange,
    Hold,
    Header,
    CheckList,
    Zeros,
    IpHeader,
    Payload,
    Invalidate,
    Complete,
    Accept,
    FailReceive,
    // The receive of a request that is refused completes with the cause.
    Blame,
    Refuse
  } state_e;

  typedef enum logic [2:0] {
    NotReady,
    Invalid,
    Access,
    // The receive that it took completes with `status_q`.
    Receive
  } refusal_e;

  state_e state_d, state_q;
  refusal_e refusal_d, refusal_q;
  status_e status_d, status_q;
  responder_t responder;
  decoded_t opcode;
  receive_header_t header;
  work_t work;
  credentials_t who;
  srq_result_t srq_q;
  completion_t completion;
  walk_request_t list;
  logic [3:0] sges_q;
  logic [32:0] message_end;
  logic is_write, is_reliable, is_datagram, is_connected, has_reth, is_credit, unused;
  logic is_range_refused_q, blames_receive;

  assign responder = qp_i.responder;
  assign opcode = packet_i.opcode;
  assign header = slot_i.data[127:0];
  assign is_write = opcode.operation == OpWrite;
  assign has_reth = is_write && (opcode.first || opcode.is_selective);
  assign is_reliable = is_service(qp_i, ServiceRc);
  assign is_datagram = is_service(qp_i, ServiceUd);
  assign is_connected = 8'(qp_i.setup.service) <= ServiceUc;
  assign is_credit = qp_i.is_streaming && !is_write && opcode.first && opcode.immediate
      && packet_i.length == 0;
  assign credit_o = '{active_i && state_q == Accept && is_credit, packet_i.extension.plain.word};
  // UC keeps its receive for the next message.
  assign blames_receive = is_reliable && responder.holds;
  assign message_end = 33'(responder.offset) + 33'(packet_i.length);

  assign unused = ^{packet_i, opcode, slot_i, walk_i, key_i, srq_q, cq_i, settings_i};

  // The held receive, and whose its buffers are.
  always_comb begin
    work = '{qp_i.setup.receive_ring, qp_i.generation, 1'b1,
        responder.held_slot & qp_i.setup.receive_ring.last[15:0], responder.held_ticket};
    who = qp_i.setup.who;
    if (qp_i.setup.has_srq) begin
      work = '{srq_q.work.ring, srq_q.work.generation, 1'b1, responder.held_slot,
          responder.held_ticket};
      // Whoever owns the SRQ wrote these SGEs, so only the kernel's may hold the DMA key.
      who  = '{srq_q.domain, qp_i.setup.who.privileged && srq_q.is_kernel_s};
    end
    list = '0;
    {list.valid, list.operation, list.buffer, list.who, list.work} =
        {1'b1, WalkScatter, BufferList, who, work};
    {list.access.local_write, list.start, list.sges} = {1'b1, 4'd1, sges_q};
  end

  always_comb begin
    completion = '{index: responder.held_slot, length: message_end[31:0], default: '0};
    completion.opcode = is_write ? CompletionOpcodeReceiveWrite : CompletionOpcodeReceive;
    {completion.flags.immediate, completion.flags.invalidated} =
        {opcode.immediate, opcode.invalidate};
    if (opcode.invalidate) completion.immediate = packet_i.extension.plain.word;
    if (opcode.immediate) begin
      completion.immediate = swap32(
        is_datagram ? packet_i.extension.datagram.immediate
          : has_reth ? packet_i.extension.rdma.immediate : packet_i.extension.plain.word
      );
    end
    if (is_datagram) begin
      {completion.flags.grh, completion.flags.ipv4, completion.flags.vlan} =
          {1'b1, !packet_i.is_ipv6, packet_i.has_vlan};
      {completion.source_qp[23:0], completion.vlan} = {packet_i.extension.datagram.source_qp[23:0],
          packet_i.vlan};
    end
  end

  always_comb begin
    {srq_o, slot_o, walk_o, key_o, cq_o} = '0;
    if (active_i) begin
      unique case (state_q)
        CheckRange: walk_o = walk_range(qp_i, responder.whole, RemoteWrite, WalkCheck);
        Hold: if (qp_i.setup.has_srq) {srq_o.valid, srq_o.operation, srq_o.index} =
            {1'b1, responder.holds ? SrqGet : SrqTake, 32'(qp_i.setup.srq)};
        Header: slot_o =
            '{1'b1, work, 3'd0, !qp_i.setup.has_srq && responder.taken != responder.posted};
        CheckList: begin
          walk_o = list;
          walk_o.operation = WalkCheck;
        end
        Zeros: begin
          walk_o = list;
          {walk_o.operation, walk_o.length} = {WalkStore, 14'd20};
        end
        IpHeader: begin
          walk_o = list;
          walk_o.position = packet_i.ip_header;
          {walk_o.offset, walk_o.length} = packet_i.is_ipv6 ? {32'd0, 14'd40} : {32'd20, 14'd20};
        end
        Payload: begin
          walk_o = is_write ? walk_range(qp_i, responder.whole, RemoteWrite, WalkScatter) : list;
          walk_o = with_payload(walk_o, packet_i, responder.offset);
          walk_o.large_ = '{is_write && responder.whole.length >= settings_i.flow_threshold,
              LaneRequests};
          walk_o.reports = is_write;
        end
        Invalidate: {key_o.valid, key_o.operation, key_o.who, key_o.key} =
            {1'b1, KeyInvalidate, qp_i.setup.who, packet_i.extension.plain.word};
        Complete: begin
          cq_o = completion_for(qp_i, completion);
          cq_o.solicited = packet_i.solicited;
        end
        FailReceive: cq_o = failed_receive(qp_i, responder.held_slot, status_q);
        Blame:
        if (blames_receive) begin
          cq_o = failed_receive(qp_i, responder.held_slot,
                                refusal_q == Access ? StatusLocalAccess : StatusRemoteInvalidRequest);
        end
        default: ;
      endcase
    end
  end

  always_comb begin
    {state_d, refusal_d, status_d} = {state_q, refusal_q, status_q};
    {responder_o, state_o, progress_o} = {responder, qp_i.state, progress_t'(0)};
    unique case (state_q)
      Start: begin
        state_d = is_connected ? Judge : Hold;
        if (!is_connected) responder_o.offset = is_datagram ? GrhSize : '0;
        if (is_datagram && packet_i.extension.datagram.qkey != qp_i.attributes.qkey) begin
          {progress_o.done, progress_o.counts} = {1'b1, count(CounterDropQkey)};
        end else if (is_reliable && psn_before(packet_i.psn, responder.expected)) begin
          {progress_o.done, progress_o.counts} = {1'b1, count(CounterDuplicates)};
          if (packet_i.ack_request) responder_o = answer(responder, SyndromeAck);
        end else if (is_reliable && packet_i.psn != responder.expected) begin
          {progress_o.done, progress_o.counts} = {1'b1, count(CounterOutOfSequence)};
          if (!responder.nak_sent) responder_o = answer(responder, SyndromeSequence);
        end else if (is_service(qp_i, ServiceUc)) begin
          // UC drops a message at its first fault, and starts afresh with the next.
          responder_o.expected = packet_i.psn + 1;
          if (packet_i.psn != responder.expected || opcode.first) responder_o.message = MessageNone;
          if (packet_i.psn != responder.expected || !opcode.first
              && responder.message == MessageNone) begin
            {progress_o.done, progress_o.counts} = {!opcode.first, count(CounterOutOfSequence)};
          end
        end
        if (is_connected && (opcode.first || has_reth) && !progress_o.done) begin
          responder_o.offset = is_write && opcode.is_selective ? packet_i.flow.offset : '0;
          responder_o.whole = range_of(packet_i);
        end
      end
      Judge: begin
        {state_d, refusal_d} = {Blame, Invalid};
        if (fits_mtu(qp_i, packet_i) && message_end <= 33'(MaxMessage)
            && responder.message == (opcode.first ? MessageNone : is_write ? MessageWrite
            : MessageSend)) begin
          if (!is_write) state_d = is_credit ? Accept : Hold;
          else if (fits_write(qp_i, responder.whole, opcode.last, message_end)) begin
            // Each packet's walk checks the whole range, so a WRITE that runs past its region
            // changes nothing.
            state_d = opcode.immediate ? CheckRange : Payload;
          end
        end
      end
      // On RC the immediate consumes a receive, if there is one, although its key is wrong.
      CheckRange:
      if (walk_i.done) begin
        refusal_d = Access;
        state_d = walk_i.refused && !is_reliable ? Refuse : Hold;
      end
      Hold:
      if (!qp_i.setup.has_srq || srq_i.done) begin
        state_d = !is_write ? Header : is_range_refused_q ? Blame : Payload;
        if (qp_i.setup.has_srq ? srq_i.refused
            : !responder.holds && responder.taken == responder.posted) begin
          state_d = Refuse;
          if (!is_range_refused_q) refusal_d = NotReady;
        end else if (!responder.holds) begin
          {responder_o.holds, responder_o.taken} =
              {1'b1, responder.taken + 16'(!qp_i.setup.has_srq)};
          {responder_o.held_slot, responder_o.held_ticket} = qp_i.setup.has_srq
              ? {srq_i.work.slot, srq_i.work.ticket} : {2{responder.taken}};
        end
      end
      Header:
      if (slot_i.done) begin
        state_d = CheckList;
        if (slot_i.failed || !is_receive(header, work.ring.slot_shift)
            || !qp_i.setup.has_srq
            && header.phase != 8'(phase_of(32'(responder.held_ticket), work.ring.last))) begin
          {state_d, status_d} = {FailReceive, StatusLocalOperation};
        end
      end
      CheckList:
      if (walk_i.done) begin
        if (35'(message_end) > walk_i.total) {state_d, status_d} = {FailReceive, StatusLocalLength};
        else if (walk_i.refused) {state_d, status_d} = {FailReceive, StatusLocalProtection};
        else state_d = !is_datagram ? Payload : packet_i.is_ipv6 ? IpHeader : Zeros;
      end
      Zeros, IpHeader, Payload:
      if (walk_i.done) begin
        {refusal_d, status_d} = {Access, StatusLocalProtection};
        if (walk_i.refused) state_d = is_write ? Blame : FailReceive;
        else if (state_q != Payload) state_d = state_q == Zeros ? IpHeader : Payload;
        else if (opcode.invalidate) state_d = Invalidate;
        else state_d = opcode.last && (!is_write || opcode.immediate) ? Complete : Accept;
      end
      Invalidate: if (key_i.done) state_d = key_i.refused ? Blame : Complete;
      Complete: if (cq_i.done) {responder_o.holds, state_d} = {1'b0, Accept};
      Accept: begin
        progress_o.done = 1'b1;
        responder_o.offset = message_end[31:0];
        responder_o.message = opcode.last ? MessageNone : is_write ? MessageWrite : MessageSend;
        if (is_reliable) begin
          {responder_o.expected, responder_o.msn} =
              {responder.expected + 24'd1, responder.msn + 24'(opcode.last)};
          responder_o.acknowledged = responder.expected;
          // A NAK that has not left yet is out of date.
          {responder_o.nak_sent, responder_o.syndrome} = {1'b0, SyndromeAck};
          responder_o.owes_ack |= packet_i.ack_request;
        end
      end
      FailReceive: if (cq_i.done) {responder_o.holds, state_d, refusal_d} = {1'b0, Refuse, Receive};
      Blame: begin
        if (cq_i.done || !blames_receive) state_d = Refuse;
        if (cq_i.done) responder_o.holds = 1'b0;
      end
      default: begin
        automatic logic is_short = status_q == StatusLocalLength;
        progress_o.done = 1'b1;
        unique case (refusal_q)
          NotReady: progress_o.counts = count(is_reliable ? CounterRnrNaksSent
              : is_service(qp_i, ServiceEthernet) ? CounterDropEthernet : CounterDropNoReceive);
          Invalid: progress_o.counts = count(CounterInvalidRequests);
          Access: progress_o.counts = count(CounterAccessErrors);
          default: progress_o.counts = count(is_reliable && is_short ? CounterInvalidRequests
              : CounterLocalErrors);
        endcase
        if (is_reliable) begin
          unique case (refusal_q)
            NotReady: responder_o = answer(responder, SyndromeRnr | qp_i.attributes.rnr_timer);
            Invalid: responder_o = refuse(responder, SyndromeInvalid,
                raise(EventKindQpRequestError));
            Access: responder_o = refuse(responder, SyndromeAccess, raise(EventKindQpAccessError));
            default: responder_o =
                refuse(responder, is_short ? SyndromeInvalid : SyndromeOperational, '0);
          endcase
        end else begin
          responder_o.message = MessageNone;
          // Anyone can send a datagram that is too long, so that alone must not end the QP.
          if (refusal_q == Receive && (is_connected || is_datagram && !is_short))
            state_o = 3'(QpStateError);
        end
      end
    endcase
  end

  always_ff @(posedge clk_i) begin
    state_q <= active_i ? state_d : Start;
    {refusal_q, status_q} <= {refusal_d, status_d};
    if (state_q == Hold && srq_i.done) srq_q <= srq_i;
    if (state_q == Start) is_range_refused_q <= 1'b0;
    if (state_q == CheckRange) is_range_refused_q <= walk_i.refused;
    if (state_q == Header) sges_q <= header.sges[3:0];
  end
endmodule
