// SPDX-License-Identifier: BSD-2-Clause

// Gives ports their turns. The turn is a register, and stays where it is while no other port waits.
module riptide_round_robin #(
    parameter int Ports = 2
) (
    input logic clk_i,
    input logic rst_i,

    input  logic [Ports-1:0] valid_i,
    // The port whose turn it is gets served in this cycle, if it is valid.
    input  logic             serves_i,
    // One bit is set.
    output logic [Ports-1:0] turn_o
);
  logic [Ports-1:0] turn_d;

  always_comb begin
    turn_d = '0;
    for (int port = 0; port < Ports; port++) begin
      logic [Ports-1:0] next;
      next = Ports'(1) << port;
      for (int step = Ports - 1; step > 0; step--)
        if (valid_i[(port+step)%Ports] && (serves_i || !valid_i[port]))
          next = Ports'(1) << (port + step) % Ports;
      if (turn_o[port]) turn_d |= next;
    end
  end

  always_ff @(posedge clk_i) turn_o <= rst_i ? Ports'(1) : turn_d;
endmodule
