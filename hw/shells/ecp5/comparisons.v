// SPDX-License-Identifier: BSD-2-Clause

// A rule for Yosys's techmap: a comparison with a constant or a short number becomes plain logic.
// Left alone, each would take a carry chain, which no later pass can shrink or share.
(* techmap_celltype = "$lt $le $gt $ge" *)
module comparison (A, B, Y);
  parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
  parameter _TECHMAP_CELLTYPE_ = "";
  parameter [A_WIDTH-1:0] _TECHMAP_CONSTMSK_A_ = 0;
  parameter [B_WIDTH-1:0] _TECHMAP_CONSTMSK_B_ = 0;
  localparam Width = A_WIDTH > B_WIDTH ? A_WIDTH : B_WIDTH;
  localparam Swaps = _TECHMAP_CELLTYPE_ == "$gt" || _TECHMAP_CELLTYPE_ == "$ge";

  input [A_WIDTH-1:0] A;
  input [B_WIDTH-1:0] B;
  output [Y_WIDTH-1:0] Y;

  wire _TECHMAP_FAIL_ = A_SIGNED || B_SIGNED
      || !(&_TECHMAP_CONSTMSK_A_ || &_TECHMAP_CONSTMSK_B_ || A_WIDTH <= 8 || B_WIDTH <= 8);
  wire [Width-1:0] a = Swaps ? B : A, b = Swaps ? A : B;
  wire [Width:0] less;

  assign less[0] = _TECHMAP_CELLTYPE_ == "$le" || _TECHMAP_CELLTYPE_ == "$ge";
  genvar i;
  for (i = 0; i < Width; i = i + 1) assign less[i+1] = ~a[i] & b[i] | (~a[i] | b[i]) & less[i];
  assign Y = less[Width];
endmodule
