// SPDX-License-Identifier: BSD-2-Clause

// From a MAC's AXI4-Stream, which cannot wait, to the core's clock. A frame that the MAC calls bad,
// that its reset cuts short, or that finds the buffer full, is dropped whole.
module riptide_mac_rx #(
    parameter int Bytes = 64,
    parameter int BufferBytes = 32768
) (
    input logic               mac_clk_i,
    input logic               mac_rst_i,
    input logic               tvalid_i,
    input logic [8*Bytes-1:0] tdata_i,
    input logic [  Bytes-1:0] tkeep_i,
    input logic               tlast_i,
    input logic               tuser_i,

    input  logic                   clk_i,
    input  logic                   rst_i,
    output logic                   valid_o,
    input  logic                   ready_i,
    output logic [    8*Bytes-1:0] data_o,
    output logic [$clog2(Bytes):0] bytes_o,
    output logic                   last_o
);
  typedef struct packed {
    logic [$clog2(Bytes):0] bytes;
    logic [8*Bytes-1:0] data;
  } beat_t;

  beat_t beat_q;
  logic valid_q, last_q, is_bad_q, unused_ready;

  always_ff @(posedge mac_clk_i) begin
    beat_q <= '{($clog2(Bytes) + 1)'($countones(tkeep_i)), tdata_i};
    {valid_q, last_q, is_bad_q} <= mac_rst_i ? '1 : {tvalid_i, tlast_i, tuser_i};
  end

  riptide_crossing #(
      .T(beat_t),
      .Depth(BufferBytes / Bytes),
      .Drops(1'b1)
  ) u_frames (
      .write_clk_i(mac_clk_i),
      .valid_i(valid_q),
      .ready_o(unused_ready),
      .data_i(beat_q),
      .last_i(last_q),
      .is_bad_i(is_bad_q),
      .read_clk_i(clk_i),
      .data_o({bytes_o, data_o}),
      .*
  );
endmodule
