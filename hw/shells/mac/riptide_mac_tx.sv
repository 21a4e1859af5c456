// SPDX-License-Identifier: BSD-2-Clause

// From the core's clock to a MAC's AXI4-Stream. A frame leaves without a gap, and padded to
// Ethernet's least length. While the MAC is in reset, frames are dropped whole.
module riptide_mac_tx #(
    parameter int Bytes = 64,
    parameter int BufferBytes = 32768
) (
    input  logic                   clk_i,
    input  logic                   rst_i,
    input  logic                   valid_i,
    output logic                   ready_o,
    input  logic [    8*Bytes-1:0] data_i,
    input  logic [$clog2(Bytes):0] bytes_i,
    input  logic                   last_i,

    input  logic               mac_clk_i,
    input  logic               mac_rst_i,
    output logic               tvalid_o,
    input  logic               tready_i,
    output logic [8*Bytes-1:0] tdata_o,
    output logic [  Bytes-1:0] tkeep_o,
    output logic               tlast_o
);
  localparam int LeastLength = 60;

  if (BufferBytes < riptide_pkg::MaxMtu + 18) begin : gen_too_small
    $error("the buffer must hold the longest frame");
  end

  typedef struct packed {
    logic [Bytes-1:0] keep;
    logic [8*Bytes-1:0] data;
  } beat_t;

  beat_t beat;
  logic [Bytes-1:0] given;
  // What the frame still lacks of the least length.
  logic [5:0] lacks_q;
  logic has_room, is_last, is_padding_q, has_beat, is_cut_q, drops;

  assign given = is_padding_q ? '0 : ~({Bytes{1'b1}} << bytes_i);
  assign is_last = last_i && 32'(lacks_q) <= Bytes;
  assign ready_o = has_room && (!last_i || is_last);

  always_comb begin
    beat.keep = given | ~({Bytes{1'b1}} << lacks_q);
    for (int i = 0; i < Bytes; i++) beat.data[8*i+:8] = given[i] ? data_i[8*i+:8] : '0;
  end

  always_ff @(posedge clk_i) begin
    if (valid_i && has_room)
      {lacks_q, is_padding_q} <= {32'(lacks_q) > Bytes ? lacks_q - 6'(Bytes) : '0, last_i};
    if (rst_i || valid_i && has_room && is_last) {lacks_q, is_padding_q} <= {6'(LeastLength), 1'b0};
  end

  riptide_crossing #(
      .T(beat_t),
      .Depth(BufferBytes / Bytes)
  ) u_frames (
      .rst_i,
      .write_clk_i(clk_i),
      .valid_i,
      .ready_o(has_room),
      .data_i(beat),
      .last_i(is_last),
      .is_bad_i(1'b0),
      .read_clk_i(mac_clk_i),
      .valid_o(has_beat),
      .ready_i(tready_i || drops),
      .data_o({tkeep_o, tdata_o}),
      .last_o(tlast_o)
  );

  assign drops = mac_rst_i || is_cut_q;
  assign tvalid_o = has_beat && !drops;

  always_ff @(posedge mac_clk_i) is_cut_q <= drops && has_beat && !tlast_o;
endmodule
