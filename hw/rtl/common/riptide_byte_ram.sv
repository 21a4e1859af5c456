// SPDX-License-Identifier: BSD-2-Clause

// A memory that is written and read a beat at a time, at any byte. Its even and odd rows are in
// banks of their own, so the two rows that a beat touches are reached at once.
module riptide_byte_ram #(
    parameter int Bytes = 64,
    parameter int Bits = 16,
    // How many rings of 2^Bits bytes it has.
    parameter int Rings = 1,
    // Whether every write is of a whole row, which saves its shifter.
    parameter bit AlignedWrites = 1'b0
) (
    input logic clk_i,

    input logic                   write_i,
    input logic                   write_ring_i,
    input logic [       Bits-1:0] write_position_i,
    input logic [$clog2(Bytes):0] write_bytes_i,
    input logic [    8*Bytes-1:0] write_data_i,

    // The data comes a cycle later, and stays until the next read.
    input  logic               read_i,
    input  logic               read_ring_i,
    input  logic [   Bits-1:0] read_position_i,
    output logic [8*Bytes-1:0] read_data_o
);
  localparam int LaneBits = $clog2(Bytes);
  localparam int RowBits = Bits - LaneBits - 1;
  localparam int IndexBits = $clog2(Rings << RowBits);

  // Turns a beat toward its first byte, a stage of four-way choices at a time.
  function automatic logic [8*Bytes-1:0] turned(logic [8*Bytes-1:0] beat,
      logic [LaneBits-1:0] bytes);
    logic [LaneBits:0] digits = (LaneBits + 1)'(bytes);
    for (int stage = 0; stage < LaneBits; stage += 2) begin
      logic [3:0][8*Bytes-1:0] choices;
      for (int i = 0; i < 4; i++) choices[i] =
          (8 * Bytes)'({2{beat}} >> 8 * ((i << stage) % Bytes));
      beat = digits[stage+1] ? choices[{1'b1, digits[stage]}] : choices[{1'b0, digits[stage]}];
    end
    return beat;
  endfunction

  logic [1:0][8*Bytes-1:0] banks;
  logic [1:0][Bytes-1:0] enables;
  logic [8*Bytes-1:0] rotated;
  logic [2*Bytes-1:0] mask;
  logic [LaneBits-1:0] lane;
  logic [LaneBits:0] read_start_q;

  assign lane = AlignedWrites ? '0 : write_position_i[LaneBits-1:0];
  assign rotated = AlignedWrites ? write_data_i : turned(write_data_i, -lane);
  assign mask = AlignedWrites ? {{Bytes{1'b0}}, {Bytes{1'b1}}} : ~('1 << write_bytes_i) << lane;
  assign enables = write_position_i[LaneBits] ? {mask[Bytes-1:0], mask[2*Bytes-1:Bytes]} : mask;

  for (genvar bank = 0; bank < 2; bank++) begin : gen_bank
    // It is too shallow to fill UltraRAM.
    (* ram_style = "block" *) logic [8*Bytes-1:0] memory[Rings << RowBits];
    logic [RowBits-1:0] write_row, read_row;

    assign write_row = write_position_i[Bits-1-:RowBits]
        + RowBits'(bank == 0 && write_position_i[LaneBits]);
    assign read_row = read_position_i[Bits-1-:RowBits]
        + RowBits'(bank == 0 && read_position_i[LaneBits]);

    always_ff @(posedge clk_i) begin
      // Not every RAM block has byte enables, so none are asked for without need.
      if (write_i && AlignedWrites) begin
        if (enables[bank][0]) memory[IndexBits'({write_ring_i, write_row})] <= rotated;
      end else if (write_i) begin
        for (int i = 0; i < Bytes; i++) begin
          if (enables[bank][i])
            memory[IndexBits'({write_ring_i, write_row})][8*i+:8] <= rotated[8*i+:8];
        end
      end
      if (read_i) banks[bank] <= memory[IndexBits'({read_ring_i, read_row})];
    end
  end

  always_ff @(posedge clk_i) if (read_i) read_start_q <= read_position_i[LaneBits:0];

  // The lanes before the first byte's come from the next row.
  always_comb begin
    automatic logic [8*Bytes-1:0] row;
    for (int i = 0; i < Bytes; i++) begin
      row[8*i+:8] = read_start_q[LaneBits] ^ (LaneBits + 1)'(i) < (LaneBits
          + 1)'(read_start_q[LaneBits-1:0]) ? banks[1][8*i+:8] : banks[0][8*i+:8];
    end
    read_data_o = turned(row, read_start_q[LaneBits-1:0]);
  end
endmodule
