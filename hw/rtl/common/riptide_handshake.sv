// SPDX-License-Identifier: BSD-2-Clause

// Asserts the rule of every port: what is offered stays offered, unchanged, until it is taken.
module riptide_handshake #(
    parameter int Width = 1
) (
    input logic             clk_i,
    input logic             rst_i,
    input logic             valid_i,
    input logic             ready_i,
    input logic [Width-1:0] data_i
);
`ifndef SYNTHESIS
  assert property (@(posedge clk_i) disable iff (rst_i)
      valid_i && !ready_i |=> valid_i && $stable(data_i));
`endif
endmodule
