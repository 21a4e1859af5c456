// SPDX-License-Identifier: BSD-2-Clause

// A QP's context, and what more than one unit does to it.
package riptide_qp_pkg;
  import riptide_abi_pkg::*;
  import riptide_pkg::*;

  // The packets that one READ request asks for.
  localparam int ReadSpan = 64;

  typedef enum logic [1:0] {
    TimerStopped,
    // Go back if nothing is acknowledged by the deadline.
    TimerAck,
    // Send nothing until then.
    TimerRnr
  } timer_e;

  // Requests stay in host memory. The requester keeps two cursors into them, one to send and one to
  // retire, and reads a slot again whenever it needs it.
  typedef struct packed {
    index_t posted;
    // The oldest request that has not completed, and its first PSN.
    index_t oldest;
    psn_t oldest_psn;
    // The request to send from, and its first PSN.
    index_t cursor;
    psn_t cursor_psn;
    // One past the newest request that has been checked, or carried out if it is local.
    index_t begun;
    psn_t unacknowledged;
    // One past the newest packet that the peer has acknowledged. Retiring catches up with it.
    psn_t heard;
    psn_t next;
    // One past the newest packet ever sent.
    psn_t sent;
    // One past the newest packet that asks for an answer, since last going back.
    psn_t awaited;
    logic [4:0] reads;
    // Sending waits for progress.
    logic blocked;
    // A local operation may be among the begun requests, and may be the oldest of them.
    logic has_local;
    logic check_oldest;
    // The request `failing` will complete with `failure`, unless that is `Success`.
    logic [3:0] failure;
    index_t failing;
    logic [2:0] retries;
    logic [2:0] rnr_retries;
    // Went back, and has made no progress since: more signs of that gap are old news.
    logic recovering;
    // Packets that were sent again may still be reading their request's buffers.
    logic resending;
    timer_e timer;
    time_t deadline;
  } requester_t;

  typedef enum logic [1:0] {
    MessageNone,
    MessageSend,
    MessageWrite
  } message_e;

  typedef struct packed {
    index_t posted;
    index_t taken;
    psn_t expected;
    psn_t msn;
    // The message whose packets are arriving: how much has come, and where a WRITE goes.
    message_e message;
    logic [31:0] offset;
    sge_t whole;
    // A receive that was taken and has not completed.
    logic holds;
    index_t held_slot;
    index_t held_ticket;
    // A NAK asked for `expected`, so later packets are dropped in silence.
    logic nak_sent;
    logic established;
    // An ACK or a NAK that follows the records' responses, and the events of a fatal one.
    logic owes_ack;
    logic [7:0] syndrome;
    events_t fatal_events;
    // A ring of records: where the next goes, how many count, and those that are to be answered.
    logic has_records;
    index_t block;
    logic [4:0] head;
    logic [4:0] records;
    logic [4:0] answering;
    logic [4:0] answers_end;
    // The packets of the oldest answer that have left.
    psn_t answered;
  } responder_t;

  typedef struct packed {
    logic valid;
    logic [23:0] number;
    logic [11:0] owner;
    credentials_t who;
    logic [1:0] service;
    generation_t generation;
    host_ring_t send_ring;
    host_ring_t receive_ring;
    logic has_srq;
    index_t srq;
    index_t send_cq;
    index_t receive_cq;
    logic [2:0] state;
    qp_attributes_t attributes;
    requester_t requester;
    responder_t responder;
    // A completion was lost, so the QP must fail.
    logic cq_failed;
    logic notify_drained;
    logic last_receive_reported;
    // Whether the responder has the next turn, if both sides want it.
    logic responder_first;
  } qp_t;

  // Each of these looks at a few fields of a whole context.
  /* verilator lint_off UNUSEDSIGNAL */

  function automatic logic is_service(qp_t qp, service_e service);
    return 8'(qp.service) == service;
  endfunction

  function automatic logic is_state(qp_t qp, qp_state_e state);
    return 8'(qp.state) == state;
  endfunction

  function automatic logic is_receiving(qp_t qp);
    return 8'(qp.state) inside {[QpStateReadyToReceive : QpStateSendError]};
  endfunction

  function automatic logic is_sending(qp_t qp);
    return 8'(qp.state) inside {QpStateReadyToSend, QpStateSendDrain};
  endfunction

  function automatic logic [3:0] mtu_shift(qp_t qp);
    return qp.attributes.mtu_shift[3:0];
  endfunction

  function automatic length_t mtu(qp_t qp);
    return length_t'(1) << mtu_shift(qp);
  endfunction

  function automatic work_t send_work(qp_t qp, index_t index);
    return '{qp.send_ring, qp.generation, 1'b0, index & qp.send_ring.last[15:0], index};
  endfunction

  function automatic logic is_local(send_header_t header);
    return header.opcode inside {SendOpcodeInvalidate, SendOpcodeRegister};
  endfunction

  function automatic logic is_atomic(send_header_t header);
    return header.opcode inside {SendOpcodeCompareSwap, SendOpcodeFetchAdd};
  endfunction

  // Whether only its own response can acknowledge a request.
  function automatic logic has_response(send_header_t header);
    return header.opcode == SendOpcodeRead || is_atomic(header);
  endfunction

  function automatic psn_t packets_of(qp_t qp, send_header_t header);
    if (is_local(header)) return '0;
    if (is_service(qp, ServiceUd) || is_service(qp, ServiceEthernet)) return 24'd1;
    return packet_count(header.length, mtu_shift(qp));
  endfunction

  // The bytes that packet `index` of a request carries.
  function automatic logic [31:0] offset_of(qp_t qp, psn_t index);
    return 32'(index) << mtu_shift(qp);
  endfunction

  function automatic logic is_failing(requester_t requester, index_t index);
    return requester.failure != 0 && requester.failing == index;
  endfunction

  function automatic requester_t fail(requester_t requester, index_t index, status_e status);
    if (requester.failure == 0 || index - requester.oldest < requester.failing - requester.oldest)
      {requester.failure, requester.failing} = {4'(status), index};
    return requester;
  endfunction

  // A requester that has nothing begun, and goes on with the request `index` and the PSN `psn`.
  function automatic requester_t restart(index_t posted, index_t index, psn_t psn);
    requester_t requester = '0;
    {requester.posted, requester.oldest, requester.cursor, requester.begun} = {posted, {3{index}}};
    {requester.oldest_psn, requester.cursor_psn, requester.unacknowledged} = {3{psn}};
    {requester.heard, requester.next, requester.sent, requester.awaited} = {4{psn}};
    return requester;
  endfunction

  // Times the wait for the packets that ask for an answer. The specification lets a time-out take
  // up to four times its nominal length, and retries use that to back off.
  function automatic requester_t start_timer(requester_t requester, logic [7:0] timeout, time_t now);
    logic [5:0] shift = 6'(timeout) + 6'd2 + (requester.retries > 2 ? 6'd2 : 6'(requester.retries));
    logic is_waiting = psn_before(requester.unacknowledged, requester.awaited);
    requester.timer = is_waiting && timeout != 0 ? TimerAck : TimerStopped;
    requester.deadline = now + (time_t'(1) << (shift > 34 ? 6'd34 : shift)) + 1;
    return requester;
  endfunction

  function automatic logic is_fatal(logic [7:0] syndrome);
    return syndrome > SyndromeSequence;
  endfunction

  // Makes the responder owe an ACK or a NAK. A NAK says all that an ACK for the same place would.
  function automatic responder_t answer(responder_t responder, logic [7:0] syndrome);
    if (!(responder.owes_ack && responder.nak_sent && syndrome == SyndromeAck))
      responder.syndrome = syndrome;
    responder.owes_ack = 1'b1;
    responder.nak_sent |= syndrome != SyndromeAck;
    return responder;
  endfunction

  // Makes it owe a NAK after which the QP fails.
  function automatic responder_t refuse(responder_t responder, logic [7:0] syndrome, events_t events);
    responder.fatal_events = events;
    return answer(responder, syndrome);
  endfunction

  function automatic cq_request_t completion_for(qp_t qp, completion_t completion);
    cq_request_t request = '0;
    request.valid = 1'b1;
    request.index = 32'(completion.opcode[7] ? qp.receive_cq : qp.send_cq);
    request.completion = completion;
    request.completion.qp = 32'(qp.number);
    return request;
  endfunction

  function automatic cq_request_t failed_receive(qp_t qp, index_t index, logic [7:0] status);
    return completion_for(
        qp, '{index: index, opcode: CompletionOpcodeReceive, status: status, default: '0}
    );
  endfunction

  // A frame of a connected QP, with nothing in it yet.
  function automatic frame_t frame_for(qp_t qp, psn_t psn);
    frame_t frame = '0;
    frame.valid = 1'b1;
    frame.sender = '{qp: qp.number, generation: qp.generation[7:0], psn: psn, default: '0};
    frame.path = qp.attributes.path;
    frame.remote_qp = qp.attributes.remote_qp[23:0];
    return frame;
  endfunction

  // What a QP has to do, unit by unit.

  function automatic logic wants_flush(qp_t qp);
    responder_t responder = qp.responder;
    logic has_receives = qp.has_srq ? !qp.last_receive_reported : responder.taken != responder.posted;
    if (is_state(qp, QpStateError) && (responder.holds || has_receives)) return 1'b1;
    if (!is_state(qp, QpStateError) && qp.cq_failed) return 1'b1;
    if (qp.notify_drained && qp.requester.oldest == qp.requester.begun) return 1'b1;
    return 8'(qp.state) >= QpStateSendError && qp.requester.oldest != qp.requester.posted;
  endfunction

  function automatic logic has_timer(qp_t qp);
    return is_sending(qp) && qp.requester.timer != TimerStopped;
  endfunction

  function automatic logic can_retire(requester_t requester);
    return is_failing(requester, requester.oldest) || requester.oldest != requester.begun
        && (requester.heard != requester.unacknowledged || requester.check_oldest);
  endfunction

  function automatic logic wants_retire(qp_t qp, time_t now);
    return is_sending(qp) && can_retire(qp.requester)
        || has_timer(qp) && !time_before(now, qp.requester.deadline);
  endfunction

  function automatic logic has_answers(responder_t responder);
    return responder.answering != responder.answers_end;
  endfunction

  function automatic logic wants_respond(qp_t qp);
    return is_receiving(qp) && (has_answers(qp.responder) || qp.responder.owes_ack);
  endfunction

  function automatic logic wants_transmit(qp_t qp);
    requester_t requester = qp.requester;
    logic may_begin = is_state(qp, QpStateReadyToSend) && requester.cursor != requester.posted;
    return is_sending(qp) && requester.timer != TimerRnr && !requester.blocked
        && !is_failing(requester, requester.cursor)
        && (requester.cursor != requester.begun || may_begin);
  endfunction

  /* verilator lint_on UNUSEDSIGNAL */

endpackage
