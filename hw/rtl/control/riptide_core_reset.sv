// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Resets the core, and then sweeps its tables. A reset that software asks for first lets every
// access and frame that has begun end, so that no port sees half of one.
module riptide_core_reset
  import riptide_pkg::*;
#(
    parameter int Sweep = 4096
) (
    input logic clk_i,
    input logic rst_i,

    input logic resets_i,
    input logic is_fatal_i,
    // Nothing is half done at the DMA and transmit ports.
    input logic is_quiet_i,

    // It lasts long enough for every pipeline to run empty.
    output logic   rst_o,
    output clear_t clear_o,
    // Begin nothing.
    output logic   stops_o,
    output logic   is_ready_o
);
  logic [3:0] left_q;
  logic [1:0] stopping_q;
  logic rst_q;

  assign rst_o = rst_i || rst_q;

  always_ff @(posedge clk_i) begin
    stopping_q <= {stopping_q[0] && stops_o, stopping_q[0] || resets_i};
    stops_o <= stopping_q[0] || rst_o || clear_o.valid || is_fatal_i;
    is_ready_o <= !(resets_i || stopping_q[0] || rst_o || clear_o.valid);

    if (clear_o.valid) clear_o.index <= clear_o.index + 17'd1;
    if (clear_o.index == 17'(Sweep - 1)) clear_o.valid <= 1'b0;
    if (rst_q) begin
      left_q <= left_q - 4'd1;
      rst_q <= left_q != 0;
      clear_o <= '{valid: 1'b1, index: '0};
    end
    if (rst_i || stopping_q == '1 && is_quiet_i) begin
      rst_q <= 1'b1;
      left_q <= '1;
      stopping_q <= '0;
    end
  end
endmodule
