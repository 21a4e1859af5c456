// SPDX-License-Identifier: BSD-2-Clause

// Keeps account of the receiver's buffers: how many are used, where the next one is, and how many
// the receiver allows. A credit takes four cycles, and the next one must not come before that.
module riptide_stream_credits
  import riptide_abi_pkg::*;
  import riptide_stream_pkg::*;
(
    input logic clk_i,

    // While it is low, the account starts afresh from `bound_i`.
    input logic         is_bound_i,
    input bind_stream_t bound_i,
    input credit_t      credit_i,

    // A frame takes a buffer, at most in every other cycle.
    input  logic        uses_i,
    output logic [31:0] used_o,
    output logic [11:0] buffer_o,
    output logic [63:0] address_o,
    // It lags a cycle behind `used_o`.
    output logic        has_credit_o,

    // Pulses: a credit was possible, and it said nothing new.
    output logic is_credited_o,
    output logic is_repeated_o,
    output logic busy_o
);
  logic [31:0] limit_q, offered_q, free_q;
  logic [12:0] was_free_q;
  logic [11:0] mask_q;
  logic is_offered_q, is_measured_q, is_same_q, wraps_q, unused;

  assign buffer_o = used_o[11:0] & mask_q;
  assign is_repeated_o = is_credited_o && is_same_q;
  assign busy_o = is_offered_q || is_measured_q || is_credited_o;
  assign unused = ^bound_i;

  always_ff @(posedge clk_i) begin
    is_offered_q <= credit_i.valid && is_bound_i;
    if (credit_i.valid) offered_q <= credit_i.limit;

    is_measured_q <= is_offered_q;
    if (is_offered_q) begin
      free_q <= offered_q - used_o;
      was_free_q <= limit_q[12:0] - used_o[12:0];
      is_same_q <= offered_q == limit_q;
    end

    // A credit can neither go back nor free more than was used.
    is_credited_o <= is_measured_q && free_q[31:13] == 0 && free_q[12:0] <= bound_i.buffers[12:0]
        && free_q[12:0] >= was_free_q;
    if (is_credited_o) limit_q <= offered_q;

    mask_q <= bound_i.buffers[11:0] - 1'b1;
    wraps_q <= buffer_o == mask_q;
    has_credit_o <= used_o[12:0] != limit_q[12:0];
    if (uses_i) begin
      used_o <= used_o + 1'b1;
      address_o <= address_o + 64'(bound_i.buffer_size[24:0]);
    end
    if (uses_i && wraps_q || !is_bound_i) address_o <= bound_i.address;
    if (!is_bound_i) begin
      used_o  <= '0;
      limit_q <= bound_i.buffers;
    end
  end
endmodule
