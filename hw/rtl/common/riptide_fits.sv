// SPDX-License-Identifier: BSD-2-Clause

// Whether a page table can describe a buffer of some length. The answer comes two cycles later.
module riptide_fits
  import riptide_abi_pkg::*;
(
    input logic clk_i,

    input  page_table_t        pages_i,
    input  logic        [63:0] length_i,
    output logic               fits_o
);
  logic [48:0] size_q;
  logic [57:0] reach_q;
  logic is_sound_q, is_flat_q;

  always_ff @(posedge clk_i) begin
    size_q <= 49'(length_i[47:0]) + 49'(pages_i.offset);
    reach_q <= 58'd1 << pages_i.page_shift[4:0] << 9 * pages_i.depth[1:0];
    is_flat_q <= pages_i.depth == 0;
    is_sound_q <= page_table_ok(pages_i) && pages_i.page_shift inside {[12 : 30]}
        && pages_i.depth <= 3 && (pages_i.offset & '1 << pages_i.page_shift[4:0]) == 0
        && pages_i.root[11:0] == 0 && length_i[63:48] == 0;
    fits_o <= is_sound_q && (is_flat_q || 58'(size_q) <= reach_q);
  end
endmodule
