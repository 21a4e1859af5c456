// SPDX-License-Identifier: BSD-2-Clause

// Lends out the numbers from 0 to `Count` - 1.
module riptide_pool #(
    parameter int Count = 4,
    parameter int Bits  = Count > 4 ? $clog2(Count) : 2
) (
    input logic clk_i,
    input logic rst_i,

    output logic            valid_o,
    input  logic            ready_i,
    output logic [Bits-1:0] number_o,

    input logic            frees_i,
    input logic [Bits-1:0] freed_i
);
  // The numbers from here on have never been lent.
  logic [Bits-1:0] fresh_q, returned;
  logic has_fresh_q, has_returned, advances, unused_ready, unused_empty;

  assign advances = !valid_o || ready_i;

  riptide_fifo #(
      .T(logic [Bits-1:0]),
      .Depth(1 << Bits)
  ) u_returned (
      .clk_i,
      .rst_i,
      .valid_i(frees_i),
      .ready_o(unused_ready),
      .data_i (freed_i),
      .valid_o(has_returned),
      .ready_i(advances && !has_fresh_q),
      .data_o (returned),
      .empty_o(unused_empty)
  );

  always_ff @(posedge clk_i) begin
    if (advances) begin
      valid_o  <= has_fresh_q || has_returned;
      number_o <= has_fresh_q ? fresh_q : returned;
      fresh_q  <= fresh_q + 1'b1;
      if (fresh_q == Bits'(Count - 1)) has_fresh_q <= 1'b0;
    end
    if (rst_i) begin
      valid_o <= 1'b0;
      fresh_q <= '0;
      has_fresh_q <= 1'b1;
    end
  end
endmodule
