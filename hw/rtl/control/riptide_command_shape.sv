// SPDX-License-Identifier: BSD-2-Clause

// Checks the shape of a ring that a command describes, and works out its size. The results hold
// once the inputs have stayed the same for two enabled cycles.
module riptide_command_shape
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
(
    input logic clk_i,
    input logic enable_i,

    // A ring that is none of these three is a QP's receive ring.
    input ring_t ring_i,
    input logic  is_cq_i,
    input logic  is_srq_i,
    input logic  is_send_i,

    output host_ring_t        ring_o,
    // In bytes, with a CQ's consumer record.
    output logic       [26:0] size_o,
    output logic              is_good_o
);
  logic [18:0] last_q;
  logic [3:0] shift_q;
  logic is_sound_q;

  assign ring_o = '{pages: load_pages(ring_i.pages), last: last_q[17:0], slot_shift: shift_q};

  always_ff @(posedge clk_i) begin
    if (enable_i) begin
      last_q <= ring_i.entries[18:0] - 19'd1;
      shift_q <= ring_i.slot_size[8] ? 4'd8 : ring_i.slot_size[7] ? 4'd7
          : ring_i.slot_size[6] ? 4'd6 : 4'd5;
      is_sound_q <= ring_i.entries[31:19] == 0 && ring_i.pages.offset[11:0] == 0
          && ring_i.slot_size inside {32, 64, 128, 256};

      size_o <= 27'({ring_i.entries[18:0], 5'b0}) << 2'(shift_q - 4'd5) | (is_cq_i ? 27'd4 : '0);
      // Without entries `last_q` is all ones, which is too many. An SRQ's slots form a list, which
      // has one spare and may have any length.
      is_good_o <= is_sound_q && (is_srq_i || (ring_i.entries[18:0] & last_q) == 0)
          && (is_cq_i ? last_q >> $clog2(MaxCompletionEntries) == 0 && shift_q == 4'd5
          : last_q >> $clog2(MaxWorkEntries) == 0 || is_srq_i && last_q == 19'(MaxWorkEntries))
          && !(is_send_i && shift_q == 4'd5);
    end
  end
endmodule
