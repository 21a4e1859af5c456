// SPDX-License-Identifier: BSD-2-Clause

// The core's host ports on Corundum's application BAR and its data DMA channel. The control channel
// can overtake that one, so it is not used. Writes, reads and the BAR's replies go through one
// queue, and none passes a write.
module riptide_corundum_host
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
#(
    parameter int Bytes = 64,
    parameter int Segments = 2,
    parameter int SegmentBytes = 64,
    parameter int RowBits = 9,
    parameter int SlotBits = 3
) (
    // Corundum's.
    input  logic host_clk_i,
    input  logic host_rst_i,
    // The driver has set `ENABLE` in `PortControl`.
    output logic is_enabled_o,

    // AXI4-Lite. Only whole words are written.
    input  logic        awvalid_i,
    input  logic [24:0] awaddr_i,
    input  logic        wvalid_i,
    output logic        wready_o,
    input  logic [31:0] wdata_i,
    input  logic [ 3:0] wstrb_i,
    output logic        bvalid_o,
    input  logic        bready_i,
    input  logic        arvalid_i,
    output logic        arready_o,
    input  logic [24:0] araddr_i,
    output logic        rvalid_o,
    input  logic        rready_i,
    output logic [31:0] rdata_o,

    // Of both kinds of descriptor.
    output logic [63:0] address_o,
    output logic [12:0] length_o,

    // See `riptide_corundum_writer`.
    output logic                               write_valid_o,
    input  logic                               write_ready_i,
    input  logic                               written_i,
    input  logic [               Segments-1:0] fetch_valid_i,
    output logic [               Segments-1:0] fetch_ready_o,
    input  logic [       Segments*RowBits-1:0] fetch_row_i,
    output logic [               Segments-1:0] fetched_valid_o,
    input  logic [               Segments-1:0] fetched_ready_i,
    output logic [8*Segments*SegmentBytes-1:0] fetched_data_o,

    // See `riptide_corundum_reader`.
    output logic                               read_valid_o,
    input  logic                               read_ready_i,
    output logic [               SlotBits-1:0] read_slot_o,
    input  logic                               status_valid_i,
    input  logic [               SlotBits-1:0] status_slot_i,
    input  logic                               status_failed_i,
    input  logic [               Segments-1:0] store_valid_i,
    input  logic [  Segments*SegmentBytes-1:0] store_enables_i,
    input  logic [       Segments*RowBits-1:0] store_row_i,
    input  logic [8*Segments*SegmentBytes-1:0] store_data_i,
    output logic [               Segments-1:0] stored_o,

    // The rest faces the ports of the same names in `riptide_core`.
    input logic clk_i,

    output logic        bus_valid_o,
    input  logic        bus_ready_i,
    output logic        bus_write_o,
    output logic [24:0] bus_address_o,
    output logic [31:0] bus_data_o,
    input  logic        reply_valid_i,
    output logic        reply_ready_o,
    input  logic [31:0] reply_data_i,

    input  logic                    dma_valid_i,
    output logic                    dma_ready_o,
    input  logic                    dma_write_i,
    input  logic [            63:0] dma_address_i,
    input  logic [            12:0] dma_length_i,
    input  logic [$clog2(Tags)-1:0] dma_tag_i,
    input  logic [     8*Bytes-1:0] dma_data_i,
    input  logic                    dma_last_i,

    output logic                    completion_valid_o,
    output logic [$clog2(Tags)-1:0] completion_tag_o,
    output logic [            11:0] completion_offset_o,
    output logic [ $clog2(Bytes):0] completion_bytes_o,
    output logic [     8*Bytes-1:0] completion_data_o,
    output logic                    completion_last_o,
    output logic                    completion_failed_o
);
  // The BAR

  logic has_room, writes, is_reading_q, unused_bus_last;

  assign writes = awvalid_i && wvalid_i && !bvalid_o;
  assign wready_o = writes && has_room;
  assign arready_o = !writes && !is_reading_q && has_room;

  always_ff @(posedge host_clk_i) begin
    bvalid_o <= wready_o || bvalid_o && !bready_i;
    is_reading_q <= arvalid_i && arready_o || is_reading_q && !(rvalid_o && rready_i);
    if (wready_o && &wstrb_i && awaddr_i == 25'(RegisterPortControl)) is_enabled_o <= wdata_i[0];
    if (wready_o && &wstrb_i && awaddr_i == 25'(RegisterReset) && wdata_i[0]) is_enabled_o <= 1'b0;
    if (host_rst_i) {bvalid_o, is_reading_q, is_enabled_o} <= '0;
  end

  riptide_crossing #(
      .T(logic [57:0]),
      .Depth(PostedAccesses)
  ) u_accesses (
      .rst_i(host_rst_i),
      .write_clk_i(host_clk_i),
      .valid_i(writes ? &wstrb_i : arvalid_i && !is_reading_q),
      .ready_o(has_room),
      .data_i({writes, writes ? awaddr_i : araddr_i, wdata_i}),
      .last_i(1'b1),
      .is_bad_i(1'b0),
      .read_clk_i(clk_i),
      .valid_o(bus_valid_o),
      .ready_i(bus_ready_i),
      .data_o({bus_write_o, bus_address_o, bus_data_o}),
      .last_o(unused_bus_last)
  );

  // Toward the host. Each beat crosses by itself, so a reply can come between those of a write,
  // which it need not follow.

  typedef struct packed {
    logic is_reply;
    logic is_write;
    logic is_last;
    logic [63:0] address;
    logic [12:0] length;
    logic [$clog2(Tags)-1:0] tag;
    logic [8*Bytes-1:0] data;
  } beat_t;

  beat_t beat;
  logic has_beat, writer_ready, reader_ready, unused_beat_last;

  assign dma_ready_o = reply_ready_o && !reply_valid_i;
  assign {address_o, length_o, rdata_o} = {beat.address, beat.length, beat.address[31:0]};
  assign rvalid_o = has_beat && beat.is_reply;

  riptide_crossing #(
      .T(beat_t)
  ) u_beats (
      .rst_i(host_rst_i),
      .write_clk_i(clk_i),
      .valid_i(reply_valid_i || dma_valid_i),
      .ready_o(reply_ready_o),
      .data_i({reply_valid_i, dma_write_i, dma_last_i,
          reply_valid_i ? 64'(reply_data_i) : dma_address_i, dma_length_i, dma_tag_i, dma_data_i}),
      .last_i(1'b1),
      .is_bad_i(1'b0),
      .read_clk_i(host_clk_i),
      .valid_o(has_beat),
      .ready_i(beat.is_reply ? rready_i : beat.is_write ? writer_ready : reader_ready),
      .data_o(beat),
      .last_o(unused_beat_last)
  );

  riptide_corundum_writer #(
      .Bytes(Bytes),
      .Segments(Segments),
      .SegmentBytes(SegmentBytes),
      .RowBits(RowBits)
  ) u_writer (
      .clk_i(host_clk_i),
      .rst_i(host_rst_i),
      .valid_i(has_beat && !beat.is_reply && beat.is_write),
      .ready_o(writer_ready),
      .data_i(beat.data),
      .last_i(beat.is_last),
      .descriptor_valid_o(write_valid_o),
      .descriptor_ready_i(write_ready_i),
      .status_valid_i(written_i),
      .ram_valid_i(fetch_valid_i),
      .ram_ready_o(fetch_ready_o),
      .ram_row_i(fetch_row_i),
      .ram_data_valid_o(fetched_valid_o),
      .ram_data_ready_i(fetched_ready_i),
      .ram_data_o(fetched_data_o)
  );

  // From the host

  typedef struct packed {
    logic [$clog2(Tags)-1:0] tag;
    logic [11:0] offset;
    logic [$clog2(Bytes):0] bytes;
    logic [8*Bytes-1:0] data;
    logic is_last;
    logic has_failed;
  } piece_t;

  piece_t piece;
  logic has_piece, takes_piece, unused_piece_last;

  riptide_corundum_reader #(
      .Bytes(Bytes),
      .Segments(Segments),
      .SegmentBytes(SegmentBytes),
      .RowBits(RowBits),
      .SlotBits(SlotBits)
  ) u_reader (
      .clk_i(host_clk_i),
      .rst_i(host_rst_i),
      .valid_i(has_beat && !beat.is_reply && !beat.is_write),
      .ready_o(reader_ready),
      .length_i(beat.length),
      .tag_i(beat.tag),
      .descriptor_valid_o(read_valid_o),
      .descriptor_ready_i(read_ready_i),
      .slot_o(read_slot_o),
      .status_valid_i,
      .status_slot_i,
      .status_failed_i,
      .ram_valid_i(store_valid_i),
      .ram_enables_i(store_enables_i),
      .ram_row_i(store_row_i),
      .ram_data_i(store_data_i),
      .ram_done_o(stored_o),
      .completion_valid_o(has_piece),
      .completion_ready_i(takes_piece),
      .completion_tag_o(piece.tag),
      .completion_offset_o(piece.offset),
      .completion_bytes_o(piece.bytes),
      .completion_data_o(piece.data),
      .completion_last_o(piece.is_last),
      .completion_failed_o(piece.has_failed)
  );

  riptide_crossing #(
      .T(piece_t)
  ) u_pieces (
      .rst_i(host_rst_i),
      .write_clk_i(host_clk_i),
      .valid_i(has_piece),
      .ready_o(takes_piece),
      .data_i(piece),
      .last_i(1'b1),
      .is_bad_i(1'b0),
      .read_clk_i(clk_i),
      .valid_o(completion_valid_o),
      .ready_i(1'b1),
      .data_o({completion_tag_o, completion_offset_o, completion_bytes_o, completion_data_o,
          completion_last_o, completion_failed_o}),
      .last_o(unused_piece_last)
  );
endmodule
