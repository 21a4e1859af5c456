// SPDX-License-Identifier: BSD-2-Clause

// What travels through the transport pipeline.
//
// A *turn* is all that one cause makes one QP do. It consists of *steps*, each of which takes one
// *lap* of the pipeline. A lap either commits all of its effect or none of it.
package riptide_turn_pkg;
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_host_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_work_pkg::*;
  import riptide_stream_pkg::*;

  // The stages of a lap. The last one commits.
  localparam int Stages = 14;

  typedef enum logic [3:0] {
    CauseDoorbell,
    CauseReport,
    CauseStream,
    CausePacket,
    CauseCommand,
    // From here on the QP does what its context calls for. It has been woken by a timer or by new
    // credit, or it comes from one of the scheduler's queues.
    CauseWake,
    CauseChore,
    CauseSend,
    CauseRetry
  } cause_e;

  typedef struct packed {
    cause_e cause;
    // A QP's number or a doorbell's index. Its low bits are the place in the QP table.
    logic [23:0] number;
    // A doorbell's, or a report's with its `is_responder` on top.
    logic [2:0] kind;
    // A doorbell's context, or a report's generation.
    logic [11:0] owner;
    // A doorbell's count, or a report's ticket.
    index_t count;
    psn_t psn;
    rx_frame_t frame;
    spared_t spared;
  } origin_t;

  typedef enum logic [3:0] {
    UnitNone,
    UnitWalk,
    UnitNotify,
    UnitConfigure,
    UnitFlush,
    UnitTransmit,
    UnitRetire,
    UnitPlace,
    UnitReplay,
    UnitRespond,
    UnitSeek,
    UnitEarly,
    UnitGaps
  } unit_e;

  // In octal, the first two digits are the unit that takes the step.
  typedef enum logic [6:0] {
    // Dispatch is to choose a step.
    StepStart = 7'o000,
    // As a next step: the unit has finished. As a step: there is nothing to do.
    StepDone = 7'o001,
    StepAwait = 7'o002,
    StepRaise = 7'o003,
    StepCnp = 7'o004,
    StepWalk = 7'o010,
    StepNotify = 7'o020,
    StepConfigure = 7'o030,
    StepFlush = 7'o040,
    StepTransmit = 7'o050,
    StepRetire = 7'o060,
    StepRetirePlaced = 7'o061,
    StepComplete = 7'o062,
    StepExpire = 7'o063,
    StepPlace = 7'o070,
    StepMove = 7'o071,
    StepMoved = 7'o072,
    StepInvalidate = 7'o073,
    StepDeliver = 7'o074,
    StepRefuse = 7'o075,
    StepReplay = 7'o100,
    StepAtomic = 7'o101,
    StepLook = 7'o102,
    StepRespond = 7'o110,
    StepSeek = 7'o120,
    StepSought = 7'o121,
    StepEarly = 7'o130,
    StepEarlyPlaced = 7'o131,
    StepHold = 7'o132,
    StepMark = 7'o133,
    StepForget = 7'o140,
    StepAdvance = 7'o141,
    StepExtend = 7'o142,
    StepTick = 7'o143,
    StepSkip = 7'o144,
    StepMeasure = 7'o145,
    StepRewind = 7'o146
  } step_e;

  function automatic unit_e unit_of(step_e step);
    return unit_e'(4'(step >> 3));
  endfunction

  // A walk over a work request's SGEs, one in each lap.
  typedef struct packed {
    // `MoveNone` checks every key, and adds the lengths up.
    move_e operation;
    logic writes;
    logic is_receive;
    index_t ticket;
    // The next SGE and the end of the list, in units of 16 bytes of the slot.
    logic [3:0] word;
    logic [3:0] stop;
    // What is still to be passed over, and then to be moved, and from or to where.
    logic [31:0] skip;
    length_t left;
    position_t position;
    logic is_large;
    logic reports;
    psn_t psn;
    // It stays at 2^32 or more, once it is there.
    logic [32:0] total;
    logic refused;
  } walk_t;

  // What a unit remembers from one of its steps to the next.
  typedef struct packed {
    logic lane;
    hold_t hold;
    // Of a scan over marks or records.
    near_t at;
    near_t start;
    length_t placed;
    logic is_used;
    logic is_checked;
    logic [1:0] part;
    logic [1:0] refusal;
    logic [3:0] status;
  } scratch_t;

  typedef struct packed {
    origin_t origin;
    step_e step;
    // Where to go on after a walk or a barrier.
    step_e resume;
    // No lap has been committed yet.
    logic is_new;
    // The cause has yet to be dealt with.
    logic is_pending;
    // The steps since dispatch come before the cause, and do not deal with it.
    logic defers;
    // The packet is the one in `scratch.hold`, and not the cause.
    logic recalls;
    // The last step ended a walk.
    logic is_walked;
    logic [1:0] burst;
    walk_t walk;
    scratch_t scratch;
    // The frame that a walk fills.
    tx_slot_t slot;
    class_t class_;
    barriers_t barrier;
    // They are raised before the turn ends.
    events_t events;
  } turn_t;

  typedef struct packed {
    host_ring_t ring;
    generation_t generation;
    logic [11:0] owner;
    logic [19:0] domain;
  } srq_setup_t;

  typedef struct packed {
    logic valid;
    logic failed;
    logic [31:0] limit;
    // The slot of the next receive.
    index_t head;
    index_t posted;
    index_t taken;
  } srq_t;

  // A line of a work request.
  typedef struct packed {
    // A receive's header is in the first 16 bytes.
    send_header_t header;
    logic [255:0] extension;
    sge_t sge;
    // That is its only SGE, or is empty because it has none.
    logic is_simple;
    logic is_missing;
    logic failed;
    spared_t spared;
    // Of a stream's request.
    position_t start;
    logic is_whole;
    frame_length_t filled;
  } slot_t;

  // Asks for access to memory under a key.
  typedef struct packed {
    logic [31:0] key;
    logic [63:0] address;
    logic [47:0] length;
    // The rights to write locally and remotely, to read and to do atomics.
    logic [3:0] access;
    // The DMA key counts.
    logic is_local;
    logic in_any_domain;
  } claim_t;

  typedef struct packed {
    // The claim is empty, or the key covers it.
    logic allows;
    logic exists;
    // The entry has the key's upper bits.
    logic is_named;
    logic may_register;
    logic may_invalidate;
    // Entry 0 would hold the DMA key and the key 0.
    logic is_reserved;
    // Of the first byte's bus address.
    logic [2:0] alignment;
  } verdict_t;

  typedef enum logic [2:0] {
    KeyUnchanged,
    KeyRegister,
    KeyInvalidate,
    KeyWrite,
    KeyDestroy
  } key_change_e;

  // Each field counts from the stage that is named.
  typedef struct packed {
    logic valid;
    turn_t turn;
    // 3
    qp_t qp;
    packet_t packet;
    pace_t pace;
    // The class that the QP's frames count against.
    class_t class_;
    // 4
    step_e step;
    unit_e unit;
    counts_t counts;
    events_t events;
    logic wants_slot;
    logic may_ask;
    // 5
    srq_setup_t srq_setup;
    srq_t srq;
    // The work request that the step is about, if `reads_slot`, and whose its buffers are.
    work_t work;
    logic reads_slot;
    credentials_t who;
    // The packet that the step is about, and the one whose marks it reads.
    psn_t psn;
    near_t marked;
    // 6: the packets before that one in its message. 7: the bytes.
    psn_t index;
    logic [31:0] offset;
    record_t record;
    // 8, but for the slot's `is_missing`, `failed` and `spared`, which count from 9.
    marks_t marks;
    held_mark_t held_mark;
    slot_t slot;
    claim_t claim;
    logic [31:0] length;
    // 9: the message's packets, and its bytes from `offset` on. 10: its packets from `index` on.
    psn_t packets;
    logic [31:0] rest;
    psn_t left;
    // 11, when a datagram's path has taken the place of the QP's.
    logic has_handle;
    // 12
    verdict_t verdict;
    region_t region;
    class_t priority_;
    // No page table has this generation yet, or the next one.
    generation_t generation;
  } lap_t;

  // What a unit wants of a lap, beside its changes to the QP's context.
  typedef struct packed {
    step_e next;
    step_e resume;
    // With `StepDone`: this step has not dealt with the turn's cause.
    logic defers;
    // With `StepDone`: the QP has more to send, and may keep its turn.
    logic goes_on;
    // The next step is for the held packet in `scratch.hold`.
    logic recalls;
    logic is_walked;
    // It counts only if the work request was in the cache, or the SRQ's entry was up to date.
    logic needs_slot;
    logic needs_srq;
    scratch_t scratch;
    logic sets_walk;
    walk_t walk;
    counts_t counts;
    // The events that it causes, and those of the turn's that it raises.
    events_t events;
    events_t raises;
    // The QP could use a flow slot.
    logic wants_slot;

    // The pipeline adds the QP, the region, the hold, and the frame's slot, priority and path.
    move_t move;
    logic opens;
    frame_t frame;
    logic is_jumbo;
    key_change_e key;
    logic writes_srq;
    srq_t srq;
    logic writes_record;
    // The top bit is set for the ring of repairs.
    logic [4:0] record_index;
    record_t record;
    logic writes_marks;
    marks_t marks;
    logic takes_hold;
    logic is_large_hold;
    logic frees_hold;
    logic takes_atomic;
    logic frees_atomic;
    logic gives_credit;
    logic tells_rate;
    rate_operation_e rate;
    // Of a command's order.
    logic answers;
    logic refuses;
    logic writes_setup;
    logic writes_attributes;
  } effect_t;

  // What a QP has to do.
  typedef struct packed {
    logic flush;
    logic retire;
    logic expire;
    logic tick;
    // By lane.
    logic [1:0] forget;
    logic [1:0] advance;
    logic extend;
    logic [1:0] scan;
    logic [1:0] rewind;
    // A packet without payload, a response, and a request.
    logic signal;
    logic answer;
    logic transmit;
  } needs_t;

  // How a lap has ended.
  typedef struct packed {
    // It was committed; the turn is over; and it was given up, for a miss or for lack of a slot.
    logic commits;
    logic ends;
    logic gives_up;
    cause_e cause;
    index_t index;
    // It counts only if the lap was committed.
    qp_t qp;
    logic is_throttled;
    class_t class_;
    spared_t spared;
    logic is_about_receives;
    // The turn has found nothing that it could do.
    logic is_idle;
  } outcome_t;

  // The scheduler's queues. Each class has one for payload.
  localparam int QueueWakes = 0, QueueTimers = 1, QueueRetries = 2, QueueChores = 3, QueueSends = 4;
  localparam int Scheduled = QueueSends + Classes;

  typedef struct packed {
    index_t index;
    spared_t spared;
  } ready_t;

  function automatic cause_e cause_of(int queue);
    if (queue < QueueRetries) return CauseWake;
    return queue == QueueRetries ? CauseRetry : queue == QueueChores ? CauseChore : CauseSend;
  endfunction

  // What the transmit buffer has room for, by class: for any frame, and for more payload.
  typedef struct packed {
    logic [Classes-1:0] signals;
    logic [Classes-1:0] payload;
    logic [Classes-1:0] is_paused;
  } room_t;

  // The turns of a command.
  typedef enum logic [3:0] {
    OrderInspect,
    OrderCreate,
    OrderModify,
    // Resets the QP, or destroys it.
    OrderLeave,
    OrderBind,
    OrderLease,
    OrderRevoke,
    OrderWriteKey,
    OrderDestroyKey,
    // Looks a key up for a receive window.
    OrderCheckKey,
    OrderCreateSrq,
    OrderDestroySrq,
    OrderArmSrq,
    OrderQuerySrq,
    OrderMove
  } order_e;

  // It stays as it is until its result has come.
  typedef struct packed {
    order_e operation;
    // A QP's number, or an SRQ's index.
    logic [23:0] number;
    // The state that the QP was found in. In another, it is left as it is.
    logic [2:0] from;
    logic [2:0] to;
    logic destroys;
    logic takes_attributes;
    logic notify_drained;
    logic may_select;
    logic takes_block;
    index_t block;
    flow_t lease;
    setup_t setup;
    qp_attributes_t attributes;
    claim_t claim;
    logic [19:0] domain;
    pages_t pages;
    logic is_fast;
    logic is_loadable;
    srq_setup_t srq_setup;
    logic [31:0] limit;
    move_e move;
    cq_request_t data;
  } order_t;

  // What the turn has found.
  typedef struct packed {
    logic valid;
    logic refused;
    // The QP's place, the key's or the SRQ's is taken.
    logic exists;
    logic has_number;
    logic [2:0] state;
    logic [1:0] service;
    logic [7:0] mtu_shift;
    logic has_records;
    index_t block;
    logic is_streaming;
    // Nothing is posted; and nothing is begun.
    logic is_empty;
    logic is_drained;
    logic is_leased;
    flow_t lease;
    psn_t send_psn;
    psn_t receive_psn;
    logic [31:0] limit;
    region_t region;
    // No page table has it yet.
    generation_t generation;
    barriers_t barrier;
  } finding_t;

  typedef struct packed {
    logic valid;
    logic [19:0] domain;
    path_t path;
  } handle_t;

  typedef struct packed {
    logic valid;
    logic [16:0] index;
    handle_t handle;
  } handle_write_t;

  // Each of these looks at a few fields of a whole lap or context.
  /* verilator lint_off UNUSEDSIGNAL */

  function automatic effect_t no_effect(lap_t lap);
    effect_t effect = '0;
    effect.next = StepDone;
    effect.resume = lap.turn.resume;
    effect.scratch = lap.turn.scratch;
    return effect;
  endfunction

  function automatic logic is_for(lap_t lap, unit_e unit);
    return lap.valid && lap.unit == unit;
  endfunction

  // Whether a turn may be given up, because its QP's context says all that it is to do.
  function automatic logic is_scheduled(cause_e cause);
    return cause >= CauseWake;
  endfunction

  // A READ's middle responses have no syndrome.
  function automatic logic [6:0] syndrome_of(packet_t packet);
    return packet.opcode.extension == 0 ? '0 : packet.extension.ack.syndrome[6:0];
  endfunction

  function automatic logic is_response(packet_t packet);
    return packet.opcode.operation >= OpReadResponse;
  endfunction

  function automatic logic has_reth(packet_t packet);
    return packet.opcode.operation == OpWrite
        && (packet.opcode.first || packet.opcode.is_selective);
  endfunction

  // Where the packet's WRITE goes.
  function automatic sge_t whole_of(lap_t lap);
    return has_reth(lap.packet) ? range_of(lap.packet) : lap.qp.responder.whole;
  endfunction

  // Makes the step open a frame, whose payload is all in `effect.move`.
  function automatic effect_t with_frame(effect_t effect, frame_t frame, logic is_responder);
    effect.opens = 1'b1;
    effect.frame = frame;
    effect.move.job.length = frame.length;
    effect.move.job.sender.psn = frame.psn;
    effect.move.job.sender.is_responder = is_responder;
    effect.move.job.framing.valid = 1'b1;
    effect.move.job.framing.closes = 1'b1;
    return effect;
  endfunction

  function automatic move_t cq_move(cq_request_t request);
    move_t move = '0;
    move.job.operation = MoveCq;
    move.job.data = 256'(request);
    return move;
  endfunction

  function automatic move_t completion_move(qp_t qp, completion_t completion, logic solicited);
    move_t move;
    logic is_receive = completion.opcode[7];
    completion.qp = 32'(qp.setup.number);
    move = cq_move('{operation: CqComplete, solicited: solicited, body: completion[255:64],
        index: 24'(is_receive ? qp.setup.receive_cq : qp.setup.send_cq)});
    move.job.sender.is_responder = is_receive;
    return move;
  endfunction

  function automatic move_t failed_receive(qp_t qp, index_t index, logic [7:0] status);
    return completion_move(qp,
        '{index: index, opcode: CompletionOpcodeReceive, status: status, default: '0}, 1'b0);
  endfunction

  // Makes the turn wait until no earlier move can touch memory any more.
  function automatic effect_t with_barrier(effect_t effect, step_e resume);
    effect.move.job.operation = MoveBarrier;
    effect.next = StepAwait;
    effect.resume = resume;
    return effect;
  endfunction

  // Makes the turn walk the SGEs of the lap's work request, for what `effect.move` would move if
  // there were only one.
  function automatic effect_t with_walk(effect_t effect, lap_t lap, logic [3:0] start,
      logic [7:0] sges, step_e resume);
    effect.next = StepWalk;
    effect.resume = resume;
    effect.sets_walk = 1'b1;
    effect.walk = '{
        operation: effect.move.job.operation,
        writes: lap.claim.access[0],
        is_receive: lap.work.is_receive,
        ticket: lap.work.ticket,
        word: start,
        // The slot may have changed since it was checked.
        stop: sges <= 8'(MaxSges) ? start + sges[3:0] : start,
        skip: effect.move.skip,
        left: effect.move.job.length,
        position: effect.move.job.position,
        is_large: effect.move.is_large,
        reports: effect.move.job.framing.reports,
        psn: effect.move.job.sender.psn,
        total: '0,
        refused: 1'b0
    };
    effect.move.job.operation = MoveNone;
    effect.move.job.framing.valid = 1'b0;
    return effect;
  endfunction

  // Writes `length` bytes of a packet's payload, `skip` bytes into a buffer.
  function automatic move_t payload_move(packet_t packet, logic [31:0] skip, length_t length);
    move_t move = '0;
    move.job.operation = length == 0 ? MoveNone : packet.is_held ? MoveWriteHeld : MoveWrite;
    move.job.length = length;
    move.job.position = packet.payload;
    move.job.sender.psn = packet.psn;
    move.job.sender.is_responder = !is_response(packet);
    move.skip = skip;
    return move;
  endfunction

  function automatic needs_t survey(qp_t qp, time_t now);
    requester_t requester = qp.requester;
    responder_t responder = qp.responder;
    logic is_error = is_state(qp, QpStateError);
    logic has_receives = qp.setup.has_srq ? !qp.last_receive_reported
        : responder.taken != responder.posted;
    logic has_begun = requester.oldest != requester.begun;
    logic may_begin = is_state(qp, QpStateReadyToSend) && requester.cursor != requester.posted;
    needs_t needs;

    needs.flush = (is_error ? responder.holds || has_receives : qp.cq_failed)
        || qp.notify_drained && !has_begun || has_sends_to_flush(qp);
    needs.retire = is_sending(qp) && (is_failing(requester, requester.oldest) || has_begun
        && (requester.heard != requester.unacknowledged && !requester.is_stalled
            || requester.check_oldest || requester.placed != 0));
    needs.expire = has_timer(qp) && !time_before(now, requester.deadline);
    needs.tick = has_gap_timer(qp.gaps)
        && !(qp.gaps.is_timed && time_before(now, qp.gaps.deadline));

    needs.forget[LaneRequests] = responder.forgets
        || qp.gaps.lanes[LaneRequests].is_open && (responder.nak_sent || !is_receiving(qp));
    needs.forget[LaneResponses] = requester.forgets
        || qp.gaps.lanes[LaneResponses].is_open && !is_sending(qp);
    for (int i = 0; i < 2; i++) begin
      lane_t lane = qp.gaps.lanes[i];
      logic may_ask = lane.is_open
          && (1'(i) == LaneRequests || requester.repair_count != 3'(Repairs));
      needs.advance[i] = lane.is_open && lane.base != near_t'(turn_of(qp, 1'(i)));
      needs.scan[i] = may_ask && (lane.again != lane.again_end || has_new_losses(lane));
      needs.rewind[i] = may_ask && lane.owes_rewind;
    end
    // An ACK has shown that more responses are missing.
    needs.extend = requester.is_stalled && is_sending(qp)
        && (!qp.gaps.lanes[LaneResponses].is_open || !qp.gaps.lanes[LaneResponses].is_rewinding
            && near_before(qp.gaps.lanes[LaneResponses].seen, near_t'(requester.heard)));

    needs.signal = is_receiving(qp) && owes_signal(responder);
    needs.answer = is_receiving(qp) && (has_answers(responder) || has_repairs(responder));
    needs.transmit = is_sending(qp) && requester.timer != TimerRnr && (requester.repair_count != 0
        || !requester.blocked && !is_failing(requester, requester.cursor)
        && (requester.cursor != requester.begun || may_begin));
    return qp.valid ? needs : '0;
  endfunction

  // A lane has to be brought up to date before the QP takes another packet.
  function automatic logic must_tidy(needs_t needs);
    return needs.forget != 0 || needs.advance != 0 || needs.extend;
  endfunction

  // Work that sends nothing.
  function automatic logic has_chores(needs_t needs);
    return must_tidy(needs) || needs.flush || needs.retire || needs.expire || needs.tick
        || needs.scan[LaneResponses] || needs.rewind[LaneResponses];
  endfunction

  // Work that sends a packet without payload.
  function automatic logic has_signals(needs_t needs);
    return needs.signal || needs.scan[LaneRequests] || needs.rewind[LaneRequests];
  endfunction

  /* verilator lint_on UNUSEDSIGNAL */

endpackage
