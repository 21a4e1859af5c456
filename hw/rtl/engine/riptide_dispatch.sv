// SPDX-License-Identifier: BSD-2-Clause

// What a turn is to be: which unit gets it, once its QP's context is there. This also lets a packet
// in or drops it, and learns from it whether the peer uses selective repeat.
module riptide_dispatch
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
(
    input cause_e         cause_i,
    input logic    [23:0] number_i,
    input qp_t            qp_i,
    input logic           is_leased_i,
    input logic           responder_first_i,
    input packet_t        packet_i,
    input logic           is_command_loaded_i,
    input logic           can_send_i,
    input time_t          now_i,
    input logic    [23:0] fine_now_i,

    output turn_t     turn_o,
    output qp_t       qp_o,
    output progress_t progress_o
);
  localparam logic [15:0] FirstGeneration = 16'd1;

  operation_e operation;
  counts_t drop;
  logic [15:0] generation, ours, theirs;
  logic [7:0] source;
  logic is_connected, is_response, is_request, is_ahead, is_ours, is_peer_s, is_allowed, is_current,
      is_let_in, unused;

  assign operation = packet_i.opcode.operation;
  assign is_request = operation < OpReadResponse;
  assign is_response = operation inside {[OpReadResponse : OpRewind]};
  assign is_ahead = packet_i.psn != qp_i.responder.expected
      && !psn_before(packet_i.psn, qp_i.responder.expected);
  assign is_connected = 8'(qp_i.setup.service) <= ServiceUc;
  assign source = qp_i.attributes.path.source;
  assign generation = packet_i.opcode.is_selective ? packet_i.flow.generation : '0;
  assign {ours, theirs} = {qp_i.requester.generation, qp_i.responder.generation};
  assign is_ours = qp_i.valid && qp_i.setup.number == number_i && is_receiving(qp_i)
      && (operation == OpCnp ? is_connected : qp_i.setup.service == packet_i.opcode.service);
  assign is_peer_s = packet_i.source_ip == qp_i.attributes.path.ip && source < 8'(Sources)
      && packet_i.sources[source[$clog2(Sources)-1:0]];
  assign is_allowed = !packet_i.opcode.is_selective || qp_i.may_select && generation != 0;
  assign unused = ^packet_i;

  always_comb begin
    // Hello and ACK touch no memory. The change-over alone makes no response stale.
    if (is_request)
      is_current = generation == theirs || generation != 0
          && (theirs == 0 || signed'(16'(generation - theirs)) > 0);
    else is_current = operation inside {OpAck, OpHello, OpCnp} || generation == ours
        || (generation | ours) <= FirstGeneration;

    if (!is_ours)
      drop = count(8'(packet_i.opcode.service) == ServiceEthernet ? CounterDropEthernet
          : CounterDropNoQp);
    else if (is_connected && !is_peer_s) drop = count(CounterDropWrongPeer);
    else if (!is_allowed) drop = count(CounterDropMalformed);
    else if (!is_current) drop = count(CounterStalePackets);
    else if (is_request && qp_i.responder.owes_ack && is_fatal(qp_i.responder.syndrome))
      drop = count(CounterDropNoQp);
    else drop = '0;
    is_let_in = cause_i == CausePacket && drop == 0;

    {qp_o, progress_o} = {qp_i, progress_t'(0)};
    if (cause_i == CausePacket) progress_o.counts = drop;
    if (!is_leased_i)
      {qp_o.gaps, qp_o.requester.is_stalled, qp_o.requester.forgets, qp_o.responder.forgets} = '0;
    if (is_let_in) begin
      if (generation != 0 && ours == 0)
        {qp_o.requester.generation, progress_o.counts} =
            {FirstGeneration, count(CounterSelectiveConnections)};
      if (packet_i.offers && packet_i.ack_request && qp_i.may_select && theirs == 0)
        qp_o.responder.owes_hello = 1'b1;
      if (is_request && generation != theirs)
        {qp_o.responder.generation, qp_o.responder.forgets} = {generation, is_leased_i};
      if (is_request && is_connected && is_state(qp_i, QpStateReadyToReceive)
          && !qp_i.responder.established) begin
        {qp_o.responder.established, progress_o.events} = {1'b1, raise(EventKindEstablished)};
      end
      progress_o.wants_slot = is_request && generation != 0 && is_ahead;
    end
  end

  always_comb begin
    automatic requester_t requester = qp_o.requester;
    automatic logic [1:0] is_due = {qp_o.gaps.lanes[1].recall == RecallDue,
        qp_o.gaps.lanes[0].recall == RecallDue};

    automatic logic has_credit = !qp_i.rate.is_slowed || qp_i.rate.credit >= 0;
    turn_o = '{unit: UnitNone, after: UnitNone, sought: packet_i.psn, lane: !is_due[LaneRequests],
        default: '0};
    turn_o.is_marked = is_let_in && is_connected && packet_i.is_marked && operation != OpCnp;

    if (cause_i inside {CauseDoorbell, CauseSent, CauseStream}) begin
      turn_o.unit = UnitNotify;
    end else if (cause_i == CauseCommand) begin
      // An ACK leaves before a command can destroy its QP.
      turn_o.unit = is_command_loaded_i && is_receiving(qp_i) && owes_signal(qp_i.responder)
          && can_send_i ? UnitRespond : UnitCommand;
    end else if (!is_let_in && cause_i != CauseReady) begin
      turn_o.unit = UnitNone;
    end else if (must_tidy(qp_o, LaneRequests) || must_tidy(qp_o, LaneResponses)) begin
      {turn_o.unit, turn_o.defers} = {UnitGaps, is_let_in};
    end else if (is_due != 0) begin
      {turn_o.has_packet, turn_o.recalls, turn_o.defers} = {2'b11, is_let_in};
      turn_o.unit = !is_due[LaneRequests] ? UnitRetire
          : qp_o.gaps.lanes[LaneRequests].recalled.kind == MarkHeldRead ? UnitReplay : UnitPlace;
    end else if (is_let_in) begin
      turn_o.has_packet = 1'b1;
      if (is_request) begin
        if (!is_ahead) turn_o.unit = operation > OpWrite ? UnitReplay : UnitPlace;
        else turn_o.unit = is_leased_i && generation != 0 && !qp_i.responder.nak_sent ? UnitEarly
            : UnitPlace;
      end else if (is_response) begin
        turn_o.unit = UnitRetire;
        if (requester.is_stalled && operation inside {OpReadResponse, OpAtomicAck}
            && packet_i.extension.ack.syndrome[6:5] == 0
            && psn_before(requester.unacknowledged, packet_i.psn)
            && psn_before(packet_i.psn, requester.sent)) begin
          {turn_o.unit, turn_o.after} = {UnitSeek, UnitEarly};
        end
      end else if (operation == OpCnp) begin
        turn_o.unit = UnitPace;
      end
    end else if (wants_flush(qp_o)) begin
      turn_o.unit = UnitFlush;
    end else if (wants_retire(qp_o, now_i)) begin
      turn_o.unit = UnitRetire;
    end else if (wants_tick(qp_o.gaps, now_i) || can_ask(qp_o, LaneRequests, can_send_i)
        || can_ask(qp_o, LaneResponses, can_send_i)) begin
      turn_o.unit = UnitGaps;
    end else if (can_send_i && wants_respond(qp_o)
                 && (has_credit ? responder_first_i || !wants_transmit(qp_o)
                 : owes_signal(qp_i.responder))) begin
      turn_o.unit = UnitRespond;
    end else if (!has_credit) begin
      if (qp_i.rate.credited != fine_now_i) turn_o.unit = UnitPace;
    end else if (can_send_i && wants_transmit(qp_o)) begin
      turn_o.unit = UnitTransmit;
      if (requester.repair_count != 0)
        {turn_o.unit, turn_o.after, turn_o.sought} =
            {UnitSeek, UnitTransmit, repair_psn(requester)};
    end
  end
endmodule
