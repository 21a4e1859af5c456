// SPDX-License-Identifier: BSD-2-Clause

// An on-chip table. What is read comes two cycles later, from a register, and stays. A read does
// not see a write of the same cycle.
module riptide_table
  import riptide_pkg::*;
#(
    parameter type T = logic,
    parameter int Entries = 2,
    // The bits of an entry that the sweep after reset clears. It fills the others from
    // `write_data_i`, which costs no logic.
    parameter logic [$bits(T)-1:0] Cleared = '1,
    // Without the sweep, an entry holds anything until it is written.
    parameter bit IsSwept = 1'b1
) (
    input logic   clk_i,
    input clear_t clear_i,

    // Indices are taken modulo the size.
    input  logic        read_i,
    input  logic [31:0] read_index_i,
    output T            read_data_o,

    input logic        write_i,
    input logic [31:0] write_index_i,
    input T            write_data_i
);
  localparam int Bits = $clog2(Entries);

  if (Entries != 1 << Bits || Entries < 2) begin : gen_bad_size
    $error("a table's size must be a power of two");
  end

  logic [$bits(T)-1:0] memory[Entries];
  logic [Bits-1:0] index;
  T read_data_q;
  logic sweeps, reads_q, unused;

  assign sweeps = IsSwept && clear_i.valid;
  assign index  = sweeps ? Bits'(clear_i.index) : Bits'(write_index_i);
  assign unused = ^{clear_i, read_index_i, write_index_i};

  always_ff @(posedge clk_i) begin
    if (sweeps || write_i) memory[index] <= sweeps ? write_data_i & ~Cleared : write_data_i;
    if (read_i) read_data_q <= memory[Bits'(read_index_i)];
    reads_q <= read_i;
    if (reads_q) read_data_o <= read_data_q;
  end
endmodule
