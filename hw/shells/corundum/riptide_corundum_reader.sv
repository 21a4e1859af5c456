// SPDX-License-Identifier: BSD-2-Clause

// Has Corundum's DMA engine carry out the core's reads, each into a 4 KiB slot of a RAM, and hands
// on their data in the order in which they end.
module riptide_corundum_reader
  import riptide_pkg::*;
#(
    parameter int Bytes = 64,
    parameter int Segments = 2,
    parameter int SegmentBytes = 64,
    parameter int RowBits = 9,
    parameter int SlotBits = 3
) (
    input logic clk_i,
    input logic rst_i,

    input  logic                    valid_i,
    output logic                    ready_o,
    input  logic [            12:0] length_i,
    input  logic [$clog2(Tags)-1:0] tag_i,

    // The descriptor has the read's address and length, and its slot as the tag.
    output logic                descriptor_valid_o,
    input  logic                descriptor_ready_i,
    output logic [SlotBits-1:0] slot_o,
    input  logic                status_valid_i,
    input  logic [SlotBits-1:0] status_slot_i,
    input  logic                status_failed_i,

    // Writes never wait.
    input  logic [Segments-1:0]                     ram_valid_i,
    input  logic [Segments-1:0][  SegmentBytes-1:0] ram_enables_i,
    input  logic [Segments-1:0][       RowBits-1:0] ram_row_i,
    input  logic [Segments-1:0][8*SegmentBytes-1:0] ram_data_i,
    output logic [Segments-1:0]                     ram_done_o,

    output logic                    completion_valid_o,
    input  logic                    completion_ready_i,
    output logic [$clog2(Tags)-1:0] completion_tag_o,
    output logic [            11:0] completion_offset_o,
    output logic [ $clog2(Bytes):0] completion_bytes_o,
    output logic [     8*Bytes-1:0] completion_data_o,
    output logic                    completion_last_o,
    output logic                    completion_failed_o
);
  localparam int RowBytes = Segments * SegmentBytes;
  localparam int Bits = SlotBits + 12 - $clog2(RowBytes);

  logic [12:0] lengths[1<<SlotBits], left;
  logic [$clog2(Tags)-1:0] tags[1<<SlotBits];
  logic [(1<<SlotBits)-1:0] in_use_q;
  logic [Segments-1:0][SegmentBytes-1:0] enables;
  logic [Segments-1:0][Bits-1:0] rows;
  logic [8*RowBytes-1:0] row;
  logic [SlotBits-1:0] slot;
  logic [11:0] offset_q;
  logic has_ended, has_failed, advances, is_last, unused_room, unused_empty, unused;

  assign descriptor_valid_o = valid_i && !in_use_q[slot_o];
  assign ready_o = descriptor_valid_o && descriptor_ready_i;
  assign advances = !completion_valid_o || completion_ready_i;
  assign left = lengths[slot] - 13'(offset_q);
  assign is_last = left <= 13'(Bytes);
  assign completion_data_o = row[8*Bytes*(32'(completion_offset_o)%RowBytes/Bytes)+:8*Bytes];
  assign unused = ^ram_row_i;

  always_comb begin
    for (int s = 0; s < Segments; s++)
      {enables[s], rows[s]} = {ram_valid_i[s] ? ram_enables_i[s] : '0, ram_row_i[s][Bits-1:0]};
  end

  riptide_fifo #(
      .T(logic [SlotBits:0]),
      .Depth(1 << SlotBits)
  ) u_ended (
      .clk_i,
      .rst_i,
      .valid_i(status_valid_i),
      .ready_o(unused_room),
      .data_i ({status_failed_i, status_slot_i}),
      .valid_o(has_ended),
      .ready_i(advances && is_last),
      .data_o ({has_failed, slot}),
      .empty_o(unused_empty)
  );

  riptide_corundum_ram #(
      .Segments(Segments),
      .SegmentBytes(SegmentBytes),
      .RowBits(Bits)
  ) u_ram (
      .clk_i,
      .write_i(enables),
      .write_row_i(rows),
      .write_data_i(ram_data_i),
      .read_i({Segments{advances}}),
      .read_row_i({Segments{slot, offset_q[11:$clog2(RowBytes)]}}),
      .read_data_o(row)
  );

  always_ff @(posedge clk_i) begin
    ram_done_o <= ram_valid_i;
    if (ready_o) begin
      {lengths[slot_o], tags[slot_o]} <= {length_i, tag_i};
      {in_use_q[slot_o], slot_o} <= {1'b1, slot_o + 1'b1};
    end
    if (advances) begin
      {completion_valid_o, completion_tag_o, completion_offset_o} <=
          {has_ended, tags[slot], offset_q};
      completion_bytes_o <= ($clog2(Bytes) + 1)'(is_last ? left : 13'(Bytes));
      {completion_last_o, completion_failed_o} <= {is_last, is_last && has_failed};
      if (has_ended) {offset_q, in_use_q[slot]} <= {is_last ? '0 : offset_q + 12'(Bytes), !is_last};
    end
    if (rst_i) {in_use_q, slot_o, offset_q, completion_valid_o, ram_done_o} <= '0;
  end
endmodule
