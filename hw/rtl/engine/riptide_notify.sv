// SPDX-License-Identifier: BSD-2-Clause

// The short turns: a doorbell, which any process can write anything to, or news of a sent frame or
// from the stream port.
module riptide_notify
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_stream_pkg::*;
#(
    parameter int Qps = 1024
) (
    input logic active_i,

    input  qp_t       qp_i,
    output qp_t       qp_o,
    output progress_t progress_o,
    input  cause_e    cause_i,
    input  doorbell_t doorbell_i,
    input  sent_t     sent_i,
    input  stream_t   stream_i,

    output cq_request_t  cq_o,
    input  result_t      cq_i,
    output srq_request_t srq_o,
    input  srq_result_t  srq_i
);
  logic [7:0] kind;
  logic is_doorbell, is_arm, is_owner, unused;

  assign is_doorbell = cause_i == CauseDoorbell;
  assign kind = 8'(doorbell_i.kind);
  assign is_arm = kind inside {DoorbellKindArm, DoorbellKindArmSolicited};
  assign is_owner = qp_i.valid && 32'(doorbell_i.index) < Qps
      && qp_i.setup.owner == doorbell_i.owner && !is_state(qp_i, QpStateReset);
  assign unused = ^{srq_i, stream_i};

  function automatic logic is_possible(index_t posted, index_t taken, logic [17:0] last);
    index_t offered = doorbell_i.count - taken;
    return offered >= posted - taken && 18'(offered) <= last + 1;
  endfunction

  always_comb begin
    {cq_o, srq_o} = '0;
    if (active_i && is_doorbell && is_arm) begin
      {cq_o.valid, cq_o.operation, cq_o.index} = {1'b1, CqArm, 32'(doorbell_i.index)};
      {cq_o.owner, cq_o.consumed, cq_o.solicited} = {doorbell_i.owner, doorbell_i.count,
          kind == DoorbellKindArmSolicited};
    end
    if (active_i && is_doorbell && kind == DoorbellKindSharedReceive) begin
      {srq_o.valid, srq_o.operation, srq_o.index} = {1'b1, SrqPost, 32'(doorbell_i.index)};
      {srq_o.owner, srq_o.number} = {doorbell_i.owner, 32'(doorbell_i.count)};
    end
  end

  always_comb begin
    automatic requester_t requester = qp_i.requester;
    automatic logic accepts = 1'b0;
    {qp_o, progress_o} = {qp_i, progress_t'(0)};
    progress_o.done = 1'b1;
    if (is_doorbell) begin
      if (is_arm) begin
        {progress_o.done, accepts} = {cq_i.done, !cq_i.refused};
      end else if (kind == DoorbellKindSharedReceive) begin
        {progress_o.done, accepts} = {srq_i.done, !srq_i.refused};
      end else if (kind == DoorbellKindSend) begin
        accepts = is_owner && !qp_i.is_streaming
            && is_possible(requester.posted, requester.oldest, qp_i.setup.send_ring.last);
        if (accepts) qp_o.requester.posted = doorbell_i.count;
      end else if (kind == DoorbellKindReceive) begin
        accepts = is_owner && !qp_i.setup.has_srq && is_possible(qp_i.responder.posted,
            qp_i.responder.taken, qp_i.setup.receive_ring.last);
        if (accepts) qp_o.responder.posted = doorbell_i.count;
      end
      if (progress_o.done)
        progress_o.counts = count(accepts ? CounterDoorbells : CounterBadDoorbells);
    end else if (cause_i == CauseStream) begin
      {qp_o.requester.posted, qp_o.requester.blocked} = {stream_i.posted, 1'b0};
    end else if (qp_i.valid && {qp_i.setup.number, qp_i.generation[7:0]} == {sent_i.qp,
        sent_i.generation}) begin
      if (!sent_i.is_request) begin
        // A response's payload could not be read.
        if (is_receiving(qp_i))
          {qp_o.state, progress_o.events} = {3'(QpStateError), raise(EventKindQpFatal)};
      end else if (sent_i.psn - requester.unacknowledged < requester.sent
          - requester.unacknowledged) begin
        if (sent_i.failed) qp_o.requester = fail(requester, sent_i.index, StatusLocalProtection);
        else qp_o.requester.heard = sent_i.psn + 1;
      end
      if (sent_i.failed) progress_o.counts = count(CounterLocalErrors);
    end
  end
endmodule
