// SPDX-License-Identifier: BSD-2-Clause

// The transmit buffer, into which payloads are read in any order, and from which frames leave in
// theirs: to the wire, or back into the NIC.
module riptide_egress
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
#(
    parameter int Bytes = 64,
    parameter capabilities_t Without = '0
) (
    input logic clk_i,
    input logic rst_i,

    // The next frame's payload goes to `position_o`. It is asked for first, and then `frame_i`
    // says what it is. With room, neither ever waits for the wire.
    output logic                             has_room_o,
    output position_t                        position_o,
    output logic      [$clog2(TxFrames)-1:0] number_o,
    input  logic                             asks_i,
    input  frame_t                           frame_i,

    input logic                        fills_i,
    input logic [          TxBits-1:0] fill_position_i,
    input logic [     $clog2(Bytes):0] fill_bytes_i,
    input logic [         8*Bytes-1:0] fill_data_i,
    // One of a frame's reads is over.
    input logic                        filled_i,
    input logic                        fill_failed_i,
    input logic [$clog2(TxFrames)-1:0] fill_number_i,

    // A streamed frame's payload is read from the stream port instead, until none needs it.
    output logic                           needs_stream_o,
    output logic                           stream_read_o,
    output stream_position_t               stream_position_o,
    input  logic             [8*Bytes-1:0] stream_data_i,

    output logic  sent_valid_o,
    input  logic  sent_ready_i,
    output sent_t sent_o,

    input  port_t                 port_i,
    // A frame of one of these priorities waits, and so do those behind it.
    input  logic    [        7:0] paused_i,
    // A PAUSE or PFC frame goes before all others.
    input  logic                  sends_pause_i,
    input  logic                  stops_peer_i,
    output logic                  sent_pause_o,
    input  source_t [Sources-1:0] sources_i,
    // A raw frame goes back into the NIC too, after it has gone to the wire.
    input  logic                  loops_raw_i,
    // Begin no frame.
    input  logic                  stops_i,

    // The wire's stream is at 0, and loopback's at 1.
    output logic [            1:0] valid_o,
    input  logic [            1:0] ready_i,
    output logic [    8*Bytes-1:0] data_o,
    output logic [$clog2(Bytes):0] bytes_o,
    output logic                   last_o,

    output counts_t counts_o,
    output length_t length_o,
    output logic    is_streaming_o,
    output logic    busy_o
);
  localparam int Bits = $clog2(TxFrames);
  localparam int LaneBits = $clog2(Bytes);
  localparam length_t MinFrame = 60;

  // What all beats of a frame share.
  typedef struct packed {
    logic loops;
    logic loops_next;
    logic is_streamed;
    logic is_roce;
    logic has_vlan;
    logic is_ipv6;
    length_t header_end;
    length_t payload_end;
    length_t icrc_start;
    length_t length;
  } shape_t;

  typedef struct packed {
    logic loops;
    logic last;
    logic [LaneBits:0] bytes;
  } side_t;

  logic [TxFrames-1:0][4:0] reads_q;
  logic [TxFrames-1:0] failed_q;
  logic [Bits:0] newest_q, oldest_q, streamed_q;
  stream_position_t start_q;
  logic [TxBits-1:0] head_q, tail_q;
  frame_t frame;
  source_t source;
  shape_t shape_d, shape_q, beat_shape_q;
  logic [1023:0] header, header_q;
  logic [8*Bytes-1:0] payload, beat_header_q, merged;
  length_t header_length, icrc_start, position_q, beat_position_q, left;
  logic is_waiting, is_ipv6, is_ready, is_void, is_lost, begins, streams_q, beat_valid_q, advances;
  logic [271:0] pause_frame;
  logic [2:0] priority_, peeked_q;
  logic is_local, is_free, is_filled, is_paused, peeks_q, has_peeked_q;
  logic is_last, sealed, is_sealing, unused_ready, unused_empty, unused;
  side_t side, sealed_side;

  assign has_room_o = (Bits + 1)'(newest_q - oldest_q) < (Bits + 1)'(TxFrames - 1)
      && TxBits'(head_q - tail_q) < TxBits'(-(MaxMtu + 128));
  assign position_o = position_t'(head_q);
  assign number_o = newest_q[Bits-1:0];
  assign needs_stream_o = streamed_q != 0 || streams_q && shape_q.is_streamed;
  assign stream_read_o = advances && streams_q && shape_q.is_streamed;
  assign stream_position_o =
      start_q + stream_position_t'(position_q) - stream_position_t'(shape_q.header_end);

  riptide_fifo #(
      .T(frame_t),
      .Depth(TxFrames)
  ) u_frames (
      .clk_i,
      .rst_i,
      .valid_i(frame_i.valid),
      .ready_o(unused_ready),
      .data_i (frame_i),
      .valid_o(is_waiting),
      .ready_i(begins),
      .data_o (frame),
      .empty_o(unused_empty)
  );

  riptide_byte_ram #(
      .Bytes(Bytes),
      .Bits (TxBits)
  ) u_buffer (
      .clk_i,
      .write_i(fills_i),
      .write_ring_i(1'b0),
      .read_ring_i(1'b0),
      .write_position_i(fill_position_i),
      .write_bytes_i(fill_bytes_i),
      .write_data_i(fill_data_i),
      .read_i(advances),
      .read_position_i(tail_q + (streams_q ? TxBits'(position_q) - TxBits'(shape_q.header_end)
          : TxBits'(12))),
      .read_data_o(payload)
  );

  always_comb begin
    source = sources_i[frame.path.source[$clog2(Sources)-1:0]];
    source.valid &= frame.path.source < 8'(Sources);
    is_local = 1'b0;
    for (int i = 0; i < Sources; i++)
      is_local |= sources_i[i].valid && sources_i[i].mac == frame.path.mac;
  end

  riptide_build #(
      .HasFlows(!Without.flows)
  ) u_build (
      .frame_i(frame),
      .source_i(source),
      .header_o(header),
      .header_length_o(header_length),
      .is_ipv6_o(is_ipv6),
      .end_o(icrc_start)
  );

  always_comb begin
    shape_d = '{payload_end: frame.length, length: frame.length, default: '0};
    shape_d.loops_next = frame.is_raw && loops_raw_i;
    if (!frame.is_ethernet) begin
      shape_d = '{
          loops: is_local,
          loops_next: 1'b0,
          is_streamed: frame.is_streamed,
          is_roce: 1'b1,
          has_vlan: source.has_vlan,
          is_ipv6: is_ipv6,
          header_end: header_length,
          payload_end: header_length + frame.length,
          icrc_start: icrc_start,
          length: icrc_start + 14'd4
      };
    end
    length_o = shape_d.length;
    if (shape_d.length < MinFrame && !shape_d.loops) shape_d.length = MinFrame;
    sent_o = frame.sender;
    sent_o.failed = failed_q[oldest_q[Bits-1:0]];
  end

  always_comb begin
    pause_frame = {PauseGroup, swap48(port_i.mac), PauseType, {16{stops_peer_i}}, 128'd0};
    if (port_i.pfc != 0) begin
      pause_frame[175:128] = {PfcType, 8'd0, port_i.pfc};
      for (int i = 0; i < 8; i++) pause_frame[127-16*i-:16] = {16{stops_peer_i && port_i.pfc[i]}};
    end
  end

  // An Ethernet frame's priority is in its payload, which is peeked at while nothing streams.
  assign priority_ = frame.is_ethernet ? peeked_q : source.has_vlan ? frame.path.priority_[2:0]
      : port_i.dscp_priorities[frame.path.traffic_class[7:2]];
  assign is_paused = is_waiting && paused_i[priority_] && !shape_d.loops
      && (has_peeked_q || !frame.is_ethernet);
  assign is_free = !streams_q && !stops_i;
  assign is_filled = is_waiting && reads_q[oldest_q[Bits-1:0]] == 0;
  assign sent_pause_o = sends_pause_i && is_free;
  assign is_ready = is_filled && is_free && !sends_pause_i && !is_paused
      && (has_peeked_q || !frame.is_ethernet || paused_i == 0);

  always_ff @(posedge clk_i) begin
    peeks_q <= is_filled && is_free && advances && !begins;
    if (peeks_q) peeked_q <= priority_of(port_i.dscp_priorities, payload[31:0]);
    has_peeked_q <= (has_peeked_q || peeks_q) && !begins && !rst_i;
  end
  assign sent_valid_o = is_ready && !frame.discard && (frame.reports || sent_o.failed);
  assign begins = is_ready && (sent_ready_i || !sent_valid_o);
  assign is_void = frame.discard || sent_o.failed;
  assign is_lost = shape_d.is_roce && !source.valid || !shape_d.loops && !port_i.is_open;
  assign counts_o = sent_pause_o ? count(CounterTxPauses) : !begins || is_void ? '0
      : (is_lost ? count(CounterTxDropped) : '0)
      | (shape_d.is_roce && source.valid ? count(CounterTxPackets) : '0);
  assign is_last = shape_q.length - position_q <= length_t'(Bytes);

  always_ff @(posedge clk_i) begin
    for (int i = 0; i < TxFrames; i++) begin
      reads_q[i] <= reads_q[i] + 5'(asks_i && number_o == Bits'(i))
          - 5'(filled_i && fill_number_i == Bits'(i));
    end
    if (filled_i && fill_failed_i) failed_q[fill_number_i] <= 1'b1;
    if (frame_i.valid) newest_q <= newest_q + 1;
    if (frame_i.valid && !frame_i.is_streamed) head_q <= head_q + TxBits'(frame_i.length);
    streamed_q <= streamed_q + (Bits + 1)'(frame_i.valid && frame_i.is_streamed)
        - (Bits + 1)'(begins && frame.is_streamed);

    if (advances) begin
      beat_valid_q <= streams_q;
      {beat_shape_q, beat_position_q} <= {shape_q, position_q};
      beat_header_q <= header_q[8*Bytes*position_q[6:LaneBits]+:8*Bytes];
      if (streams_q) position_q <= position_q + length_t'(Bytes);
      if (streams_q && is_last && shape_q.loops_next) begin
        {shape_q.loops, shape_q.loops_next, position_q} <= {2'b10, length_t'(0)};
      end else if (streams_q && is_last) begin
        streams_q <= 1'b0;
        if (!shape_q.is_streamed)
          tail_q <= tail_q + TxBits'(shape_q.payload_end) - TxBits'(shape_q.header_end);
      end
    end
    if (sent_pause_o) begin
      shape_q <= '{header_end: 14'd34, payload_end: 14'd34, length: MinFrame, default: '0};
      {header_q[271:0], position_q, streams_q} <= {272'(swap1024({pause_frame, 752'd0})),
          length_t'(0), port_i.is_open};
    end
    if (begins) begin
      {shape_q, header_q, position_q, start_q} <= {shape_d, header, length_t'(0), frame.start};
      failed_q[oldest_q[Bits-1:0]] <= 1'b0;
      oldest_q <= oldest_q + 1;
      if (!is_void && !is_lost) streams_q <= 1'b1;
      else if (!frame.is_streamed) tail_q <= tail_q + TxBits'(frame.length);
    end
    if (rst_i) begin
      {reads_q, failed_q, newest_q, oldest_q, streamed_q, head_q, tail_q} <= '0;
      {streams_q, beat_valid_q} <= '0;
    end
  end

  // The bytes of a beat that lie before `limit`.
  function automatic logic [Bytes-1:0] below(length_t limit, length_t position);
    if (limit <= position) return '0;
    return limit - position >= length_t'(Bytes) ? '1 : ~('1 << LaneBits'(limit - position));
  endfunction

  always_comb begin
    automatic logic [Bytes-1:0] in_header = below(beat_shape_q.header_end, beat_position_q);
    automatic logic [Bytes-1:0] in_payload = below(beat_shape_q.payload_end, beat_position_q);
    automatic logic [8*Bytes-1:0] body = beat_shape_q.is_streamed ? stream_data_i : payload;
    for (int i = 0; i < Bytes; i++) begin
      merged[8*i+:8] = in_header[i] ? beat_header_q[8*i+:8] : in_payload[i] ? body[8*i+:8] : '0;
    end
    left = beat_shape_q.length - beat_position_q;
    side.loops = beat_shape_q.loops;
    side.last = left <= length_t'(Bytes);
    side.bytes = side.last ? left[LaneBits:0] : (LaneBits + 1)'(Bytes);
  end

  riptide_seal #(
      .Bytes(Bytes),
      .T(side_t)
  ) u_seal (
      .clk_i,
      .rst_i,
      .advances_i(advances),
      .valid_i(beat_valid_q),
      .data_i(merged),
      .side_i(side),
      .position_i(beat_position_q),
      .is_roce_i(beat_shape_q.is_roce),
      .has_vlan_i(beat_shape_q.has_vlan),
      .is_ipv6_i(beat_shape_q.is_ipv6),
      .end_i(beat_shape_q.icrc_start),
      .valid_o(sealed),
      .data_o,
      .side_o(sealed_side),
      .busy_o(is_sealing)
  );

  assign advances = !sealed || ready_i[sealed_side.loops];
  assign valid_o = 2'(sealed) << sealed_side.loops;
  assign {last_o, bytes_o} = {sealed_side.last, sealed_side.bytes};
  assign is_streaming_o = streams_q || beat_valid_q || is_sealing;
  assign busy_o = is_streaming_o || newest_q != oldest_q && !is_paused;
  assign unused = ^{left, port_i, beat_shape_q};
endmodule
