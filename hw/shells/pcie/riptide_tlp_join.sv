// SPDX-License-Identifier: BSD-2-Clause

// Puts a header of 3 or 4 double words in front of a payload, as hard IPs want it.
module riptide_tlp_join #(
    parameter int Bytes = 64
) (
    input logic clk_i,
    input logic rst_i,

    input  logic               valid_i,
    output logic               ready_o,
    input  logic [      127:0] header_i,
    input  logic               is_long_i,
    input  logic [       10:0] dwords_i,
    input  logic [8*Bytes-1:0] data_i,
    input  logic               last_i,

    // There is a beat whenever `valid_i` is set.
    input  logic                       ready_i,
    output logic [        8*Bytes-1:0] data_o,
    output logic                       first_o,
    output logic                       last_o,
    // The last of its double words that counts.
    output logic [$clog2(Bytes/4)-1:0] end_o
);
  logic [127:0] carry_q, front;
  logic [10:0] sent_q, left;

  assign first_o = sent_q == 0;
  assign left = dwords_i + (is_long_i ? 11'd4 : 11'd3) - sent_q;
  assign last_o = left <= 11'(Bytes / 4);
  assign end_o = last_o ? $clog2(Bytes / 4)'(left - 11'd1) : '1;
  assign front = first_o ? header_i : carry_q;
  assign data_o = is_long_i ? {data_i[8*Bytes-129:0], front} : {data_i[8*Bytes-97:0], front[95:0]};
  assign ready_o = ready_i && (!last_i || last_o);

  always_ff @(posedge clk_i) begin
    if (valid_i && ready_i) begin
      sent_q  <= last_o ? '0 : sent_q + 11'(Bytes / 4);
      carry_q <= data_i[8*Bytes-1-:128] >> (is_long_i ? 0 : 32);
    end
    if (rst_i) sent_q <= '0;
  end
endmodule
