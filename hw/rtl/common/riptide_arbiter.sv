// SPDX-License-Identifier: BSD-2-Clause

// Joins streams into one. Lower ports go first, but a burst is never cut.
module riptide_arbiter #(
    parameter type T = logic,
    parameter int Ports = 2
) (
    input logic clk_i,
    input logic rst_i,

    input  logic [Ports-1:0] valid_i,
    output logic [Ports-1:0] ready_o,
    input  T     [Ports-1:0] data_i,
    input  logic [Ports-1:0] last_i,
    // The ports that may begin a burst.
    input  logic [Ports-1:0] allowed_i,

    output logic valid_o,
    input  logic ready_i,
    output T     data_o,
    output logic in_burst_o
);
  // One bit is set.
  logic [Ports-1:0] turn_q, waiting, granted;
  logic advances, takes, goes_on;

  assign advances = !valid_o || ready_i;
  assign waiting  = valid_i & allowed_i;
  assign granted  = turn_q & (in_burst_o ? '1 : allowed_i);
  assign ready_o  = advances ? granted : '0;
  assign takes    = (valid_i & ready_o) != 0;
  assign goes_on  = takes ? (last_i & turn_q) == 0 : in_burst_o;

  always_ff @(posedge clk_i) begin
    if (advances) valid_o <= takes;
    if (takes) begin
      data_o <= data_i[0];
      for (int i = 1; i < Ports; i++) if (turn_q[i]) data_o <= data_i[i];
    end
    in_burst_o <= goes_on;
    for (int i = Ports - 1; i >= 0; i--) if (waiting[i] && !goes_on) turn_q <= Ports'(1) << i;
    if (rst_i) begin
      valid_o <= 1'b0;
      in_burst_o <= 1'b0;
      turn_q <= Ports'(1);
    end
  end
endmodule
