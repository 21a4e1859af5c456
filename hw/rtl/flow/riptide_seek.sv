// SPDX-License-Identifier: BSD-2-Clause

// Finds the request that a PSN belongs to, for a repair or for a response that comes early. It goes
// on from where it last stopped, so in a stream of those each request is read about once.
module riptide_seek
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_call_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
(
    input logic clk_i,
    input logic active_i,

    input  qp_t       qp_i,
    output seeker_t   seeker_o,
    output progress_t progress_o,
    input  psn_t      sought_i,

    output slot_request_t slot_o,
    input  slot_result_t  slot_i
);
  typedef enum logic [1:0] {
    Step,
    Header,
    Target
  } state_e;

  state_e state_d, state_q;
  seeker_t seeker;
  send_header_t header;
  sge_t sge;
  psn_t packets_q;
  logic has_target_q, has_stepped_q;

  assign seeker = qp_i.requester.seeker;
  assign header = slot_i.data;
  assign sge = slot_i.data[127:0];
  assign slot_o = active_i && state_q != Step
      ? '{1'b1, send_work(qp_i, seeker.index), 3'(state_q == Target), 1'b0} : '0;

  always_comb begin
    {state_d, seeker_o, progress_o} = {state_q, seeker, progress_t'(0)};
    unique case (state_q)
      Step:
      if (is_at(seeker, sought_i)) begin
        progress_o.done = 1'b1;
      end else begin
        // It starts over at most once, so that it ends whatever the slots have come to hold.
        if (seeker.is_valid && (has_stepped_q || !psn_before(sought_i, seeker.first))) begin
          {seeker_o.index, seeker_o.first} =
              {seeker.index + 16'd1, seeker.first + seeker.run.latest};
        end else begin
          {seeker_o.index, seeker_o.first, seeker_o.run.is_valid} =
              {qp_i.requester.oldest, qp_i.requester.oldest_psn, 1'b0};
        end
        // No request has that packet: it is stale, or a slot has changed since it was sent.
        seeker_o.is_valid = seeker_o.index != qp_i.requester.begun;
        {progress_o.done, state_d} = {!seeker_o.is_valid, Header};
      end
      Header: if (slot_i.done) state_d = Target;
      default:
      if (slot_i.done) begin
        seeker_o.run = extend(seeker.run, has_target_q, sge.key, sge.address[31:0], sge.length,
            packets_q, mtu_shift(qp_i));
        state_d = Step;
      end
    endcase
  end

  always_ff @(posedge clk_i) begin
    state_q <= active_i ? state_d : Step;
    has_stepped_q <= active_i;
    if (state_q == Header)
      {packets_q, has_target_q} <=
          {packets_of(qp_i, header), header.opcode == SendOpcodeRead && header.sges == 1};
  end

  logic unused;
  assign unused = ^{slot_i, sge};
endmodule
