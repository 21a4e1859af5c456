// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// What several units ask of a lap, and the effects that several of them have.
package riptide_step_pkg;
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_host_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_work_pkg::*;
  import riptide_turn_pkg::*;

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

  /* verilator lint_on UNUSEDSIGNAL */
endpackage
