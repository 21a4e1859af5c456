// SPDX-License-Identifier: BSD-2-Clause

// The steering rules, all of which are compared with a frame at once.
module riptide_steering
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input rule_write_t write_i,
    // A rule takes frames from loopback.
    output logic takes_loopback_o,

    input  frame_key_t        key_i,
    input  logic              from_wire_i,
    // That of the first rule that matches, or 0.
    output logic       [23:0] qp_o
);
  logic [Rules-1:0] hits, loops;
  logic [Rules-1:0][23:0] qps;

  for (genvar i = 0; i < Rules; i++) begin : gen_rule
    rule_t rule_q;
    logic is_on_q, unused;

    assign qps[i] = rule_q.qp[23:0];
    assign loops[i] = is_on_q && rule_q.flags.loopback;
    assign hits[i] = (from_wire_i ? is_on_q : loops[i])
        && ((key_i ^ rule_q.value) & rule_q.mask) == '0;
    assign unused = ^rule_q;

    always_ff @(posedge clk_i) begin
      if (write_i.valid && write_i.rule == i) begin
        for (int word = 0; word < 32; word++)
          if (write_i.word == 5'(word)) rule_q[32*word+:32] <= write_i.data;
        if (&write_i.word) is_on_q <= write_i.data[23:0] != 0;
      end
      if (rst_i) is_on_q <= 1'b0;
    end
  end

  assign takes_loopback_o = loops != 0;
  assign qp_o = hits != 0 ? qps[$clog2(Rules)'(lowest(256'(hits)))] : '0;
endmodule
