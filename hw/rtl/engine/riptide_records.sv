// SPDX-License-Identifier: BSD-2-Clause

// The pool of replay records. A QP that takes READs and atomics has a block of them: a ring for
// those that it has carried out, and a short one for repairs.
module riptide_records
  import riptide_pkg::*;
  import riptide_call_pkg::*;
  import riptide_gap_pkg::*;
#(
    parameter int Blocks = 1024
) (
    input logic clk_i,
    input logic rst_i,

    // Those of the QP whose turn it is.
    input  index_t              block_i,
    input  logic          [4:0] index_i,
    output record_t             record_o,
    input  record_write_t       write_i,
    input  logic                frees_i,

    output logic   has_free_o,
    output index_t free_o,
    input  logic   takes_i
);
  localparam int Bits = $clog2(Blocks);

  logic [$bits(record_t)-1:0] memory[Blocks*MaxReads];
  // It is too small to fill UltraRAM.
  (* ram_style = "block" *) logic [$bits(record_t)-1:0] repairs[Blocks*Repairs];
  record_t record_q, repair_q;
  logic is_repair_q;
  // The blocks from here on have never been taken.
  logic [Bits:0] fresh_q;
  logic [Bits-1:0] returned;
  logic has_returned, unused_ready, unused_empty, unused;

  always_ff @(posedge clk_i) begin
    if (write_i.valid && !write_i.index[4])
      memory[{block_i[Bits-1:0], write_i.index[3:0]}] <= write_i.record;
    if (write_i.valid && write_i.index[4])
      repairs[{block_i[Bits-1:0], write_i.index[1:0]}] <= write_i.record;
    record_q <= memory[{block_i[Bits-1:0], index_i[3:0]}];
    repair_q <= repairs[{block_i[Bits-1:0], index_i[1:0]}];
    is_repair_q <= index_i[4];
  end

  assign record_o = is_repair_q ? repair_q : record_q;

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

  always_ff @(posedge clk_i) fresh_q <= rst_i ? '0
      : fresh_q + (Bits + 1)'(takes_i && !has_returned);
endmodule
