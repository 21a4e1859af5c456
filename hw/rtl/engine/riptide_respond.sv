// SPDX-License-Identifier: BSD-2-Clause

// One turn of a responder: sends the next packet of its oldest answer, or else the ACK that it owes.
module riptide_respond
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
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

    output logic          [3:0] record_index_o,
    input  record_t             record_i,
    output walk_request_t       walk_o,
    input  walk_result_t        walk_i,
    output frame_t              frame_o
);
  localparam access_t RemoteRead = '{remote_read: 1'b1, default: '0};

  typedef enum logic [2:0] {
    Start,
    Gather,
    Answer,
    Refuse
  } state_e;

  state_e state_q;
  responder_t responder;
  logic [31:0] offset, rest;
  length_t length;
  logic is_first, is_last, refused_q, unused;

  assign responder = qp_i.responder;
  assign record_index_o = active_i ? responder.answering[3:0] : '0;
  assign offset = offset_of(qp_i, responder.answered);
  assign rest = record_i.range.length - offset;
  assign is_first = responder.answered == 0;
  assign is_last = rest <= 32'(mtu(qp_i));
  assign length = record_i.is_atomic ? '0 : is_last ? length_t'(rest) : mtu(qp_i);
  assign unused = ^walk_i;

  always_comb begin
    {walk_o, frame_o} = '0;
    if (active_i && state_q == Gather) begin
      // Memory is read as each packet leaves.
      walk_o = walk_range(qp_i, record_i.range, RemoteRead, WalkGather);
      {walk_o.offset, walk_o.length, walk_o.position} = {offset, length, position_i};
    end else if (active_i && (state_q != Start || !has_answers(responder))) begin
      frame_o = frame_for(qp_i, record_i.psn + responder.answered);
      frame_o.opcode = 8'(CodeAck);
      frame_o.extension.ack = '{SyndromeAck, responder.msn, record_i.range.address, '0};
      if (state_q == Start) begin
        frame_o.sender.psn = responder.expected - psn_t'(responder.syndrome == SyndromeAck);
        frame_o.extension.ack.syndrome = responder.syndrome;
      end else if (state_q == Refuse) begin
        frame_o.extension.ack.syndrome = SyndromeAccess;
      end else begin
        {frame_o.length, frame_o.discard} = {length, refused_q};
        if (record_i.is_atomic) frame_o.opcode[4:0] = CodeAtomicAck;
        else if (is_first) frame_o.opcode[4:0] = is_last ? CodeResponseOnly : CodeResponseFirst;
        else frame_o.opcode[4:0] = is_last ? CodeResponseLast : CodeResponseMiddle;
      end
    end
  end

  always_comb begin
    {responder_o, state_o, progress_o} = {responder, qp_i.state, progress_t'(0)};
    if (state_q == Start && !has_answers(responder)) begin
      {progress_o.done, responder_o.owes_ack} = 2'b10;
      if (is_fatal(responder.syndrome)) {state_o, progress_o.events} = {3'(QpStateError), responder.fatal_events};
    end else if (state_q == Answer && !refused_q) begin
      progress_o.done = 1'b1;
      responder_o.answering = responder.answering + 5'(is_last);
      responder_o.answered = is_last ? '0 : responder.answered + 1;
    end else if (state_q == Refuse) begin
      progress_o = '{1'b1, 1'b0, count(CounterAccessErrors), raise(EventKindQpAccessError)};
      state_o = 3'(QpStateError);
    end
  end

  // A refused packet's frame is discarded, and its NAK takes a second one.
  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Start: state_q <= Gather;
      Gather: if (walk_i.done) {state_q, refused_q} <= {Answer, walk_i.refused};
      default: state_q <= Refuse;
    endcase
    if (!active_i) state_q <= Start;
  end
endmodule
