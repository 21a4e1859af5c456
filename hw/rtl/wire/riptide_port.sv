// SPDX-License-Identifier: BSD-2-Clause

// The Ethernet port: both frame buffers, loopback between them, and flow control.
module riptide_port
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
#(
    parameter int Bytes = 64,
    parameter capabilities_t Without = '0,
    parameter int LinkSpeed = 100_000
) (
    input logic clk_i,
    input logic rst_i,
    // Begin no frame, and drop those that come.
    input logic stops_i,
    input logic [39:0] now_i,
    input port_t port_i,
    input source_t [Sources-1:0] sources_i,
    input control_write_t control_write_i,

    input logic rx_valid_i,
    output logic rx_ready_o,
    input logic [8*Bytes-1:0] rx_data_i,
    input logic [$clog2(Bytes):0] rx_bytes_i,
    input logic rx_last_i,
    output logic tx_valid_o,
    input logic tx_ready_i,
    output logic [8*Bytes-1:0] tx_data_o,
    output logic [$clog2(Bytes):0] tx_bytes_o,
    output logic tx_last_o,

    // As `riptide_arrivals` has them.
    output logic has_packet_o,
    output logic [23:0] packet_qp_o,
    output logic [$clog2(RxFrames)-1:0] packet_index_o,
    output packet_t packet_o,
    input logic holds_packet_i,
    input logic next_packet_i,
    input logic takes_packet_i,
    input logic release_i,
    input logic [$clog2(RxFrames)-1:0] release_index_i,

    // As `riptide_ingress` has them.
    input logic read_i,
    input position_t read_position_i,
    input logic reads_held_i,
    output logic [8*Bytes-1:0] read_data_o,
    input logic holds_i,
    input position_t hold_position_i,

    // As `riptide_egress` has them.
    output logic can_send_o,
    output position_t position_o,
    output logic [$clog2(TxFrames)-1:0] number_o,
    input logic asks_i,
    input frame_t frame_i,
    input logic fills_i,
    input logic [TxBits-1:0] fill_position_i,
    input logic [$clog2(Bytes):0] fill_bytes_i,
    input logic [8*Bytes-1:0] fill_data_i,
    input logic filled_i,
    input logic fill_failed_i,
    input logic [$clog2(TxFrames)-1:0] fill_number_i,
    output logic has_sent_o,
    output sent_t sent_o,
    input logic takes_sent_i,
    output logic needs_stream_o,
    output logic stream_read_o,
    output stream_position_t stream_position_o,
    input logic [8*Bytes-1:0] stream_data_i,

    output counts_t counts_o,
    output length_t tx_length_o,
    output length_t rx_length_o,
    output logic is_streaming_o,
    output logic is_timing_o,
    output logic busy_o
);
  packet_t arrived;
  sent_t sent;
  pause_t pause;
  position_t tail, frame_end, used;
  counts_t ingress_counts, egress_counts;
  logic [23:0] arrived_qp;
  logic [$clog2(RxFrames)-1:0] frames;
  logic [7:0] paused;
  logic [1:0] ingress_ready, egress_valid;
  logic has_room, arrives, accepts, sent_valid, sent_ready, sent_empty;
  logic is_half_full, sends_pause, stops_peer, sent_pause, takes_loopback;
  logic [3:0] busy;

  assign {rx_ready_o, tx_valid_o} = {ingress_ready[0] || stops_i, egress_valid[0]};
  assign is_half_full = 32'(used) >= 1 << RxBits - 1 || 32'(frames) >= RxFrames / 2;
  assign counts_o = ingress_counts | egress_counts;
  assign busy_o = busy != 0 || !sent_empty;

  riptide_ingress #(
      .Bytes  (Bytes),
      .Without(Without)
  ) u_ingress (
      .valid_i({egress_valid[1] && !stops_i, rx_valid_i && !stops_i}),
      .ready_o(ingress_ready),
      .data_i({tx_data_o, rx_data_i}),
      .bytes_i({tx_bytes_o, rx_bytes_i}),
      .last_i({tx_last_o, rx_last_i}),
      .takes_loopback_o(takes_loopback),
      .tail_i(tail),
      .has_room_i(has_room),
      .frame_o(arrives),
      .frame_end_o(frame_end),
      .accepts_o(accepts),
      .packet_o(arrived),
      .qp_o(arrived_qp),
      .pause_o(pause),
      .used_o(used),
      .is_half_full_i(is_half_full),
      .counts_o(ingress_counts),
      .length_o(rx_length_o),
      .busy_o(busy[0]),
      .*
  );

  riptide_arrivals u_arrivals (
      .has_room_o(has_room),
      .frames_o(frames),
      .tail_o(tail),
      .frame_i(arrives),
      .frame_end_i(frame_end),
      .accepts_i(accepts),
      .packet_i(arrived),
      .qp_i(arrived_qp),
      .valid_o(has_packet_o),
      .qp_o(packet_qp_o),
      .index_o(packet_index_o),
      .holds_i(holds_packet_i),
      .next_i(next_packet_i),
      .takes_i(takes_packet_i),
      .busy_o(busy[1]),
      .*
  );

  riptide_pause #(
      .LinkSpeed(LinkSpeed)
  ) u_pause (
      .received_i(pause),
      .paused_o(paused),
      .is_half_full_i(is_half_full),
      .is_quarter_full_i(32'(used) >= 1 << RxBits - 2 || 32'(frames) >= RxFrames / 4),
      .sends_o(sends_pause),
      .stops_peer_o(stops_peer),
      .sent_i(sent_pause),
      .busy_o(busy[2]),
      .*
  );

  riptide_egress #(
      .Bytes  (Bytes),
      .Without(Without)
  ) u_egress (
      .has_room_o(can_send_o),
      .sent_valid_o(sent_valid),
      .sent_ready_i(sent_ready),
      .sent_o(sent),
      .loops_raw_i(takes_loopback),
      .paused_i(Without.pause ? '0 : paused),
      .sends_pause_i(sends_pause && !Without.pause),
      .stops_peer_i(stops_peer),
      .sent_pause_o(sent_pause),
      .valid_o(egress_valid),
      .ready_i({ingress_ready[1] || stops_i, tx_ready_i}),
      .data_o(tx_data_o),
      .bytes_o(tx_bytes_o),
      .last_o(tx_last_o),
      .counts_o(egress_counts),
      .length_o(tx_length_o),
      .busy_o(busy[3]),
      .*
  );

  riptide_fifo #(
      .T(sent_t),
      .Depth(16)
  ) u_sent (
      .valid_i(sent_valid),
      .ready_o(sent_ready),
      .data_i(sent),
      .valid_o(has_sent_o),
      .ready_i(takes_sent_i),
      .data_o(sent_o),
      .empty_o(sent_empty),
      .*
  );
endmodule
