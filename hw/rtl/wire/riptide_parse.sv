// SPDX-License-Identifier: BSD-2-Clause

// From a frame's first bytes to its fields, and to where it goes. Nothing in a frame is trusted.
//
// The verdict comes a cycle after the headers, which is when the ICRC has been worked out.
module riptide_parse
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
#(
    // Without them, the engine drops a packet of selective repeat by its opcode alone.
    parameter bit HasFlows = 1'b1
) (
    input logic clk_i,

    // First byte highest.
    input  logic      [927:0] header_i,
    output logic              has_vlan_o,
    output logic              is_ipv6_o,
    // Where the ICRC starts, by the IP header.
    output length_t           end_o,
    input  logic              valid_i,
    input  position_t         start_i,
    input  length_t           length_i,

    input logic                  icrc_ok_i,
    input logic                  from_wire_i,
    input port_t                 port_i,
    input source_t [Sources-1:0] sources_i,
    // Where the steering rules send a frame with this key, or 0.
    output frame_key_t           key_o,
    input  logic          [23:0] steered_i,

    output logic           accepts_o,
    output packet_t        packet_o,
    output logic    [23:0] qp_o,
    output pause_t         pause_o,
    output counts_t        counts_o
);
  localparam logic [95:0] Mapped = 96'hffff;

  typedef struct packed {
    logic [15:0] source_port;
    logic [15:0] destination_port;
    logic [15:0] udp_length;
    logic [15:0] checksum;
    logic [7:0] opcode;
    logic solicited;
    logic migrated;
    logic [1:0] pad;
    logic [3:0] version;
    logic [15:0] pkey;
    logic [1:0] marks;
    logic [5:0] offer;
    logic [23:0] qp;
    logic ack_request;
    logic [6:0] reserved;
    psn_t psn;
    logic [287:0] rest;
  } transport_t;

  // What the first cycle finds.
  typedef struct packed {
    packet_t packet;
    logic [23:0] qp;
    logic [47:0] mac;
    logic [127:0] ip;
    frame_key_t key;
    position_t start;
    length_t length;
    logic is_roce;
    logic is_whole;
    logic is_well_formed;
    logic has_pkey;
    logic is_pause;
    logic is_pfc;
    // What follows the opcode of one of those, first word highest.
    logic [8:0][15:0] words;
  } found_t;

  found_t found_d, found_q;
  logic [767:0] network;
  transport_t transport;
  logic [15:0] ether_type, ip_length, ip_payload, body;
  logic [19:0] sum;
  length_t ip_start, udp_start;
  logic is_udp, has_payload, has_aeth, is_intact, unused;

  assign has_vlan_o = header_i[927-96-:16] == 16'h8100;
  assign {ether_type, network} = has_vlan_o ? header_i[927-128-:784] : header_i[927-96-:784];
  assign is_ipv6_o = ether_type == 16'h86dd;
  assign transport = is_ipv6_o ? network[767-320-:448] : network[767-160-:448];
  assign ip_length = is_ipv6_o ? network[767-32-:16] : network[767-16-:16];
  assign ip_payload = is_ipv6_o ? ip_length : ip_length - 16'd20;
  assign ip_start = has_vlan_o ? 14'd18 : 14'd14;
  assign udp_start = ip_start + (is_ipv6_o ? 14'd40 : 14'd20);
  // Until the IP header's length has come, what stands in its place must not end the frame.
  assign end_o = udp_start + length_t'(ip_payload < 24 || ip_payload > 8192 ? 16'd24 : ip_payload)
      - 14'd4;
  assign unused = ^{header_i, network, transport, port_i};

  // The bytes past a frame's end are an earlier frame's.
  function automatic frame_key_t key_of(logic [127:0] source_ip, logic [127:0] destination_ip);
    frame_key_t key = '0;
    logic [7:0] protocol = is_ipv6_o ? network[767-48-:8] : network[767-72-:8];
    {key.destination_mac, key.source_mac} = {swap48(header_i[927-:48]), swap48(header_i[879-:48])};
    key.layers.tagged_ = has_vlan_o && length_i >= 18;
    key.ether_type = swap16(key.layers.tagged_ ? ether_type : header_i[927-96-:16]);
    if (key.layers.tagged_) key.vlan = swap16(header_i[927-112-:16]);
    key.layers.ip = length_i >= udp_start
        && (is_ipv6_o ? network[767-:4] == 6 : ether_type == 16'h0800 && network[767-:4] == 4);
    if (key.layers.ip) begin
      {key.source_ip, key.destination_ip, key.protocol} = {source_ip, destination_ip, protocol};
      key.traffic_class = is_ipv6_o ? network[767-4-:8] : network[767-8-:8];
    end
    key.layers.ports = key.layers.ip && length_i >= udp_start + 4 && protocol inside {6, 17}
        && (is_ipv6_o || network[767-4-:4] == 5 && network[767-50-:14] == 0);
    if (key.layers.ports) begin
      key.source_port = swap16(transport.source_port);
      key.destination_port = swap16(transport.destination_port);
    end
    return key;
  endfunction

  always_comb begin
    automatic packet_t packet = '0;
    sum = '0;
    for (int i = 0; i < 10; i++) sum += 20'(network[767-16*i-:16]);
    is_intact = is_ipv6_o || sum[15:0] + 16'(sum[19:16]) == 16'hffff;
    if (is_ipv6_o) begin
      {packet.source_ip, found_d.ip} = network[767-64-:256];
      // A mapped address on the wire would pass for an IPv4 one.
      is_udp = network[767-:4] == 6 && network[767-48-:8] == 17
          && packet.source_ip[127:32] != Mapped && found_d.ip[127:32] != Mapped;
    end else begin
      {packet.source_ip, found_d.ip} = {Mapped, network[767-96-:32], Mapped, network[767-128-:32]};
      // Without options, and not a fragment.
      is_udp = ether_type == 16'h0800 && network[767-:8] == 8'h45 && network[767-72-:8] == 17
          && network[767-50-:14] == 0;
    end
    packet.source_ip = swap128(packet.source_ip);
    found_d.ip = swap128(found_d.ip);
    found_d.mac = swap48(header_i[927-:48]);
    found_d.key = key_of(packet.source_ip, found_d.ip);

    packet.opcode = decode(transport.opcode);
    body = ip_payload - 16'd24 - 16'(headers_of(packet.opcode));
    packet.solicited = transport.solicited;
    packet.ack_request = transport.ack_request;
    packet.psn = transport.psn;
    if (HasFlows) packet.flow = transport.rest[287:224];
    packet.extension = HasFlows && packet.opcode.is_selective ? transport.rest[223:0]
        : transport.rest[287:64];
    packet.offers = transport.offer == Offer;
    packet.is_marked = (is_ipv6_o ? network[767-10-:2] : network[767-14-:2]) == 2'b11;
    packet.ip_header = start_i + position_t'(ip_start);
    packet.payload = start_i + position_t'(udp_start) + 20 + position_t'(headers_of(packet.opcode));
    packet.length = length_t'(body) - length_t'(transport.pad);
    packet.is_ipv6 = is_ipv6_o;
    packet.has_vlan = has_vlan_o;
    packet.vlan = has_vlan_o ? header_i[927-112-:16] : '0;
    has_payload = packet.opcode.operation inside {OpSend, OpWrite, OpReadResponse, OpCnp};
    has_aeth = packet.opcode.operation inside {OpReadResponse, OpAck, OpAtomicAck}
        && packet.opcode.extension != 0;
    // A response without an AETH is as good as an ACK.
    if (packet.opcode.operation == OpReadResponse && !has_aeth) packet.extension.ack.syndrome = '0;

    found_d.packet = packet;
    found_d.qp = transport.qp;
    found_d.start = start_i;
    found_d.length = length_i;
    found_d.is_roce = is_udp && transport.destination_port == 4791 && length_i >= udp_start + 8;
    found_d.is_whole = is_intact && transport.udp_length == ip_payload && ip_payload >= 24
        && ip_payload <= 8192 && ip_payload + 16'(udp_start) <= 16'(length_i);
    found_d.is_well_formed = packet.opcode.known && transport.version == 0 && body[1:0] == 0
        && body >= 16'(transport.pad) && body <= (has_payload ? 4096 : 0)
        && !(packet.opcode.is_selective && packet.flow.again == '1)
        && !(has_aeth && packet.extension.ack.syndrome[6:0] inside {[7'h40 : 7'h5f],
        [7'h64 : 7'h7f]});
    // A limited member of the default partition may talk to a full one.
    found_d.has_pkey = &transport.pkey[14:0];
    found_d.is_pause = {header_i[927-:48], header_i[927-96-:32]} == {PauseGroup, PauseType}
        && length_i >= 18;
    found_d.is_pfc = {header_i[927-:48], header_i[927-96-:32]} == {PauseGroup, PfcType}
        && length_i >= 34;
    found_d.words = header_i[927-128-:144];
  end

  always_ff @(posedge clk_i) if (valid_i) found_q <= found_d;
  assign key_o = found_q.key;

  always_comb begin
    // A tag with id 0 carries only a priority.
    automatic logic [11:0] vlan = found_q.packet.vlan[11:0];
    packet_o = found_q.packet;
    for (int i = 0; i < Sources; i++) begin
      packet_o.sources[i] = sources_i[i].valid && sources_i[i].ip == found_q.ip
          && sources_i[i].mac == found_q.mac && sources_i[i].has_vlan == (vlan != 0)
          && (vlan == 0 || sources_i[i].vlan == vlan);
    end
    qp_o = found_q.qp;
    accepts_o = 1'b0;
    counts_o = '0;
    pause_o.priorities = '0;
    for (int i = 0; i < 8; i++) pause_o.quanta[i] = found_q.words[found_q.is_pfc?7-i : 8];
    if (from_wire_i && !port_i.is_open) begin
      counts_o = '0;
    end else if (from_wire_i && (found_q.is_pause || found_q.is_pfc)) begin
      counts_o = count(CounterRxPauses);
      pause_o.priorities = found_q.is_pfc ? found_q.words[8][7:0] & port_i.pfc
          : {8{port_i.pfc == 0 && port_i.honours_pause}};
    end else if (from_wire_i && found_q.length > port_i.mtu + 18) begin
      counts_o = count(CounterDropOversize);
    end else if (found_q.is_roce && packet_o.sources != 0) begin
      if (!found_q.is_whole) counts_o = count(CounterDropMalformed);
      else if (!icrc_ok_i) counts_o = count(CounterIcrcErrors);
      else if (!found_q.is_well_formed) counts_o = count(CounterDropMalformed);
      else if (!found_q.has_pkey) counts_o = count(CounterRxPackets) | count(CounterDropPkey);
      else {accepts_o, counts_o} = {1'b1, count(CounterRxPackets)};
    end else if (from_wire_i || steered_i != 0) begin
      if (found_q.length < 14) counts_o = count(CounterDropMalformed);
      else if (steered_i != 0) {accepts_o, counts_o} = {1'b1, count(CounterSteered)};
      else if (found_q.mac[0] || found_q.mac == port_i.mac || port_i.promiscuous) accepts_o = 1'b1;
      else counts_o = count(CounterDropNotForUs);
      packet_o.opcode = '{
          service: 2'(ServiceEthernet), operation: OpSend, first: 1'b1, last: 1'b1, default: '0
      };
      {packet_o.payload, packet_o.length} = {found_q.start, found_q.length};
      {packet_o.solicited, packet_o.offers, packet_o.has_vlan, packet_o.vlan} = '0;
      qp_o = steered_i != 0 ? steered_i : port_i.qp;
    end
  end
endmodule
