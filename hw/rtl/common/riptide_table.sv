// SPDX-License-Identifier: BSD-2-Clause

// An on-chip table, whose read takes a cycle. After reset a counter sweeps all tables clean.
module riptide_table #(
    parameter type T = logic,
    parameter int Entries = 2,
    // The sweep clears this many of an entry's first bits, by default all. It fills the others from
    // `write_data_i`, which costs no logic.
    parameter int Cleared = 65536
) (
    input logic clk_i,

    input logic        clear_i,
    input logic [16:0] clear_index_i,

    // Indices are taken modulo the size.
    input  logic [31:0] read_index_i,
    output T            read_o,

    input logic        write_i,
    input logic [31:0] write_index_i,
    input T            write_data_i
);
  localparam int Bits = $clog2(Entries);
  localparam logic [$bits(T)-1:0] Filled = Cleared < $bits(T) ? '1 >> Cleared : '0;

  if (Entries != 1 << Bits || Entries < 2) begin : gen_bad_size
    $error("a table's size must be a power of two");
  end

  logic [$bits(T)-1:0] memory[Entries];
  logic [Bits-1:0] index;
  logic unused;

  assign index  = clear_i ? Bits'(clear_index_i) : Bits'(write_index_i);
  assign unused = ^{clear_index_i, read_index_i, write_index_i};

  always_ff @(posedge clk_i) begin
    if (clear_i || write_i) memory[index] <= clear_i ? write_data_i & Filled : write_data_i;
    read_o <= memory[Bits'(read_index_i)];
  end
endmodule
