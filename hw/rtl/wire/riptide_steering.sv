// SPDX-License-Identifier: BSD-2-Clause

// The steering rules, all of which are compared with a frame at once, and the hash that spreads
// frames over QPs.
module riptide_steering
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input control_write_t write_i,
    // A rule takes frames from loopback.
    output logic takes_loopback_o,

    input  frame_key_t        key_i,
    input  logic              from_wire_i,
    // That of the first rule that matches, or 0.
    output logic       [23:0] qp_o
);
  localparam int HashBits = 5;

  logic [Rules-1:0] hits, loops, spreads;
  logic [Rules-1:0][23:0] qps;
  logic [$clog2(Rules)-1:0] first;
  logic [HashBits-1:0] hash;
  logic [23:0] queues[1 << HashBits];

  function automatic logic writes(register_e array, int word);
    return write_i.valid && write_i.offset == array + 16'(4 * word);
  endfunction

  for (genvar i = 0; i < Rules; i++) begin : gen_rule
    rule_t rule_q;
    logic is_on_q, unused;

    assign {qps[i], spreads[i]} = {rule_q.qp[23:0], rule_q.flags.spread};
    assign loops[i] = is_on_q && rule_q.flags.loopback;
    assign hits[i] = (from_wire_i ? is_on_q : loops[i])
        && ((key_i ^ rule_q.value) & rule_q.mask) == '0;
    assign unused = ^rule_q;

    always_ff @(posedge clk_i) begin
      if (write_i.valid) begin
        for (int word = 0; word < 32; word++)
          if (writes(RegisterRules, 32 * i + word)) rule_q[32*word+:32] <= write_i.data;
      end
      if (writes(RegisterRules, 32 * i + 31)) is_on_q <= write_i.data[23:0] != 0;
      if (rst_i) is_on_q <= 1'b0;
    end
  end

  for (genvar i = 0; i < HashBits; i++) begin : gen_hash
    frame_key_t mask_q;
    assign hash[i] = ^(key_i & mask_q);
    always_ff @(posedge clk_i) begin
      for (int word = 0; word < $bits(mask_q) / 32; word++)
        if (writes(RegisterSpreadMasks, 16 * i + word)) mask_q[32*word+:32] <= write_i.data;
    end
  end

  always_ff @(posedge clk_i) begin
    if (write_i.valid && write_i.offset - RegisterSpreadQueues < 16'(4 << HashBits))
      queues[write_i.offset[2+:HashBits]] <= write_i.data[23:0];
  end

  assign takes_loopback_o = loops != 0;
  assign first = $clog2(Rules)'(lowest(256'(hits)));
  assign qp_o = hits == 0 ? '0 : spreads[first] ? queues[hash] : qps[first];
endmodule
