// SPDX-License-Identifier: BSD-2-Clause

// One bit for each object, in LUT memory. A read sees a write of the cycle before.
module riptide_flags
  import riptide_pkg::*;
#(
    parameter int Entries = 2
) (
    input logic   clk_i,
    input clear_t clear_i,

    // It is taken modulo the size.
    input  index_t index_i,
    output logic   is_set_o,
    input  logic   write_i,
    input  logic   value_i
);
  localparam int Bits = $clog2(Entries);

  (* ram_style = "distributed" *) logic memory[Entries];
  logic [Bits-1:0] written;
  logic unused;

  assign written  = clear_i.valid ? Bits'(clear_i.index) : Bits'(index_i);
  assign is_set_o = memory[Bits'(index_i)];
  assign unused   = ^{clear_i, index_i};

  always_ff @(posedge clk_i)
    if (clear_i.valid || write_i) memory[written] <= value_i && !clear_i.valid;
endmodule
