// SPDX-License-Identifier: BSD-2-Clause

// Reads a part of a work request, from the cache or from its ring.
module riptide_slots
  import riptide_call_pkg::*;
(
    input logic clk_i,
    input logic abort_i,

    input  slot_request_t request_i,
    output slot_result_t  result_o,

    output translate_request_t translate_o,
    input  translate_result_t  translate_i,
    output line_request_t      line_o,
    input  line_result_t       line_i
);
  typedef enum logic [1:0] {
    Probe,
    Translate,
    Fetch
  } state_e;

  state_e state_q;
  work_t work;
  logic [63:0] offset;
  logic [63:6] line_q;
  logic is_translating, unused;

  assign work = request_i.work;
  assign offset = 64'(work.slot) << work.ring.slot_shift | 64'({request_i.part, 5'b0});
  assign is_translating = state_q == Translate;
  assign translate_o = is_translating ? '{1'b1, work.ring.pages, work.generation, work.is_receive,
      offset, '0} : '0;

  always_comb begin
    line_o = '0;
    if (request_i.valid && !is_translating) begin
      line_o.valid = 1'b1;
      line_o.probe = state_q == Probe;
      line_o.generation = work.generation;
      line_o.kind = {work.is_receive, 2'd3};
      line_o.number = 24'({request_i.part[2:1], work.ticket});
      line_o.address = {line_q, offset[5:0]};
      line_o.ahead = request_i.has_next && 18'(work.slot) != work.ring.last
          ? 9'd1 << work.ring.slot_shift : '0;
    end
  end

  assign result_o.failed = is_translating ? translate_i.failed : line_i.failed;
  assign result_o.done = request_i.valid
      && (is_translating ? translate_i.done && translate_i.failed : line_i.done && line_i.hit);
  assign result_o.data = line_i.half;
  assign unused = ^{line_i, translate_i};

  always_ff @(posedge clk_i) begin
    if (state_q == Probe && request_i.valid && line_i.done) state_q <= Translate;
    if (is_translating && translate_i.done) {state_q, line_q} <= {Fetch, translate_i.address[63:6]};
    if (result_o.done || abort_i) state_q <= Probe;
  end
endmodule
