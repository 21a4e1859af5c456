// SPDX-License-Identifier: BSD-2-Clause

// The pool of replay records. A QP that takes READs and atomics has a block of them.
module riptide_records
  import riptide_pkg::*;
#(
    parameter int Blocks = 1024
) (
    input logic clk_i,
    input logic rst_i,

    // Those of the QP whose turn it is.
    input  index_t              block_i,
    input  logic          [3:0] index_i,
    output record_t             record_o,
    input  record_write_t       write_i,
    input  logic                frees_i,

    output logic   has_free_o,
    output index_t free_o,
    input  logic   takes_i
);
  localparam int Bits = $clog2(Blocks);

  logic [$bits(record_t)-1:0] memory[Blocks*MaxReads];
  // The blocks from here on have never been taken.
  logic [Bits:0] fresh_q;
  logic [Bits-1:0] returned;
  logic has_returned, unused_ready, unused_empty, unused;

  always_ff @(posedge clk_i) begin
    if (write_i.valid) memory[{block_i[Bits-1:0], write_i.index}] <= write_i.record;
    record_o <= memory[{block_i[Bits-1:0], index_i}];
  end

  riptide_fifo #(
      .T(logic [Bits-1:0]),
      .Depth(Blocks)
  ) u_returned (
      .clk_i,
      .rst_i,
      .valid_i(frees_i),
      .ready_o(unused_ready),
      .data_i (block_i[Bits-1:0]),
      .valid_o(has_returned),
      .ready_i(takes_i),
      .data_o (returned),
      .empty_o(unused_empty)
  );

  assign has_free_o = has_returned || !fresh_q[Bits];
  assign free_o = has_returned ? index_t'(returned) : index_t'(fresh_q);
  assign unused = ^block_i;

  always_ff @(posedge clk_i) fresh_q <= rst_i ? '0 : fresh_q + (Bits + 1)'(takes_i && !has_returned);
endmodule
