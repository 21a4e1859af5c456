// SPDX-License-Identifier: BSD-2-Clause

// The stream port's pins. This decides at the pins which frames belong to the stream, so that
// `stream_open_o` is exact. Beats then pass a register, where they are checked, and a short queue.
module riptide_stream_intake
  import riptide_stream_pkg::*;
#(
    parameter int Bytes = 64
) (
    input logic clk_i,
    input logic port_rst_i,
    input logic rst_i,

    output logic                        stream_open_o,
    input  logic                        stream_tvalid_i,
    output logic                        stream_tready_o,
    input  logic          [8*Bytes-1:0] stream_tdata_i,
    input  logic          [  Bytes-1:0] stream_tkeep_i,
    input  logic                        stream_tlast_i,
    input  frame_length_t               stream_tuser_i,

    input logic                 is_bound_i,
    // The most frames that the stream takes, or 0 for no limit.
    input logic          [31:0] frames_i,
    input frame_length_t        buffer_size_i,

    output logic               valid_o,
    input  logic               ready_i,
    output stream_beat_t       beat_o,
    // The bytes that `tkeep` leaves out are zeros.
    output logic [8*Bytes-1:0] data_o,

    output logic busy_o
);
  localparam int LaneBits = $clog2(Bytes);

  typedef struct packed {
    stream_beat_t beat;
    logic [8*Bytes-1:0] data;
  } entry_t;

  entry_t entry, oldest;
  frame_length_t length_q;
  logic [8*Bytes-1:0] data_q;
  // The beat's bytes, and those that the frame's length promises for its last beat.
  logic [Bytes-1:0] keep_q, promised_q;
  logic [31:0] frames_left_q;
  // The stream has taken the last frame that it asked for, and that frame has not ended.
  logic is_spent_q, in_last_frame_q;
  logic is_open_q, in_frame_q, takes, begins, has_beat_q, is_first_q, is_last_q, unused_empty;

  assign stream_open_o = is_open_q && (!is_spent_q || in_last_frame_q);
  assign busy_o = has_beat_q;
  assign takes = stream_tvalid_i && stream_tready_o;
  assign begins = takes && !in_frame_q && is_open_q && !is_spent_q;

  always_ff @(posedge clk_i) begin
    is_open_q <= is_bound_i;
    if (takes) in_frame_q <= !stream_tlast_i;
    if (takes && stream_tlast_i) in_last_frame_q <= 1'b0;
    if (begins && frames_left_q != 0) frames_left_q <= frames_left_q - 1'b1;
    if (begins && frames_left_q == 1) begin
      is_spent_q <= 1'b1;
      in_last_frame_q <= !stream_tlast_i;
    end
    if (!is_open_q) begin
      frames_left_q <= frames_i;
      is_spent_q <= 1'b0;
    end
    if (port_rst_i) in_frame_q <= 1'b0;

    has_beat_q <= takes;
    if (takes) begin
      is_first_q <= begins;
      is_last_q <= stream_tlast_i;
      length_q <= stream_tuser_i;
      keep_q <= stream_tkeep_i;
      for (int i = 0; i < Bytes; i++)
        data_q[8*i+:8] <= stream_tkeep_i[i] ? stream_tdata_i[8*i+:8] : '0;
    end
    if (begins)
      promised_q <= stream_tuser_i[LaneBits-1:0] == 0 ? '1 : ~('1 << stream_tuser_i[LaneBits-1:0]);
  end

  assign entry.data = data_q;
  assign entry.beat = '{
          is_first: is_first_q,
          is_last: is_last_q,
          is_full: &keep_q,
          suits_end: keep_q == promised_q,
          is_unfit: length_q == 0 || length_q > buffer_size_i,
          length: length_q
      };
  assign beat_o = oldest.beat;
  assign data_o = oldest.data;

  riptide_fifo #(
      .T(entry_t),
      .Depth(8),
      .Margin(2)
  ) u_beats (
      .clk_i,
      .rst_i,
      .valid_i(has_beat_q),
      .ready_o(stream_tready_o),
      .data_i (entry),
      .valid_o,
      .ready_i,
      .data_o (oldest),
      .empty_o(unused_empty)
  );
endmodule
