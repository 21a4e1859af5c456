// SPDX-License-Identifier: BSD-2-Clause

// From an offset in a buffer to a bus address.
module riptide_translate
  import riptide_call_pkg::*;
(
    input logic clk_i,
    input logic abort_i,

    input  translate_request_t request_i,
    output translate_result_t  result_o,

    output line_request_t line_o,
    input  line_result_t  line_i
);
  // The last level is looked for first. Only if it is not cached is the tree walked from its root.
  logic is_walking_q;
  logic [1:0] level_q, level;
  logic [51:0] node_q;
  logic [63:0] position, inside_page;
  logic [26:0] index;
  logic is_flat, unused;

  assign is_flat = request_i.pages.depth == 0;
  assign position = request_i.offset + 64'(request_i.pages.offset);
  assign level = is_walking_q ? level_q : 2'd0;
  assign index = 27'(position >> request_i.pages.shift) >> 9 * level;
  assign inside_page = position & (is_flat ? '1 : ~('1 << request_i.pages.shift));
  assign unused = ^line_i;

  always_comb begin
    line_o = '0;
    if (request_i.valid && !is_flat) begin
      line_o.valid = 1'b1;
      line_o.probe = !is_walking_q;
      line_o.generation = request_i.generation;
      line_o.kind = {request_i.is_receive, level};
      line_o.number = index[26:3];
      line_o.address = {node_q, index[8:0], 3'b0};
      if (level == 0) line_o.pin = request_i.pin;
      // Twice in each line, the next is read ahead. In a flow slot it always is.
      line_o.ahead = level == 0 && (index[1:0] == 0 || request_i.pin.valid) ? 9'd64 : '0;
    end
  end

  assign result_o.done = request_i.valid
      && (is_flat || line_i.done && line_i.hit && (level == 0 || line_i.failed));
  assign result_o.failed = !is_flat && line_i.failed;
  assign result_o.address = (is_flat ? {request_i.pages.root, 12'b0} : line_i.word) + inside_page;

  always_ff @(posedge clk_i) begin
    if (request_i.valid && line_i.done) begin
      is_walking_q <= !result_o.done;
      level_q <= (is_walking_q ? level_q : request_i.pages.depth) - 2'd1;
      node_q <= is_walking_q ? line_i.word[63:12] : request_i.pages.root;
    end
    if (abort_i) is_walking_q <= 1'b0;
  end
endmodule
