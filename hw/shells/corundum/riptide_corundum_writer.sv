// SPDX-License-Identifier: BSD-2-Clause

// Has Corundum's DMA engine carry out one of the core's writes. The last beat is taken only when
// the engine has reported on the write, so nothing that follows can overtake it.
module riptide_corundum_writer #(
    parameter int Bytes = 64,
    parameter int Segments = 2,
    parameter int SegmentBytes = 64,
    parameter int RowBits = 9
) (
    input logic clk_i,
    input logic rst_i,

    input  logic               valid_i,
    output logic               ready_o,
    input  logic [8*Bytes-1:0] data_i,
    input  logic               last_i,

    // The descriptor has the write's address and length, and the data is at the start of the RAM.
    output logic descriptor_valid_o,
    input  logic descriptor_ready_i,
    input  logic status_valid_i,

    input  logic [Segments-1:0]                     ram_valid_i,
    output logic [Segments-1:0]                     ram_ready_o,
    input  logic [Segments-1:0][       RowBits-1:0] ram_row_i,
    output logic [Segments-1:0]                     ram_data_valid_o,
    input  logic [Segments-1:0]                     ram_data_ready_i,
    output logic [Segments-1:0][8*SegmentBytes-1:0] ram_data_o
);
  localparam int RowBytes = Segments * SegmentBytes;
  localparam int Bits = 12 - $clog2(RowBytes);

  logic [Segments-1:0][Bits-1:0] rows;
  logic [11:0] offset_q;
  logic is_stored_q, stores, unused;

  assign stores = valid_i && !is_stored_q;
  assign ready_o = last_i ? status_valid_i : 1'b1;
  assign ram_ready_o = ~ram_data_valid_o | ram_data_ready_i;
  assign unused = ^ram_row_i;

  always_comb for (int s = 0; s < Segments; s++) rows[s] = ram_row_i[s][Bits-1:0];

  riptide_corundum_ram #(
      .Segments(Segments),
      .SegmentBytes(SegmentBytes),
      .RowBits(Bits)
  ) u_ram (
      .clk_i,
      .write_i(RowBytes'({Bytes{stores}}) << offset_q[$clog2(RowBytes)-1:0]),
      .write_row_i({Segments{offset_q[11-:Bits]}}),
      .write_data_i({(RowBytes / Bytes) {data_i}}),
      .read_i(ram_ready_o),
      .read_row_i(rows),
      .read_data_o(ram_data_o)
  );

  always_ff @(posedge clk_i) begin
    ram_data_valid_o <= ram_valid_i | ~ram_ready_o;
    if (descriptor_ready_i) descriptor_valid_o <= 1'b0;
    if (stores) {offset_q, is_stored_q, descriptor_valid_o} <= {offset_q + 12'(Bytes), {2{last_i}}};
    if (rst_i || status_valid_i) {offset_q, is_stored_q} <= '0;
    if (rst_i) {ram_data_valid_o, descriptor_valid_o} <= '0;
  end
endmodule
