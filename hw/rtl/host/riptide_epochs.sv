// SPDX-License-Identifier: BSD-2-Clause

// Tells when all work from before a drain is over, while new work goes on.
//
// Each piece of work carries the epoch in which it was accepted, and hands it on to any work that
// it causes. A drain starts a new epoch and waits until the old one's count is zero.
module riptide_epochs #(
    // How many pieces of work can begin in a cycle, and how many can end.
    parameter int Begins = 1,
    parameter int Ends = 1,
    // The most that can be under way.
    parameter int Most = 2
) (
    input logic clk_i,
    input logic rst_i,

    output logic              epoch_o,
    input  logic [Begins-1:0] begins_i,
    input  logic [Begins-1:0] begin_epochs_i,
    input  logic [  Ends-1:0] ends_i,
    input  logic [  Ends-1:0] end_epochs_i,

    input  logic drain_i,
    output logic drained_o,
    output logic busy_o
);
  localparam int Bits = $clog2(Most + 1);

  logic [1:0][Begins-1:0] begun_q;
  logic [1:0][Ends-1:0] ended_q;
  logic [1:0][Bits-1:0] counts_q;
  logic drain_q, is_draining_q, is_over;

  assign is_over = counts_q[!epoch_o] == 0;

  always_ff @(posedge clk_i) begin
    for (int epoch = 0; epoch < 2; epoch++) begin
      begun_q[epoch] <= begins_i & (epoch == 0 ? ~begin_epochs_i : begin_epochs_i);
      ended_q[epoch] <= ends_i & (epoch == 0 ? ~end_epochs_i : end_epochs_i);
      counts_q[epoch] <= counts_q[epoch] + Bits'($countones(begun_q[epoch]))
          - Bits'($countones(ended_q[epoch]));
    end
    if (drain_i) epoch_o <= !epoch_o;
    drain_q <= drain_i;
    is_draining_q <= drain_q || is_draining_q && !is_over;
    drained_o <= is_draining_q && is_over;
    busy_o <= counts_q != 0 || begun_q != 0 || drain_q || is_draining_q;
    if (rst_i) begin
      counts_q <= '0;
      epoch_o <= 1'b0;
      is_draining_q <= 1'b0;
    end
  end

`ifndef SYNTHESIS
  assert property (@(posedge clk_i) disable iff (rst_i) drain_i |-> !drain_q && !is_draining_q);
`endif
endmodule
