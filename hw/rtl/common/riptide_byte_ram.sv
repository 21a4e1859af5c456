// SPDX-License-Identifier: BSD-2-Clause

// A memory that is written and read a beat at a time, at any byte. Its even and odd rows are in
// banks of their own, so the two rows that a beat touches are reached at once.
module riptide_byte_ram #(
    parameter int Bytes = 64,
    parameter int Bits = 16,
    // Whether every write is of a whole row, which saves its shifter.
    parameter bit AlignedWrites = 1'b0
) (
    input logic clk_i,

    input logic                   write_i,
    input logic [       Bits-1:0] write_position_i,
    input logic [$clog2(Bytes):0] write_bytes_i,
    input logic [    8*Bytes-1:0] write_data_i,

    // The data comes a cycle later, and stays until the next read.
    input  logic               read_i,
    input  logic [   Bits-1:0] read_position_i,
    output logic [8*Bytes-1:0] read_data_o
);
  localparam int LaneBits = $clog2(Bytes);
  localparam int RowBits = Bits - LaneBits - 1;

  logic [1:0][8*Bytes-1:0] banks;
  logic [1:0][Bytes-1:0] enables;
  logic [8*Bytes-1:0] rotated;
  logic [2*Bytes-1:0] mask;
  logic [LaneBits-1:0] lane;
  logic [LaneBits:0] read_start_q;

  assign lane = AlignedWrites ? '0 : write_position_i[LaneBits-1:0];
  assign rotated = (8 * Bytes)'(({2{write_data_i}} << 8 * lane) >> 8 * Bytes);
  assign mask = AlignedWrites ? {{Bytes{1'b0}}, {Bytes{1'b1}}} : ~('1 << write_bytes_i) << lane;
  assign enables = write_position_i[LaneBits] ? {mask[Bytes-1:0], mask[2*Bytes-1:Bytes]} : mask;

  for (genvar bank = 0; bank < 2; bank++) begin : gen_bank
    logic [8*Bytes-1:0] memory[1 << RowBits];
    logic [RowBits-1:0] write_row, read_row;

    assign write_row = write_position_i[Bits-1-:RowBits] + RowBits'(bank == 0 && write_position_i[LaneBits]);
    assign read_row = read_position_i[Bits-1-:RowBits] + RowBits'(bank == 0 && read_position_i[LaneBits]);

    always_ff @(posedge clk_i) begin
      if (write_i) begin
        for (int i = 0; i < Bytes; i++) begin
          if (enables[bank][i]) memory[write_row][8*i+:8] <= rotated[8*i+:8];
        end
      end
      if (read_i) banks[bank] <= memory[read_row];
    end
  end

  always_ff @(posedge clk_i) if (read_i) read_start_q <= read_position_i[LaneBits:0];

  assign read_data_o = (8 * Bytes)'(
      (read_start_q[LaneBits] ? {banks[0], banks[1]} : banks) >> 8 * read_start_q[LaneBits-1:0]);
endmodule
