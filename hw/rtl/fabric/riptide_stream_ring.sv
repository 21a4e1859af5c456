// SPDX-License-Identifier: BSD-2-Clause

// Holds the stream's bytes until they are acknowledged. Each frame starts on a row, and so does
// each packet, since an MTU is a whole number of rows.
//
// The tail takes a few cycles to follow an acknowledgement, which only makes the ring look fuller.
// `has_room_o` lags a row behind the head, and the spare bytes allow for that.
module riptide_stream_ring
  import riptide_pkg::*;
  import riptide_stream_pkg::*;
#(
    parameter int Bytes = 64
) (
    input logic clk_i,
    // While it is low, the ring is empty.
    input logic is_bound_i,

    // The request `posted_i` begins at the head.
    input  logic                    posts_i,
    input  index_t                  posted_i,
    input  logic                    stores_i,
    input  logic                    pads_i,
    input  logic      [8*Bytes-1:0] data_i,
    output position_t               head_o,
    output logic                    has_room_o,

    // The oldest request, and how many of its bytes are over.
    input index_t    oldest_i,
    input position_t acknowledged_i,

    // The data comes three cycles later.
    input  logic                    read_i,
    input  position_t               read_position_i,
    output logic      [8*Bytes-1:0] read_data_o
);
  localparam int LaneBits = $clog2(Bytes);
  localparam int FrameBits = $clog2(StreamFrames);
  localparam int Rows = (1 << StreamBits) / Bytes;
  // Acknowledged bytes count in whole MTUs, so the tail can pass a frame's end by nearly this much.
  localparam int SpareRows = 4096 / Bytes;

  typedef logic [StreamBits-LaneBits-1:0] row_t;

  (* ram_style = "block", no_rw_check *) logic [8*Bytes-1:0] rows[Rows];
  (* ram_style = "distributed" *) row_t starts[StreamFrames];
  logic [8*Bytes-1:0] written_q, read_q;
  row_t head_q, tail_q, start_q, over_q, write_row_q, read_row_q;
  logic [1:0] reads_q;
  logic writes_q, unused;

  assign head_o = position_t'(head_q) << LaneBits;
  assign unused = ^{acknowledged_i[LaneBits-1:0], read_position_i[LaneBits-1:0]};

  always_ff @(posedge clk_i) begin
    if (posts_i) starts[posted_i[FrameBits-1:0]] <= head_q;
    if (stores_i) head_q <= head_q + 1'b1;
    if (!is_bound_i) head_q <= '0;

    start_q <= oldest_i == posted_i ? head_q : starts[oldest_i[FrameBits-1:0]];
    over_q <= oldest_i == posted_i ? '0 : acknowledged_i[StreamBits-1:LaneBits];
    tail_q <= start_q + over_q;
    has_room_o <= row_t'(head_q - tail_q) < row_t'(Rows - SpareRows);
  end

  always_ff @(posedge clk_i) begin
    writes_q <= stores_i;
    write_row_q <= head_q;
    if (pads_i) written_q <= '0;
    else if (stores_i) written_q <= data_i;
    if (writes_q) rows[write_row_q] <= written_q;

    reads_q <= {reads_q[0], read_i};
    read_row_q <= read_position_i[StreamBits-1:LaneBits];
    if (reads_q[0]) read_q <= rows[read_row_q];
    if (reads_q[1]) read_data_o <= read_q;
  end
endmodule
