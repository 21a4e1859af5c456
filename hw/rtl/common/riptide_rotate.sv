// SPDX-License-Identifier: BSD-2-Clause

// Turns a beat toward its first byte, by a stage of four-way choices for each two bits of
// `bytes_i`.
module riptide_rotate #(
    parameter int Bytes = 64
) (
    input logic clk_i,

    input  logic                     valid_i,
    input  logic [      8*Bytes-1:0] data_i,
    input  logic [$clog2(Bytes)-1:0] bytes_i,
    // It comes a cycle later.
    output logic [      8*Bytes-1:0] data_o
);
  localparam int LaneBits = $clog2(Bytes);

  function automatic logic [8*Bytes-1:0] turned(logic [8*Bytes-1:0] beat,
      logic [LaneBits:0] digits);
    for (int stage = 0; stage < LaneBits; stage += 2) begin
      logic [3:0][8*Bytes-1:0] choices;
      for (int i = 0; i < 4; i++)
        choices[i] = (8 * Bytes)'({2{beat}} >> 8 * ((i << stage) % Bytes));
      beat = digits[stage+1] ? choices[{1'b1, digits[stage]}] : choices[{1'b0, digits[stage]}];
    end
    return beat;
  endfunction

  always_ff @(posedge clk_i) if (valid_i) data_o <= turned(data_i, {1'b0, bytes_i});
endmodule
