// SPDX-License-Identifier: BSD-2-Clause

// CRC-32 as matrices, worked out at elaboration.
package riptide_crc_pkg;
  localparam logic [31:0] Polynomial = 32'hedb8_8320;

  // The input bits on which bit `out` of the state depends, after `bits` of them from a state of 0.
  function automatic logic [511:0] data_row(int bits, logic [4:0] out);
    logic [511:0] row = '0;
    logic [ 31:0] state = Polynomial;
    for (int i = bits - 1; i >= 0; i--) begin
      row[i] = state[out];
      state  = (state >> 1) ^ (state[0] ? Polynomial : '0);
    end
    return row;
  endfunction

  // The bits of a state on which bit `out` depends of the state that was `bits` zeros before it.
  function automatic logic [31:0] rewind_row(int bits, logic [4:0] out);
    logic [31:0] row = 32'd1 << out;
    for (int i = 0; i < bits; i++) row = {^(row & {Polynomial[30:0], 1'b1}), row[31:1]};
    return row;
  endfunction
endpackage
