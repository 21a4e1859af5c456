// SPDX-License-Identifier: BSD-2-Clause

// A QP's context, and what more than one unit does to it.
package riptide_qp_pkg;
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_gap_pkg::*;

  // The packets that one READ request asks for.
  localparam int ReadSpan = 64;

  // The state of DCQCN. Rates are in Mb/s.
  typedef struct packed {
    logic is_slowed;
    logic [19:0] current;
    logic [19:0] target;
    // The estimate of how often there is congestion, with 20 bits after the point.
    logic [20:0] alpha;
    time_t period_start;
    logic [30:0] bytes;
    // The steps since the last CNP, by time and by data.
    logic [5:0] time_steps;
    logic [5:0] data_steps;
    // It may send while this is not negative. A byte costs 125, and 128 ns earn twice the rate.
    logic signed [21:0] credit;
    logic [23:0] credited;
  } rate_t;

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
    // The cursor has gone back to the oldest request, and is on its way to `next`.
    logic is_seeking;
    // The run up to the cursor, and whether that has been added to it.
    run_t run;
    logic is_in_run;
    seeker_t seeker;
    // The first `repair_count` wait to be sent.
    repair_t [Repairs-1:0] repairs;
    logic [2:0] repair_count;
    // The oldest response is missing, and later ones are being kept.
    logic is_stalled;
    // This many responses from `unacknowledged` on were placed early.
    reach_t placed;
    // What was kept of responses is to be forgotten.
    logic forgets;
    // The generation of its packets: 0 unless selective repeat was agreed on.
    logic [15:0] generation;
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
    // The latest packet of a SEND or a WRITE, which is the one that an ACK names. If an ACK named a
    // later READ or atomic, rxe would complete that request without its data.
    psn_t acknowledged;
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
    // The same for a ring of answers that fill gaps, which go first.
    logic [2:0] repairing;
    logic [2:0] repairs_end;
    reach_t repaired;
    logic owes_hello;
    logic owes_cnp;
    // The newest generation of the peer's requests.
    logic [15:0] generation;
    logic forgets;
  } responder_t;

  // What a QP is created with.
  typedef struct packed {
    logic [23:0] number;
    logic [11:0] owner;
    credentials_t who;
    logic [1:0] service;
    host_ring_t send_ring;
    host_ring_t receive_ring;
    logic has_srq;
    index_t srq;
    index_t send_cq;
    index_t receive_cq;
  } setup_t;

  // How a command writes the first two fields of a context. No unit can change them otherwise.
  typedef struct packed {
    logic creates;
    setup_t setup;
    logic modifies;
    qp_attributes_t attributes;
  } configure_t;

  typedef struct packed {
    setup_t setup;
    qp_attributes_t attributes;
    logic valid;
    generation_t generation;
    logic [2:0] state;
    requester_t requester;
    responder_t responder;
    // Its requests come from the stream port, and have no completions.
    logic is_streaming;
    // Whether selective repeat was allowed when it connected.
    logic may_select;
    gaps_t gaps;
    rate_t rate;
    // The times of its latest CNP, and in units of 2^20 ns of its latest wish for a flow slot.
    logic has_notified;
    logic [19:0] notified;
    logic has_asked;
    logic [15:0] asked;
    // A completion was lost, so the QP must fail.
    logic cq_failed;
    logic notify_drained;
    logic last_receive_reported;
  } qp_t;

  // Each of these looks at a few fields of a whole context.
  /* verilator lint_off UNUSEDSIGNAL */

  function automatic logic is_service(qp_t qp, service_e service);
    return 8'(qp.setup.service) == service;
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
    return '{qp.setup.send_ring, qp.generation, 1'b0, index & qp.setup.send_ring.last[15:0], index};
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
  function automatic requester_t start_timer(requester_t requester, logic [7:0] timeout,
      time_t now);
    logic [5:0] shift = 6'(timeout) + 6'd2 + (requester.retries > 2 ? 6'd2 : 6'(requester.retries));
    logic is_waiting = psn_before(requester.unacknowledged, requester.awaited);
    requester.timer = is_waiting && timeout != 0 ? TimerAck : TimerStopped;
    requester.deadline = now + (time_t'(1) << (shift > 34 ? 6'd34 : shift)) + 1;
    return requester;
  endfunction

  // Goes on from `psn`, with no change to what comes before it.
  function automatic requester_t rewind(requester_t requester, psn_t psn);
    {requester.cursor, requester.cursor_psn, requester.next} =
        {requester.oldest, requester.oldest_psn, psn};
    {requester.reads, requester.blocked, requester.run.is_valid, requester.is_in_run} = '0;
    requester.is_seeking = 1'b1;
    return requester;
  endfunction

  // One that finds no room is asked for again.
  function automatic requester_t add_repair(requester_t requester, repair_t repair);
    if (requester.repair_count != 3'(Repairs)) begin
      requester.repairs[requester.repair_count[1:0]] = repair;
      requester.repair_count += 3'd1;
    end
    return requester;
  endfunction

  // How many READ requests or atomics end after packet `from` of a request, and by packet `to`.
  function automatic logic [4:0] spans_between(psn_t from, psn_t to, psn_t packets);
    psn_t last = to >= packets ? packets + psn_t'(ReadSpan - 1) : to;
    return from >= packets ? '0 : 5'(last / psn_t'(ReadSpan) - from / psn_t'(ReadSpan));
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
  function automatic responder_t refuse(responder_t responder, logic [7:0] syndrome,
      events_t events);
    responder.fatal_events = events;
    return answer(responder, syndrome);
  endfunction

  function automatic cq_request_t completion_for(qp_t qp, completion_t completion);
    cq_request_t request = '0;
    request.valid = 1'b1;
    request.index = 32'(completion.opcode[7] ? qp.setup.receive_cq : qp.setup.send_cq);
    request.completion = completion;
    request.completion.qp = 32'(qp.setup.number);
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
    frame.sender = '{qp: qp.setup.number, generation: qp.generation[7:0], psn: psn, default: '0};
    frame.path = qp.attributes.path;
    frame.remote_qp = qp.attributes.remote_qp[23:0];
    return frame;
  endfunction

  // The same, as a packet of selective repeat, unless `generation` is 0.
  function automatic frame_t in_generation(frame_t frame, logic [15:0] generation);
    if (generation != 0) {frame.opcode[7:5], frame.flow.generation} = {Selective, generation};
    return frame;
  endfunction

  // What a QP has to do, unit by unit.

  function automatic logic has_sends_to_flush(qp_t qp);
    return 8'(qp.state) >= QpStateSendError && qp.requester.oldest != qp.requester.posted
        && !qp.is_streaming;
  endfunction

  function automatic logic wants_flush(qp_t qp);
    responder_t responder = qp.responder;
    logic has_receives = qp.setup.has_srq ? !qp.last_receive_reported
        : responder.taken != responder.posted;
    if (is_state(qp, QpStateError) && (responder.holds || has_receives)) return 1'b1;
    if (!is_state(qp, QpStateError) && qp.cq_failed) return 1'b1;
    if (qp.notify_drained && qp.requester.oldest == qp.requester.begun) return 1'b1;
    return has_sends_to_flush(qp);
  endfunction

  function automatic logic has_timer(qp_t qp);
    return is_sending(qp) && qp.requester.timer != TimerStopped;
  endfunction

  function automatic logic can_retire(requester_t requester);
    return is_failing(requester, requester.oldest) || requester.oldest != requester.begun
        && (requester.heard != requester.unacknowledged && !requester.is_stalled
            || requester.check_oldest || requester.placed != 0);
  endfunction

  function automatic logic wants_retire(qp_t qp, time_t now);
    return is_sending(qp) && can_retire(qp.requester)
        || has_timer(qp) && !time_before(now, qp.requester.deadline);
  endfunction

  function automatic logic has_answers(responder_t responder);
    return responder.answering != responder.answers_end;
  endfunction

  function automatic logic has_repairs(responder_t responder);
    return responder.repairing != responder.repairs_end;
  endfunction

  // A packet with no payload, which congestion control does not hold back.
  function automatic logic owes_signal(responder_t responder);
    return responder.owes_cnp || responder.owes_hello || responder.owes_ack
        && !has_answers(responder);
  endfunction

  function automatic logic wants_respond(qp_t qp);
    return is_receiving(qp)
        && (has_answers(qp.responder) || has_repairs(qp.responder) || owes_signal(qp.responder));
  endfunction

  function automatic logic wants_transmit(qp_t qp);
    requester_t requester = qp.requester;
    logic may_begin = is_state(qp, QpStateReadyToSend) && requester.cursor != requester.posted;
    return is_sending(qp) && requester.timer != TimerRnr && (requester.repair_count != 0
        || !requester.blocked && !is_failing(requester, requester.cursor)
        && (requester.cursor != requester.begun || may_begin));
  endfunction

  // The first packet of the oldest repair that is not acknowledged.
  function automatic psn_t repair_psn(requester_t requester);
    near_t distance = requester.repairs[0].start - near_t'(requester.unacknowledged);
    return requester.unacknowledged + (signed'(distance) < 0 ? '0 : psn_t'(distance));
  endfunction

  // The packet whose turn it is.
  function automatic psn_t turn_of(qp_t qp, logic lane);
    return lane == LaneRequests ? qp.responder.expected
        : qp.requester.unacknowledged + psn_t'(qp.requester.placed);
  endfunction

  function automatic logic must_forget(qp_t qp, logic lane);
    if (lane == LaneResponses)
      return qp.requester.forgets || qp.gaps.lanes[lane].is_open && !is_sending(qp);
    return qp.responder.forgets || qp.gaps.lanes[lane].is_open
        && (qp.responder.nak_sent || !is_receiving(qp));
  endfunction

  // An ACK has shown that more responses are missing.
  function automatic logic must_extend(qp_t qp);
    lane_t lane = qp.gaps.lanes[LaneResponses];
    return qp.requester.is_stalled && is_sending(qp)
        && (!lane.is_open || !lane.is_rewinding
        && near_before(lane.seen, near_t'(qp.requester.heard)));
  endfunction

  function automatic logic must_advance(qp_t qp, logic index);
    lane_t lane = qp.gaps.lanes[index];
    return lane.is_open && lane.recall != RecallDue
        && (lane.recall == RecallSpent || lane.base != near_t'(turn_of(qp, index)));
  endfunction

  // A lane has to be brought up to date before the QP takes another packet.
  function automatic logic must_tidy(qp_t qp, logic lane);
    return must_forget(qp, lane) || must_advance(qp, lane) || lane == LaneResponses
        && must_extend(qp);
  endfunction

  function automatic logic has_gap_timer(gaps_t gaps);
    return (gaps.lanes[0].is_open || gaps.lanes[1].is_open) && gaps.tries != MaxTries;
  endfunction

  function automatic logic wants_tick(gaps_t gaps, time_t now);
    return has_gap_timer(gaps) && !(gaps.is_timed && time_before(now, gaps.deadline));
  endfunction

  function automatic logic can_ask(qp_t qp, logic lane, logic can_send);
    return wants_ask(qp.gaps.lanes[lane])
        && (lane == LaneRequests ? can_send : qp.requester.repair_count != 3'(Repairs));
  endfunction

  function automatic logic has_work(qp_t qp, time_t now);
    logic has = wants_flush(qp) || wants_retire(qp, now) || wants_respond(qp) || wants_transmit(qp)
        || wants_tick(qp.gaps, now);
    for (int i = 0; i < 2; i++) has |= must_tidy(qp, 1'(i)) || qp.gaps.lanes[i].recall == RecallDue
        || wants_ask(qp.gaps.lanes[i]);
    return has;
  endfunction

  /* verilator lint_on UNUSEDSIGNAL */

endpackage
