// SPDX-License-Identifier: BSD-2-Clause

// The least that feeds the stream port: frames of 1 KiB of 32-bit samples, which here only count.
// The setting says how many frames to make.
module riptide_fabric #(
    parameter int Bytes = 64
) (
    input logic clk_i,
    input logic rst_i,
    input logic [31:0] tick_i,

    input logic        open_i,
    input logic [63:0] setting_i,

    output logic               tvalid_o,
    input  logic               tready_i,
    output logic [8*Bytes-1:0] tdata_o,
    output logic [  Bytes-1:0] tkeep_o,
    output logic               tlast_o,
    output logic [       24:0] tuser_o,

    output logic        busy_o,
    output logic [31:0] alarm_o
);
  localparam int Samples = 256;
  localparam int PerBeat = Bytes / 4;

  logic [31:0] sample_q;
  logic begins, unused;

  assign begins = open_i && !tvalid_o && sample_q / Samples < setting_i[31:0];
  assign tuser_o = 25'(4 * Samples);
  assign tkeep_o = '1;
  assign tlast_o = sample_q % Samples == Samples - PerBeat;
  for (genvar i = 0; i < PerBeat; i++) begin : gen_sample
    assign tdata_o[32*i+:32] = sample_q + i;
  end

  always_ff @(posedge clk_i) begin
    if (begins) tvalid_o <= 1'b1;
    if (tvalid_o && tready_i) {tvalid_o, sample_q} <= {!tlast_o, sample_q + 32'(PerBeat)};
    if (!open_i && !tvalid_o) sample_q <= '0;
    if (rst_i) tvalid_o <= 1'b0;
  end

  assign {busy_o, alarm_o} = {begins, 32'd0};
  assign unused = ^{tick_i, setting_i};
endmodule
