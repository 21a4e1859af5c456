// SPDX-License-Identifier: BSD-2-Clause

// Takes a header of 3 or 4 double words off the front of a TLP, as hard IPs give it.
module riptide_tlp_split #(
    parameter int Bytes = 64,
    // What comes beside a TLP's first beat.
    parameter type T = logic
) (
    input logic clk_i,
    input logic rst_i,

    input  logic               valid_i,
    output logic               ready_o,
    input  logic [8*Bytes-1:0] data_i,
    input  T                   side_i,
    input  logic               last_i,
    input  logic               is_bad_i,

    // The header and the side last for the whole TLP. The adapter reads the two inputs from them.
    output logic [127:0] header_o,
    output T             side_o,
    input  logic         is_long_i,
    input  logic [ 10:0] dwords_i,

    output logic               valid_o,
    input  logic               ready_i,
    output logic [8*Bytes-1:0] data_o,
    output logic               first_o,
    output logic               last_o,
    output logic               is_bad_o
);
  // A beat is held until the next one brings the rest of its payload.
  logic [8*Bytes-1:96] held_q;
  logic [10:0] left, left_q;
  logic holds_q, ends_q, is_bad_q;

  assign left = first_o ? dwords_i : left_q;
  assign valid_o = holds_q && (ends_q || valid_i);
  assign last_o = ends_q || left <= 11'(Bytes / 4);
  assign is_bad_o = ends_q ? is_bad_q : is_bad_i;
  assign data_o = is_long_i ? {data_i[127:0], held_q[8*Bytes-1:128]} : {data_i[95:0], held_q};
  assign ready_o = !holds_q || ready_i;

  always_ff @(posedge clk_i) begin
    if (valid_o && ready_i) {holds_q, first_o, left_q} <= {2'b00, left - 11'(Bytes / 4)};
    if (valid_i && ready_o) begin
      {held_q, ends_q, is_bad_q} <= {data_i[8*Bytes-1:96], last_i, is_bad_i};
      holds_q <= ends_q || holds_q && !last_o;
      if (ends_q) {header_o, side_o, first_o} <= {data_i[127:0], side_i, 1'b1};
    end
    if (rst_i) {holds_q, ends_q} <= 2'b01;
  end
endmodule
