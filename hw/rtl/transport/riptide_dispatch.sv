// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Stages 2 and 3: chooses the step of a turn that has none. This also lets a packet in or drops it,
// and learns from it whether the peer uses selective repeat.
module riptide_dispatch
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_host_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_turn_pkg::*;
#(
    parameter capabilities_t Without = '0
) (
    input logic clk_i,

    input  lap_t      laps_i[Stages],
    /* verilator lint_off UNUSEDSIGNAL */
    // Those of stage 2.
    input  qp_t       qp_i,
    input  packet_t   packet_i,
    input  order_t    order_i,
    input  settings_t settings_i,
    input  room_t     room_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  time_t     now_i,
    // Some QP has just asked for a flow slot.
    input  logic      has_asked_i,
    // The lap of stage 3, as it goes on to stage 4.
    output lap_t      lap_o
);
  localparam logic [15:0] FirstGeneration = 16'd1;
  // The least time between two `FlowMiss` events of a QP, in units of 2^20 ns.
  localparam logic [15:0] MissInterval = 16'd10;

  typedef struct packed {
    needs_t needs;
    logic is_ours;
    logic is_peer_s;
    logic is_allowed;
    logic is_current;
    logic is_refusing;
    logic is_ahead;
    logic is_early_response;
    logic is_sought;
    // The packet is the first of selective repeat, or of a new generation of requests.
    logic agrees;
    logic renews;
    logic may_notify;
    logic may_ask;
    logic ends_lease;
  } notes_t;

  notes_t notes;

  function automatic notes_t noted();
    operation_e operation = packet_i.opcode.operation;
    logic is_request = !is_response(packet_i);
    logic [7:0] source = qp_i.attributes.path.source;
    logic [15:0] generation = packet_i.opcode.is_selective ? packet_i.flow.generation : '0;
    logic [15:0] ours = qp_i.requester.generation, theirs = qp_i.responder.generation;
    notes_t found;

    found.needs = survey(qp_i, now_i);
    found.is_ours = qp_i.valid && qp_i.setup.number == laps_i[2].turn.origin.number
        && is_receiving(qp_i)
        && (operation == OpCnp ? is_connected(qp_i) : qp_i.setup.service == packet_i.opcode.service);
    found.is_peer_s = !is_connected(qp_i) || packet_i.source_ip == qp_i.attributes.path.ip
        && source < 8'(Sources) && packet_i.sources[source[$clog2(Sources)-1:0]];
    found.is_allowed = !packet_i.opcode.is_selective || qp_i.may_select && generation != 0;
    // Hello and ACK touch no memory. The change-over alone makes no response stale.
    if (is_request)
      found.is_current = generation == theirs || generation != 0
          && (theirs == 0 || signed'(16'(packet_i.flow.generation - theirs)) >= 0);
    else
      found.is_current = operation inside {OpAck, OpHello, OpCnp} || generation == ours
          || (generation | ours) <= FirstGeneration;
    found.is_refusing = is_request && qp_i.responder.owes_ack && is_fatal(qp_i.responder.syndrome);
    found.is_ahead = packet_i.psn != qp_i.responder.expected
        && !psn_before(packet_i.psn, qp_i.responder.expected);
    found.is_early_response = qp_i.requester.is_stalled
        && operation inside {OpReadResponse, OpAtomicAck} && syndrome_of(packet_i) < 7'h20
        && psn_before(qp_i.requester.unacknowledged, packet_i.psn)
        && psn_before(packet_i.psn, qp_i.requester.sent);
    found.is_sought = is_at(qp_i.requester.seeker, packet_i.psn);
    found.agrees = generation != 0 && ours == 0;
    found.renews = is_request && generation != theirs;
    found.may_notify = settings_i.congestion_control && !(qp_i.has_notified
        && now_i[19:0] - qp_i.notified < 20'(settings_i.cnp_interval));
    found.may_ask = !Without.flows && !qp_i.is_leased
        && !(qp_i.has_asked && now_i[25:10] - qp_i.asked <= MissInterval);
    found.ends_lease = qp_i.valid && (order_i.operation inside {OrderLeave, OrderLease}
        || order_i.operation == OrderRevoke && qp_i.lease == order_i.lease);
    return found;
  endfunction

  always_ff @(posedge clk_i) if (laps_i[2].valid) notes <= noted();

  /* verilator lint_off UNUSEDSIGNAL */

  function automatic counts_t drop_of(packet_t packet);
    if (!notes.is_ours)
      return 8'(packet.opcode.service) == ServiceEthernet ? count(CounterDropEthernet)
          : count(CounterDropNoQp);
    if (!notes.is_peer_s) return count(CounterDropWrongPeer);
    if (!notes.is_allowed) return count(CounterDropMalformed);
    if (!notes.is_current) return count(CounterStalePackets);
    return notes.is_refusing ? count(CounterDropNoQp) : '0;
  endfunction

  // What any packet that is let in does to its QP. Doing it again changes nothing.
  function automatic lap_t admitted(lap_t lap);
    logic is_request = !is_response(lap.packet);
    if (notes.agrees) begin
      lap.qp.requester.generation = FirstGeneration;
      lap.counts = count(CounterSelectiveConnections);
    end
    if (lap.packet.offers && lap.packet.ack_request && lap.qp.may_select
        && lap.qp.responder.generation == 0)
      lap.qp.responder.owes_hello = 1'b1;
    if (notes.renews) begin
      lap.qp.responder.generation = lap.packet.flow.generation;
      lap.qp.responder.forgets = lap.qp.is_leased;
    end
    if (is_request && is_connected(lap.qp) && is_state(lap.qp, QpStateReadyToReceive)
        && !lap.qp.responder.established) begin
      lap.qp.responder.established = 1'b1;
      lap.events = raise(EventKindEstablished);
    end
    if (lap.turn.is_new && is_connected(lap.qp) && lap.packet.is_marked
        && lap.packet.opcode.operation != OpCnp) begin
      lap.counts |= count(CounterEcnMarks);
      if (notes.may_notify) begin
        lap.qp.responder.owes_cnp = 1'b1;
        lap.qp.has_notified = 1'b1;
        lap.qp.notified = now_i[19:0];
      end
    end
    lap.wants_slot = is_request && lap.packet.opcode.is_selective && notes.is_ahead;
    return lap;
  endfunction

  function automatic step_e step_for(packet_t packet, logic may_keep);
    operation_e operation = packet.opcode.operation;
    if (!is_response(packet)) begin
      if (!notes.is_ahead) return operation > OpWrite ? StepReplay : StepPlace;
      return may_keep && packet.opcode.is_selective ? StepEarly : StepPlace;
    end
    if (notes.is_early_response) return notes.is_sought ? StepEarly : StepSeek;
    return operation <= OpRewind ? StepRetire : operation == OpCnp ? StepCnp : StepDone;
  endfunction

  function automatic lap_t with_step(lap_t lap, step_e step, logic lane);
    lap.step = step;
    lap.turn.scratch.lane = lane;
    return lap;
  endfunction

  function automatic lap_t tidied(lap_t lap, needs_t needs);
    logic lane = !needs.forget[LaneRequests] && !needs.advance[LaneRequests];
    return with_step(lap,
        needs.forget[lane] ? StepForget : needs.advance[lane] ? StepAdvance : StepExtend, lane);
  endfunction

  // Chores go before packets without payload, and those before payload.
  function automatic lap_t scheduled(lap_t lap, needs_t needs);
    cause_e cause = lap.turn.origin.cause;
    logic may_send = cause >= CauseSend && !lap.pace.is_throttled
        && (cause == CauseSend && lap.turn.is_new ? room_i.signals[lap.class_]
        : room_i.payload[lap.class_]);
    if (cause != CauseSend && has_chores(needs)) begin
      if (must_tidy(needs)) return tidied(lap, needs);
      lap = with_step(lap, needs.flush ? StepFlush : needs.retire ? StepRetire
          : needs.expire ? StepExpire : needs.tick ? StepTick
          : needs.scan[LaneResponses] ? StepSkip : StepRewind, LaneResponses);
    end else if (has_signals(needs) && room_i.signals[lap.class_]) begin
      if (must_tidy(needs)) return tidied(lap, needs);
      lap = with_step(lap, needs.scan[LaneRequests] ? StepSkip
          : needs.rewind[LaneRequests] ? StepRewind : StepRespond, LaneRequests);
    end else if (may_send && needs.answer && (lap.qp.responder_first || !needs.transmit)) begin
      lap.step = StepRespond;
      lap.qp.responder_first = 1'b0;
    end else if (may_send && needs.transmit) begin
      lap.step = lap.qp.requester.repair_count != 0 ? StepSeek : StepTransmit;
      lap.qp.responder_first = 1'b1;
    end
    return lap;
  endfunction

  /* verilator lint_on UNUSEDSIGNAL */

  always_comb begin
    automatic needs_t needs = notes.needs;
    automatic logic is_let_in = notes.is_ours && notes.is_peer_s && notes.is_allowed
        && notes.is_current && !notes.is_refusing;
    automatic logic [1:0] is_open = {laps_i[3].qp.gaps.lanes[1].is_open,
        laps_i[3].qp.gaps.lanes[0].is_open};

    lap_o = laps_i[3];
    lap_o.step = lap_o.turn.step;
    lap_o.counts = '0;
    lap_o.events = '0;
    lap_o.wants_slot = 1'b0;
    lap_o.may_ask = notes.may_ask && !has_asked_i;
    if (laps_i[3].valid && laps_i[3].turn.step == StepStart) begin
      lap_o.step = StepDone;
      lap_o.turn.scratch = '0;
      lap_o.turn.defers = 1'b0;
      unique case (laps_i[3].turn.origin.cause)
        CauseDoorbell, CauseReport, CauseStream: lap_o.step = StepNotify;
        CauseCommand: begin
          lap_o.turn.defers = 1'b1;
          // An ACK leaves before a command can destroy its QP.
          if (order_i.operation == OrderInspect && needs.signal && room_i.signals[lap_o.class_]) begin
            lap_o.step = StepRespond;
          end else if (notes.ends_lease && is_open != 0) begin
            lap_o = with_step(lap_o, StepForget, !is_open[LaneRequests]);
          end else begin
            lap_o.step = StepConfigure;
            lap_o.turn.defers = 1'b0;
          end
        end
        CausePacket:
        if (is_let_in) begin
          lap_o = admitted(lap_o);
          needs.forget[LaneRequests] |= notes.renews && lap_o.qp.is_leased;
          lap_o.turn.defers = must_tidy(needs);
          if (must_tidy(needs)) lap_o = tidied(lap_o, needs);
          else
            lap_o = with_step(lap_o,
                step_for(lap_o.packet, lap_o.qp.is_leased && !lap_o.qp.responder.nak_sent),
                is_response(lap_o.packet));
        end else begin
          lap_o.counts = drop_of(lap_o.packet);
        end
        default: lap_o = scheduled(lap_o, needs);
      endcase
    end
    lap_o.unit = unit_of(lap_o.step);
  end
endmodule
