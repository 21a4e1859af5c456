// SPDX-License-Identifier: BSD-2-Clause

// One turn of a responder: sends a packet without payload that it owes, or else the next packet of
// a repair or of its oldest answer.
module riptide_respond
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_work_pkg::*;
(
    input logic clk_i,
    input logic active_i,

    input  qp_t              qp_i,
    output responder_t       responder_o,
    output logic       [2:0] state_o,
    output progress_t        progress_o,
    input  position_t        position_i,
    input  settings_t        settings_i,

    output logic          [4:0] record_index_o,
    input  record_t             record_i,
    output walk_request_t       walk_o,
    input  walk_result_t        walk_i,
    output dma_t                dma_o,
    input  logic                dma_ready_i,
    output frame_t              frame_o
);
  localparam access_t RemoteRead = '{remote_read: 1'b1, default: '0};

  typedef enum logic [2:0] {
    Start,
    Order,
    Signal,
    Gather,
    Answer,
    Refuse
  } state_e;

  state_e state_q;
  responder_t responder;
  logic [31:0] offset, rest;
  length_t length;
  psn_t answered;
  logic is_repair, is_first, is_last, refused_q, unused;

  assign responder = qp_i.responder;
  assign is_repair = has_repairs(responder);
  assign answered = is_repair ? psn_t'(responder.repaired) : responder.answered;
  assign record_index_o = !active_i ? '0 : is_repair ? {3'b100, responder.repairing[1:0]}
      : 5'(responder.answering[3:0]);
  assign offset = offset_of(qp_i, answered);
  assign rest = record_i.range.length - offset;
  assign is_first = answered == 0;
  assign is_last = rest <= 32'(mtu(qp_i));
  assign length = record_i.is_atomic ? '0 : is_last ? length_t'(rest) : mtu(qp_i);
  assign unused = ^{walk_i, settings_i};

  // An ACK tells of payload that has left for the host.
  assign dma_o = active_i && state_q == Order ? '{valid: 1'b1, operation: DmaOrder, default: '0}
      : '0;

  always_comb begin
    {walk_o, frame_o} = '0;
    if (active_i && state_q == Gather) begin
      // Memory is read as each packet leaves.
      walk_o = walk_range(qp_i, record_i.range, RemoteRead, WalkGather);
      {walk_o.offset, walk_o.length, walk_o.position} = {offset, length, position_i};
    end else if (active_i && state_q inside {Signal, Answer, Refuse}) begin
      frame_o = frame_for(qp_i, record_i.psn + answered);
      frame_o.opcode = 8'(CodeAck);
      frame_o.extension.ack = '{SyndromeAck, responder.msn, record_i.range.address, '0};
      if (state_q == Signal && responder.owes_cnp) begin
        {frame_o.opcode, frame_o.sender.psn, frame_o.extension} = {Cnp, psn_t'(0), extension_t'(0)};
        frame_o.path.traffic_class = {settings_i.cnp_dscp, 2'b00};
      end else if (state_q == Signal && responder.owes_hello) begin
        {frame_o.opcode, frame_o.sender.psn, frame_o.flow.generation} =
            {Selective, CodeHello, psn_t'(0), 16'd1};
      end else if (state_q == Signal) begin
        frame_o.sender.psn = responder.syndrome == SyndromeAck ? responder.acknowledged
            : responder.expected;
        frame_o.extension.ack.syndrome = responder.syndrome;
      end else if (state_q == Refuse) begin
        frame_o.extension.ack.syndrome = SyndromeAccess;
      end else begin
        {frame_o.length, frame_o.discard} = {length, refused_q};
        if (record_i.is_atomic) frame_o.opcode[4:0] = CodeAtomicAck;
        else if (is_first) frame_o.opcode[4:0] = is_last ? CodeResponseOnly : CodeResponseFirst;
        else frame_o.opcode[4:0] = is_last ? CodeResponseLast : CodeResponseMiddle;
        frame_o = in_generation(frame_o, responder.generation);
      end
    end
  end

  always_comb begin
    {responder_o, state_o, progress_o} = {responder, qp_i.state, progress_t'(0)};
    if (state_q == Signal && responder.owes_cnp) begin
      {progress_o.done, progress_o.counts, responder_o.owes_cnp} =
          {1'b1, count(CounterCnpsSent), 1'b0};
    end else if (state_q == Signal && responder.owes_hello) begin
      {progress_o.done, responder_o.owes_hello} = 2'b10;
    end else if (state_q == Signal) begin
      {progress_o.done, responder_o.owes_ack} = 2'b10;
      if (is_fatal(responder.syndrome))
        {state_o, progress_o.events} = {3'(QpStateError), responder.fatal_events};
    end else if (state_q == Answer && !refused_q && is_repair) begin
      progress_o.done = 1'b1;
      responder_o.repairing = responder.repairing + 3'(is_last);
      responder_o.repaired = is_last ? '0 : responder.repaired + 1;
    end else if (state_q == Answer && !refused_q) begin
      progress_o.done = 1'b1;
      responder_o.answering = responder.answering + 5'(is_last);
      responder_o.answered = is_last ? '0 : responder.answered + 1;
    end else if (state_q == Refuse) begin
      progress_o = '{done: 1'b1, counts: count(CounterAccessErrors),
          events: raise(EventKindQpAccessError), default: '0};
      state_o = 3'(QpStateError);
    end
  end

  // A refused packet's frame is discarded, and its NAK takes a second one.
  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Start: state_q <= owes_signal(responder) ? Order : Gather;
      Order: if (dma_ready_i) state_q <= owes_signal(responder) ? Signal : Answer;
      Gather: if (walk_i.done) {state_q, refused_q} <=
          {length == 0 ? Order : Answer, walk_i.refused};
      default: state_q <= Refuse;
    endcase
    if (!active_i) state_q <= Start;
  end
endmodule
