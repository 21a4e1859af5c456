// SPDX-License-Identifier: BSD-2-Clause

// Draws the consequences of a QP's state: one flushed request, or one event, a turn.
module riptide_flush
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_call_pkg::*;
  import riptide_qp_pkg::*;
(
    input logic clk_i,
    input logic active_i,

    input  qp_t       qp_i,
    output qp_t       qp_o,
    output progress_t progress_o,
    input  logic      is_fenced_i,

    output cq_request_t cq_o,
    input  result_t     cq_i
);
  logic is_error, has_send, has_receive, is_fenced_q, unused;

  assign is_error = is_state(qp_i, QpStateError);
  assign has_send = has_sends_to_flush(qp_i);
  assign has_receive = is_error && (qp_i.responder.holds
      || !qp_i.setup.has_srq && qp_i.responder.taken != qp_i.responder.posted);
  assign unused = cq_i.refused;

  always_comb begin
    cq_o = '0;
    // A completion gives the buffers back, which no read may touch after that.
    if (active_i && has_send && is_fenced_q) begin
      cq_o = completion_for(qp_i,
          '{index: qp_i.requester.oldest, status: StatusFlushed, default: '0});
    end else if (active_i && !has_send && has_receive) begin
      cq_o = failed_receive(qp_i, qp_i.responder.holds ? qp_i.responder.held_slot
          : qp_i.responder.taken, StatusFlushed);
    end
  end

  always_comb begin
    {qp_o, progress_o} = {qp_i, progress_t'(0)};
    progress_o.done = cq_i.done || !has_send && !has_receive;
    if (has_send) begin
      if (cq_i.done)
        qp_o.requester = restart(qp_i.requester.posted, qp_i.requester.oldest + 1,
            qp_i.requester.sent);
    end else if (has_receive) begin
      if (cq_i.done)
        {qp_o.responder.holds, qp_o.responder.taken} =
            {1'b0, qp_i.responder.taken + 16'(!qp_i.responder.holds)};
    end else if (qp_i.cq_failed && !is_error) begin
      {qp_o.state, progress_o.events} = {3'(QpStateError), raise(EventKindQpFatal)};
    end else if (qp_i.notify_drained) begin
      qp_o.notify_drained = 1'b0;
      if (is_state(qp_i, QpStateSendDrain)) progress_o.events = raise(EventKindSendDrained);
    end else begin
      {qp_o.last_receive_reported, progress_o.events} = {1'b1, raise(EventKindLastReceive)};
    end
  end

  always_ff @(posedge clk_i) is_fenced_q <= active_i && (is_fenced_q || is_fenced_i);
endmodule
