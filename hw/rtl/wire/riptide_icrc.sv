// SPDX-License-Identifier: BSD-2-Clause

// Runs a frame through the invariant CRC, a beat a cycle.
//
// From a state of zero, leading zeros change nothing, and four bytes of ones have the effect of the
// ICRC's initial ones and its eight bytes of ones together. So the Ethernet header is masked to
// that, and no beat has to be shifted. Bytes past the end count as zeros.
module riptide_icrc
  import riptide_pkg::*;
#(
    parameter int Bytes  = 64,
    // Also takes in the frame's own ICRC, so that a good frame leaves a state of zero.
    parameter bit Checks = 1'b0
) (
    input logic clk_i,

    input logic                  valid_i,
    input length_t               position_i,
    input logic    [8*Bytes-1:0] data_i,
    // Each of these need be right only from the beat that shows it.
    input logic                  has_vlan_i,
    input logic                  is_ipv6_i,
    // Where the ICRC starts.
    input length_t               end_i,

    output logic [31:0] state_o
);
  // The bits that routers may change, from the IP header on: in it, the UDP checksum, and the BTH's
  // byte of congestion marks.
  localparam logic [223:0] Transport = 224'hff_00000000_ffff_000000000000;
  localparam logic [543:0] Variant4 = 544'({Transport, 160'hffff_00ff_000000000000_ff00});
  localparam logic [543:0] Variant6 = {Transport, 320'hff_000000_ffffff0f};

  logic [1023:0] ones, kept;
  logic [8*Bytes-1:0] beat_ones, beat_kept, masked;
  logic [31:0] state_d;
  logic [14:0] left;

  always_comb begin
    ones = 1024'({is_ipv6_i ? Variant6 : Variant4, 32'hffff_ffff}) << 80;
    kept = '1 << 80;
    if (has_vlan_i) {ones, kept} = {ones << 32, kept << 32};
    beat_ones = position_i < 128 ? ones[8*Bytes*position_i[6:$clog2(Bytes)]+:8*Bytes] : '0;
    beat_kept = position_i < 128 ? kept[8*Bytes*position_i[6:$clog2(Bytes)]+:8*Bytes] : '1;
    left = 15'(end_i) - 15'(position_i);
    masked = data_i & beat_kept | beat_ones;
    for (int i = 0; i < Bytes; i++) begin
      if (signed'(left) <= signed'(15'(i))) begin
        masked[8*i+:8] = Checks && signed'(left) > signed'(15'(i - 4)) ? ~data_i[8*i+:8] : '0;
      end
    end
    if (position_i != 0) masked[31:0] ^= state_o;
  end

  for (genvar i = 0; i < 32; i++) begin : gen_bit
    localparam logic [511:0] Row = riptide_crc_pkg::data_row(8 * Bytes, i);
    assign state_d[i] = ^(masked & Row[8*Bytes-1:0]);
  end

  always_ff @(posedge clk_i) if (valid_i) state_o <= state_d;
endmodule
