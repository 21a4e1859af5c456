// SPDX-License-Identifier: BSD-2-Clause

// A queue whose oldest entry is shown without being asked for. Its memory has a registered read, so
// that a deep one becomes block RAM.
module riptide_fifo #(
    parameter type T = logic,
    parameter int Depth = 2
) (
    input logic clk_i,
    input logic rst_i,

    input  logic valid_i,
    output logic ready_o,
    input  T     data_i,

    output logic valid_o,
    input  logic ready_i,
    output T     data_o,

    // Nothing is in it, not even on its way to the output.
    output logic empty_o
);
  localparam int Bits = $clog2(Depth);

  if (Depth != 1 << Bits || Depth < 2) begin : gen_bad_depth
    $error("a FIFO's depth must be a power of two");
  end

  logic [$bits(T)-1:0] memory[Depth];
  logic [Bits:0] write_q, read_q;
  logic loads;

  assign ready_o = write_q != {~read_q[Bits], read_q[Bits-1:0]};
  assign loads   = write_q != read_q && (!valid_o || ready_i);
  assign empty_o = write_q == read_q && !valid_o;

  always_ff @(posedge clk_i) begin
    if (valid_i && ready_o) memory[write_q[Bits-1:0]] <= data_i;
    if (loads) data_o <= memory[read_q[Bits-1:0]];
  end

  always_ff @(posedge clk_i) begin
    if (valid_i && ready_o) write_q <= write_q + 1;
    if (loads) read_q <= read_q + 1;
    valid_o <= loads || valid_o && !ready_i;
    if (rst_i) {write_q, read_q, valid_o} <= '0;
  end
endmodule
