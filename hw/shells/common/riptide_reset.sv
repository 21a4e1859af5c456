// SPDX-License-Identifier: BSD-2-Clause

// Brings a reset into a clock: it begins at once, and ends on an edge.
module riptide_reset (
    input  logic clk_i,
    input  logic rst_i,
    output logic rst_o
);
  logic runs;

  assign rst_o = !runs;

  riptide_synchronizer u_runs (
      .clk_i,
      .clear_i(rst_i),
      .level_i(1'b1),
      .level_o(runs)
  );
endmodule
