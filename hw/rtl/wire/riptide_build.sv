// SPDX-License-Identifier: BSD-2-Clause

// From a frame's fields to its headers.
module riptide_build
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
#(
    parameter bit HasFlows = 1'b1
) (
    input frame_t  frame_i,
    input source_t source_i,

    // First byte lowest, as on a stream.
    output logic    [1023:0] header_o,
    output length_t          header_length_o,
    output logic             is_ipv6_o,
    // Where the ICRC starts.
    output length_t          end_o
);
  path_t path;
  decoded_t opcode;
  logic [127:0] from, to;
  logic [47:0] from_mac, to_mac;
  logic [1:0] pad;
  logic [15:0] udp_length, udp_port;
  logic [31:0] mix;
  logic [19:0] sum;
  logic [159:0] ipv4;
  logic [447:0] transport;
  logic [783:0] network;
  logic [1023:0] header;
  logic unused;

  always_comb begin
    path = frame_i.path;
    opcode = decode(frame_i.opcode);
    opcode.is_selective &= HasFlows;
    from = swap128(source_i.ip);
    to = swap128(path.ip);
    from_mac = swap48(source_i.mac);
    to_mac = swap48(path.mac);
    is_ipv6_o = to[127:32] != 96'hffff;
    pad = -frame_i.length[1:0];
    udp_length = 16'd24 + 16'(headers_of(opcode)) + 16'(frame_i.length) + 16'(pad);
    mix = 32'(frame_i.sender.qp) ^ {1'b0, frame_i.remote_qp, 7'b0};
    udp_port = path.udp_port != 0 ? path.udp_port : 16'hc000 | 16'(mix ^ mix >> 14);

    transport = {
      // RoCEv2 leaves the UDP checksum zero, also over IPv6: the ICRC does its job.
      {udp_port, 16'd4791, udp_length, 16'd0},
      // A QP with no alternate path is always in the migrated state.
      {frame_i.opcode, frame_i.solicited, frame_i.opcode != Cnp, pad, 4'd0, 16'hffff},
      {1'b0, frame_i.opcode == Cnp, frame_i.offers ? Offer : 6'd0, frame_i.remote_qp},
      {frame_i.ack_request, 7'd0, frame_i.sender.psn},
      opcode.is_selective ? {frame_i.flow, frame_i.extension} : {frame_i.extension, 64'd0}
    };
    ipv4 = {
      {8'h45, path.traffic_class, udp_length + 16'd20, 32'h0000_4000},
      {path.hop_limit, 8'd17, 16'd0, from[31:0], to[31:0]}
    };
    sum = '0;
    for (int i = 0; i < 10; i++) sum += 20'(ipv4[16*i+:16]);
    sum = 20'(sum[15:0]) + 20'(sum[19:16]);
    ipv4[79:64] = ~(sum[15:0] + 16'(sum[16]));
    if (is_ipv6_o) begin
      network = {
        {16'h86dd, 4'd6, path.traffic_class, path.flow_label[19:0]},
        {udp_length, 8'd17, path.hop_limit, from, to, transport}
      };
    end else begin
      network = {16'h0800, ipv4, transport, 160'd0};
    end
    if (source_i.has_vlan) begin
      header = {to_mac, from_mac, 16'h8100, path.priority_[2:0], 1'b0, source_i.vlan, network,
          112'd0};
    end else begin
      header = {to_mac, from_mac, network, 144'd0};
    end
    header_o = swap1024(header);

    header_length_o = (source_i.has_vlan ? 14'd38 : 14'd34) + (is_ipv6_o ? 14'd40 : 14'd20)
        + headers_of(opcode);
    end_o = header_length_o + frame_i.length + length_t'(pad);
  end

  assign unused = ^{frame_i, source_i, path, opcode};
endmodule
