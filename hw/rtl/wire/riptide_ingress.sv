// SPDX-License-Identifier: BSD-2-Clause

// Takes frames from the wire and from loopback into the receive buffer, and judges each.
module riptide_ingress
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
#(
    parameter int Bytes = 64,
    parameter capabilities_t Without = '0
) (
    input logic clk_i,
    input logic rst_i,

    // The wire's stream is at 0, and loopback's at 1.
    input  logic [1:0]                  valid_i,
    output logic [1:0]                  ready_o,
    input  logic [1:0][    8*Bytes-1:0] data_i,
    input  logic [1:0][$clog2(Bytes):0] bytes_i,
    input  logic [1:0]                  last_i,

    input port_t                 port_i,
    input source_t [Sources-1:0] sources_i,
    input  control_write_t          control_write_i,
    output logic                 takes_loopback_o,

    // What is still in use of the buffer starts here.
    input  position_t        tail_i,
    input  logic             has_room_i,
    // Each frame, good or not, and where the buffer is free after it.
    output logic             frame_o,
    output position_t        frame_end_o,
    output logic             accepts_o,
    output packet_t          packet_o,
    output logic      [23:0] qp_o,

    input  logic                    read_i,
    input  position_t               read_position_i,
    input  logic                    reads_held_i,
    output logic      [8*Bytes-1:0] read_data_o,
    // Writes that to the hold buffer, which is the other half of the same memory.
    input  logic                    holds_i,
    input  position_t               hold_position_i,

    output pause_t pause_o,
    input logic is_half_full_i,
    output position_t used_o,

    output counts_t counts_o,
    output length_t length_o,
    output logic    busy_o
);
  // Longer frames are counted no further, and are dropped as too long.
  localparam length_t Longest = length_t'(12288);

  typedef struct packed {
    logic valid;
    logic last;
    logic from_wire;
    logic is_shed;
    length_t position;
    length_t length;
    position_t start;
    position_t next;
  } beat_t;

  beat_t checking_q, judging_q;
  logic [8*Bytes-1:0] data, data_q;
  logic [1023:0] header_q;
  logic [927:0] header;
  pause_t pause;
  frame_key_t key;
  logic [23:0] steered;
  length_t position_q, icrc_start;
  position_t head_q, start_q;
  logic source, source_q, in_frame, has_room, takes, stores, sheds, was_crowded_q, has_vlan,
      is_ipv6, unused;
  logic [31:0] icrc_state, kind;
  counts_t counts;

  assign in_frame = position_q != 0;
  assign source = in_frame ? source_q : valid_i[!source_q] ? !source_q : source_q;
  assign has_room = used_o < position_t'(-Bytes) && (in_frame || has_room_i) && !holds_i;
  assign used_o = head_q - tail_i;

  assign ready_o = 2'(has_room) << source;
  assign takes = valid_i[source] && has_room;
  assign stores = takes && position_q < Longest;
  assign data = data_i[source];

  // With PFC, the upper half of the buffer is for those priorities.
  assign kind = position_q == length_t'(12 / Bytes * Bytes) ? data[96%(8*Bytes)+:32]
      : header_q[127:96];
  assign sheds = last_i[source] && !source && port_i.pfc != 0
      && (in_frame ? was_crowded_q : is_half_full_i)
      && !port_i.pfc[priority_of(port_i.dscp_priorities, kind)] && kind[15:0] != 16'h0888;

  always_ff @(posedge clk_i) begin
    checking_q.valid <= takes;
    if (takes) begin
      checking_q.last <= last_i[source];
      {checking_q.from_wire, checking_q.is_shed} <= {!source, sheds};
      checking_q.position <= position_q;
      checking_q.length <= position_q + length_t'(bytes_i[source]);
      checking_q.start <= in_frame ? start_q : head_q;
      checking_q.next <= head_q + (stores ? position_t'(Bytes) : '0);
      data_q <= data;
      source_q <= source;
      if (!in_frame) {start_q, was_crowded_q} <= {head_q, is_half_full_i};
      for (int i = 0; i < 128; i += Bytes)
        if (position_q == length_t'(i)) header_q[8*i+:8*Bytes] <= data;
      if (stores)
        {head_q, position_q} <= {head_q + position_t'(Bytes), position_q + length_t'(Bytes)};
      if (last_i[source]) position_q <= '0;
      if (sheds) head_q <= in_frame ? start_q : head_q;
    end
    judging_q <= checking_q;
    if (rst_i) {checking_q.valid, judging_q.valid, position_q, head_q, source_q} <= '0;
  end

  riptide_byte_ram #(
      .Bytes(Bytes),
      .Bits(RxBits),
      .Rings(Without.flows ? 1 : 2),
      .AlignedWrites(1'b1)
  ) u_buffer (
      .clk_i,
      .write_i(stores || holds_i),
      .write_ring_i(holds_i),
      .write_position_i(holds_i ? hold_position_i : head_q),
      .write_bytes_i('0),
      .write_data_i(holds_i ? read_data_o : data),
      .read_ring_i(reads_held_i),
      .read_i,
      .read_position_i,
      .read_data_o
  );

  riptide_icrc #(
      .Bytes (Bytes),
      .Checks(1'b1)
  ) u_icrc (
      .clk_i,
      .valid_i(checking_q.valid),
      .position_i(checking_q.position),
      .data_i(data_q),
      .has_vlan_i(has_vlan),
      .is_ipv6_i(is_ipv6),
      .end_i(icrc_start),
      .state_o(icrc_state)
  );

  assign header = 928'(swap1024(header_q) >> 96);

  riptide_parse #(
      .HasFlows(!Without.flows)
  ) u_parse (
      .clk_i,
      .header_i(header),
      .has_vlan_o(has_vlan),
      .is_ipv6_o(is_ipv6),
      .end_o(icrc_start),
      .valid_i(checking_q.valid && checking_q.last),
      .start_i(checking_q.start),
      .length_i(checking_q.length),
      .icrc_ok_i(icrc_state == 0),
      .from_wire_i(judging_q.from_wire),
      .port_i,
      .sources_i,
      .key_o(key),
      .steered_i(Without.steering ? '0 : steered),
      .accepts_o,
      .packet_o,
      .qp_o,
      .pause_o(pause),
      .counts_o(counts)
  );

  riptide_steering u_steering (
      .clk_i,
      .rst_i,
      .write_i(Without.steering ? '0 : control_write_i),
      .takes_loopback_o,
      .key_i(key),
      .from_wire_i(judging_q.from_wire),
      .qp_o(steered)
  );

  assign frame_o = judging_q.valid && judging_q.last && !judging_q.is_shed;
  assign pause_o = '{frame_o ? pause.priorities : '0, pause.quanta};
  assign frame_end_o = judging_q.next;
  assign counts_o = frame_o ? counts : judging_q.valid && judging_q.is_shed
      ? count(CounterDropBufferFull) : '0;
  assign length_o = judging_q.length;
  assign busy_o = checking_q.valid || judging_q.valid;
  assign unused = ^{header_q, judging_q};
endmodule
