// SPDX-License-Identifier: BSD-2-Clause

// One turn of a requester: checks a request if it is new, and sends its next packet. If a repair
// waits, it sends a packet of that instead, from the request that `riptide_seek` has found.
module riptide_transmit
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_work_pkg::*;
  import riptide_stream_pkg::*;
(
    input logic clk_i,
    input logic active_i,

    input  qp_t        qp_i,
    output requester_t requester_o,
    output progress_t  progress_o,
    input  time_t      now_i,
    input  length_t    port_mtu_i,
    input  position_t  position_i,

    output slot_request_t        slot_o,
    input  slot_result_t         slot_i,
    // What goes with that, on a stream.
    input  stream_work_t         stream_work_i,
    output walk_request_t        walk_o,
    input  walk_result_t         walk_i,
    output key_request_t         key_o,
    input  key_result_t          key_i,
    output logic          [31:0] handle_index_o,
    input  handle_t              handle_i,
    output frame_t               frame_o
);
  // Within a long message, every this many packets ask for an ACK, so that the window moves on.
  localparam int AckInterval = 16;
  // The same for a stream, whose buffer is smaller than the window.
  localparam int StreamAckInterval = 4;

  typedef enum logic [2:0] {
    Header,
    Extension,
    Judge,
    Check,
    Local,
    Plan,
    Gather,
    Send
  } state_e;

  state_e state_d, state_q;
  requester_t requester;
  send_header_t header_q;
  logic [255:0] extension_q;
  registration_t registration;
  operands_t operands;
  path_t path;
  logic unreadable_q, refused_q, is_new, is_datagram, is_read, is_first, is_last, asks_ack,
      is_write, has_immediate;
  psn_t psn, first, index, packets, span, window;
  index_t cursor;
  repair_t repair;
  near_t wanted;
  logic is_repair, is_whole_q, lacks_payload;
  frame_length_t filled_q;
  stream_position_t start_q;
  state_e after_plan;
  logic [31:0] offset, rest, length;
  logic unused;

  assign requester = qp_i.requester;
  assign registration = extension_q;
  assign operands = extension_q[127:0];
  assign handle_index_o = header_q.address[63:32];
  assign path = header_q.flags.path ? extension_q : handle_i.path;
  assign is_repair = requester.repair_count != 0;
  assign repair = requester.repairs[0];
  assign {cursor, first, psn} = is_repair
      ? {requester.seeker.index, requester.seeker.first, repair_psn(requester)}
      : {requester.cursor, requester.cursor_psn, requester.next};
  assign wanted = repair.stop - near_t'(psn);
  assign is_new = cursor == requester.begun;
  assign is_datagram = is_service(qp_i, ServiceUd);
  assign is_read = header_q.opcode == SendOpcodeRead;
  assign is_write = header_q.opcode inside {SendOpcodeWrite, SendOpcodeWriteImmediate};
  assign has_immediate = header_q.opcode inside {SendOpcodeWriteImmediate, SendOpcodeSendImmediate};
  assign lacks_payload = qp_i.is_streaming && !is_whole_q
      && (is_last || offset + length > 32'(filled_q));
  assign after_plan = has_response(header_q) || qp_i.is_streaming ? Send : Gather;
  assign unused = ^{walk_i, key_i, registration, repair, stream_work_i};

  // The packet to send, and how many it stands for.
  always_comb begin
    packets = packets_of(qp_i, header_q);
    index = psn - first;
    span = is_read ? psn_t'(ReadSpan) - index % psn_t'(ReadSpan) : 24'd1;
    if (is_repair && repair.of_responses && psn_t'(wanted) < span) span = psn_t'(wanted);
    is_first = index == 0;
    is_last = index + span >= packets;
    if (is_last) span = packets - index;
    offset = offset_of(qp_i, index);
    rest = header_q.length - offset;
    length = is_last ? rest : offset_of(qp_i, span);
    asks_ack = is_service(qp_i, ServiceRc) && (has_response(header_q) || is_last || is_repair
        || psn % psn_t'(AckInterval) == 0
        || qp_i.is_streaming && psn % psn_t'(StreamAckInterval) == 0);
    // 1,024 packets, or 1 MiB.
    window = mtu_shift(qp_i) > 10 ? psn_t'(1 << 20) >> mtu_shift(qp_i) : 24'd1024;
  end

  function automatic logic [7:0] opcode();
    logic [4:0] code = (is_write ? CodeWriteFirst : 5'd0)
        + (is_last ? (is_first ? 5'd4 : 5'd2) + 5'(has_immediate) : 5'(!is_first));
    if (is_read) code = CodeRead;
    if (is_atomic(header_q))
      code = header_q.opcode == SendOpcodeFetchAdd ? CodeFetchAdd : CodeCompareSwap;
    if (header_q.opcode == SendOpcodeSendInvalidate && is_last)
      code = is_first ? CodeInvalidateOnly : CodeInvalidateLast;
    return {1'b0, is_datagram, !is_service(qp_i, ServiceRc), code};
  endfunction

  function automatic extension_t extension();
    logic [31:0] immediate = swap32(header_q.immediate);
    // A Q_Key with its top bit set stands for the QP's own.
    if (is_datagram)
      return {header_q.key[31] ? qp_i.attributes.qkey : header_q.key, 32'(qp_i.setup.number),
          immediate, 128'd0};
    if (is_atomic(header_q))
      return {header_q.address, header_q.key, operands.value, operands.compare};
    if (is_read) return {header_q.address + 64'(offset), header_q.key, length, 96'd0};
    if (is_write && (is_first || requester.generation != 0))
      return {header_q.address, header_q.key, header_q.length, immediate, 64'd0};
    return {has_immediate ? immediate : header_q.key, 192'd0};
  endfunction

  always_comb begin
    {slot_o, walk_o, key_o, frame_o} = '0;
    if (active_i) begin
      unique case (state_q)
        Header: slot_o = '{1'b1, send_work(qp_i, cursor), 3'd0, cursor + 16'd1 != requester.posted};
        Extension: slot_o = '{1'b1, send_work(qp_i, cursor), 3'd1, 1'b0};
        Check: walk_o = walk_send(qp_i, header_q, cursor, WalkCheck);
        Local: begin
          {key_o.valid, key_o.who, key_o.key, key_o.address} =
              {1'b1, qp_i.setup.who, header_q.key, header_q.address};
          key_o.operation = header_q.opcode == SendOpcodeRegister ? KeyRegister : KeyInvalidate;
          {key_o.pages, key_o.length, key_o.access} = {registration.pages, registration.length,
              registration.access};
        end
        Gather: begin
          walk_o = walk_send(qp_i, header_q, cursor, WalkGather);
          {walk_o.offset, walk_o.length, walk_o.position} = {offset, length_t'(length), position_i};
        end
        Send: begin
          frame_o = frame_for(qp_i, psn);
          {frame_o.sender.index, frame_o.sender.is_request} = {cursor, 1'b1};
          {frame_o.discard, frame_o.is_ethernet} = {refused_q, is_service(qp_i, ServiceEthernet)};
          // Without ACKs, a request completes once its payload has been read.
          frame_o.reports = !is_service(qp_i, ServiceRc) && (is_last || qp_i.is_streaming);
          frame_o.is_raw = frame_o.is_ethernet && !qp_i.setup.who.privileged;
          {frame_o.is_streamed, frame_o.start} =
              {qp_i.is_streaming, start_q + stream_position_t'(offset)};
          {frame_o.opcode, frame_o.extension, frame_o.ack_request} =
              {opcode(), extension(), asks_ack};
          frame_o.solicited = header_q.flags.solicited && is_last && !has_response(header_q)
              && (has_immediate || !is_write);
          frame_o.length = has_response(header_q) ? '0 : length_t'(length);
          frame_o.offers = qp_i.may_select && requester.generation == 0;
          frame_o.flow.offset = offset;
          frame_o.flow.again = is_repair ? 2'(repair.of_responses) : psn_before(psn, requester.sent)
              ? AgainRewind : AgainNo;
          frame_o.flow.clearance =
              14'(is_repair ? reach(32'(index)) : clearance(requester.run, index));
          frame_o = in_generation(frame_o, requester.generation);
          if (is_datagram) {frame_o.path, frame_o.remote_qp} = {path, header_q.address[23:0]};
        end
        default: ;
      endcase
    end
  end

  always_comb begin
    automatic status_e failure = StatusSuccess;
    automatic logic passes = 1'b0;
    // How many packets of the repair are dealt with.
    automatic psn_t repaired = '0;
    {state_d, requester_o, progress_o} = {state_q, requester, progress_t'(0)};
    unique case (state_q)
      Header: if (slot_i.done) state_d = data_start(slot_i.data) > 2 ? Extension : is_datagram
          ? Extension : Judge;
      // This also gives the address handle time to come.
      Extension: if (slot_i.done) state_d = Judge;
      Judge:
      if (is_repair && !(is_at(requester.seeker, psn) && psn_before(psn, requester.next)
          && signed'(wanted) > 0)
          || is_repair && is_failing(requester, cursor)) begin
        repaired = psn_t'(Window);
      end else if (unreadable_q || !is_send(qp_i, header_q, cursor)
          || index >= packets && !is_local(header_q)
          && (is_new || is_repair || !requester.is_seeking)
          || header_q.opcode == SendOpcodeRegister && !registration_ok(registration)
          || is_datagram && !header_q.flags.path
          && !(handle_i.valid && handle_i.domain == qp_i.setup.who.domain)) begin
        failure = StatusLocalOperation;
      end else if (!allows_length(qp_i, header_q, port_mtu_i)) begin
        failure = StatusLocalLength;
      end else if (is_repair) begin
        // A READ request that the peer has yet to see goes whole or not at all, so that it never
        // takes a part of one for new and another for a duplicate.
        if (is_local(header_q)) repaired = psn_t'(Window);
        else if (repair.of_responses && !has_response(header_q)) repaired = packets - index;
        else if (!repair.of_responses && is_read && index % psn_t'(ReadSpan) != 0) repaired = span;
        else state_d = after_plan;
      end else if (!is_new) begin
        // After a rewind, the READs that stay outstanding are counted again.
        if (requester.is_seeking && has_response(header_q)) begin
          requester_o.reads = requester.reads + spans_between(cursor == requester.oldest
              ? requester.unacknowledged - first : '0, index, packets);
        end
        {passes, state_d} = {index >= packets, Plan};
        requester_o.is_seeking &= passes;
      end else if (header_q.opcode == SendOpcodeInvalidate ? requester.oldest != requester.begun
                   : header_q.flags.fence && requester.reads != 0) begin
        // An earlier request may yet need a key that is to be invalidated, to be sent again.
        {requester_o.blocked, progress_o.done} = 2'b11;
      end else begin
        state_d = is_local(header_q) ? Local : header_q.flags.inline_ || qp_i.is_streaming ? Plan
            : Check;
      end
      Check:
      if (walk_i.done) begin
        if (walk_i.total != 35'(header_q.length)) failure = StatusLocalOperation;
        else if (walk_i.refused) failure = StatusLocalProtection;
        else state_d = Plan;
      end
      Local:
      if (key_i.done) begin
        if (key_i.refused) failure = StatusBindError;
        else {passes, requester_o.has_local, requester_o.check_oldest} = 3'b111;
      end
      Plan: begin
        if (is_new) requester_o.begun = requester.begun + 1;
        if (!requester.is_in_run) begin
          requester_o.run = extend(requester.run, is_write, header_q.key, header_q.address[31:0],
              header_q.length, packets, mtu_shift(qp_i));
        end
        {requester_o.is_in_run, requester_o.is_seeking} = 2'b10;
        if (lacks_payload || is_service(qp_i, ServiceRc)
            && (requester.next + span - requester.unacknowledged > window
            || has_response(header_q)
            && 8'(requester.reads) >= qp_i.attributes.requester_reads)) begin
          {requester_o.blocked, progress_o.done} = 2'b11;
        end else begin
          state_d = after_plan;
        end
      end
      Gather: if (walk_i.done) state_d = Send;
      Send:
      if (refused_q) begin
        failure = StatusLocalProtection;
      end else if (is_repair) begin
        {repaired, requester_o.resending} = {span, 1'b1};
        progress_o.counts = count(CounterRetransmissions) | count(CounterSelectiveRetransmissions);
      end else begin
        {progress_o.done, passes} = {1'b1, is_last};
        requester_o.next = requester.next + span;
        if (psn_before(requester.next, requester.sent)) begin
          {progress_o.counts, requester_o.resending} = {count(CounterRetransmissions), 1'b1};
        end
        if (psn_before(requester.sent, requester_o.next)) requester_o.sent = requester_o.next;
        requester_o.reads = requester.reads + 5'(has_response(header_q));
        if (asks_ack) requester_o.awaited = requester_o.next;
        if (asks_ack && requester.timer == TimerStopped)
          requester_o = start_timer(requester_o, qp_i.attributes.timeout, now_i);
      end
    endcase
    if (passes) begin
      {requester_o.cursor, requester_o.cursor_psn} = {cursor + 16'd1, first + packets};
      {requester_o.run.is_valid, requester_o.is_in_run} =
          {requester.run.is_valid && requester.is_in_run, 1'b0};
      if (is_new) requester_o.begun = requester_o.cursor;
      progress_o.done = 1'b1;
    end
    if (repaired != 0) begin
      {progress_o.done, requester_o.repairs[0].start} = {1'b1, near_t'(psn + repaired)};
      if (signed'(wanted) <= 0 || repaired >= psn_t'(wanted)) begin
        {requester_o.repairs, requester_o.repair_count} = {requester.repairs >> $bits(repair_t),
            requester.repair_count - 3'd1};
      end
    end
    if (failure != StatusSuccess) begin
      requester_o = fail(requester, cursor, failure);
      {progress_o.done, progress_o.counts} = {1'b1, count(CounterLocalErrors)};
    end
  end

  always_ff @(posedge clk_i) begin
    state_q <= active_i ? state_d : Header;
    if (state_q == Header && slot_i.done)
      {header_q, unreadable_q, refused_q} <= {slot_i.data, slot_i.failed, 1'b0};
    if (state_q == Header)
      {is_whole_q, filled_q, start_q} <=
          {stream_work_i.is_whole, stream_work_i.filled, stream_work_i.start};
    if (state_q == Extension && slot_i.done)
      {extension_q, unreadable_q} <= {slot_i.data, unreadable_q || slot_i.failed};
    if (state_q == Gather) refused_q <= walk_i.refused;
  end
endmodule
