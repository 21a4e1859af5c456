// SPDX-License-Identifier: BSD-2-Clause

// The marks of all lanes, and the headers of the packets that wait for their turn. 
module riptide_holds
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    // Of the turn's flow slot.
    input  flow_t         slot_i,
    input  hold_request_t request_i,
    output hold_result_t  result_o,
    // Frees the holds of both lanes of any slot.
    input  logic          empties_i,
    input  flow_t         emptied_i,

    // The packet comes a cycle later, and stays.
    input  logic    recalls_i,
    input  hold_t   recalled_i,
    output packet_t packet_o
);
  localparam int Bits = $clog2(Holds);

  if (LargeHolds * 4096 + Holds * Tail > 1 << RxBits) begin : gen_too_large
    $error("the hold buffer is no larger than the receive buffer");
  end

  typedef struct packed {
    decoded_t opcode;
    logic solicited;
    psn_t psn;
    logic [31:0] offset;
    extension_t extension;
    position_t payload;
    length_t length;
    length_t placed;
  } held_t;

  // Left to itself, Yosys takes a LUT memory for this that does not exist.
  (* ram_style = "block" *) logic [$bits(mark_t)-1:0] marks[2*FlowSlots*Window];
  logic [$bits(held_t)-1:0] packets[Holds];
  logic [$bits(flow_t):0] owners[Holds];
  logic [$bits(flow_t):0] owner;
  logic [Holds-1:0] in_use_q;
  logic [Bits:0] sweep_q;
  mark_t mark_q;
  held_t held_q;
  packet_t given;
  hold_t hold;
  logic sweeps, frees, unused;

  assign given = request_i.packet;

  assign unused = ^given;

  always_comb begin
    result_o = '{mark: mark_q, purged: sweep_q[Bits], default: '0};
    result_o.has_room = {!(&in_use_q[LargeHolds-1:0]), !(&in_use_q[Holds-1:LargeHolds])};
    result_o.free = {hold_t'(lowest(256'({~in_use_q[LargeHolds-1:0]}))),
        hold_t'(lowest(256'({~in_use_q[Holds-1:LargeHolds], LargeHolds'(0)})))};
  end

  always_ff @(posedge clk_i) begin
    if (request_i.writes) marks[{slot_i, request_i.lane, request_i.psn}] <= request_i.mark;
    mark_q <= marks[{slot_i, request_i.lane, request_i.psn}];
  end

  always_ff @(posedge clk_i) begin
    if (request_i.takes) begin
      owners[hold] <= {slot_i, request_i.lane};
      packets[hold] <= held_t'{given.opcode, given.solicited, given.psn, given.flow.offset,
          given.extension, given.payload, given.length, given.placed};
    end
    if (recalls_i) held_q <= packets[recalled_i];
  end

  always_comb begin
    packet_o = '0;
    {packet_o.opcode, packet_o.solicited, packet_o.psn, packet_o.flow.offset, packet_o.extension,
        packet_o.payload, packet_o.length, packet_o.placed} = held_q;
    {packet_o.is_held, packet_o.ack_request} = 2'b11;
  end

  assign sweeps = (request_i.purges || empties_i) && !sweep_q[Bits];
  assign owner = owners[sweep_q[Bits-1:0]];
  assign hold = sweeps ? sweep_q[Bits-1:0] : request_i.mark.hold;
  assign frees = !sweeps ? request_i.frees : empties_i ? owner[$bits(flow_t):1] == emptied_i
      : owner == {slot_i, request_i.lane};

  always_ff @(posedge clk_i) begin
    sweep_q <= sweeps ? sweep_q + 1 : '0;
    if (frees || request_i.takes) in_use_q[hold] <= request_i.takes;
    if (rst_i) in_use_q <= '0;
  end
endmodule
