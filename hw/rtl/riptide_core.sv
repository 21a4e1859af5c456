// SPDX-License-Identifier: BSD-2-Clause

// The Riptide NIC, without what a board brings: the bus, the MAC and the clock.
// Documentation/rtl.md describes its ports and its blocks.
module riptide_core
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_stream_pkg::*;
#(
    // The bytes in a beat.
    parameter int Bytes = 64,
    parameter int Qps = 1024,
    parameter int Cqs = 1024,
    parameter int Srqs = 256,
    parameter int Keys = keys_for(Qps),
    parameter int Handles = 1024,
    parameter int Contexts = 240,
    // How many QPs can take READs and atomics at once.
    parameter int RecordBlocks = 1024,
    // The capabilities to leave out, as bits of their register. `Optional` has all that can be.
    parameter capabilities_t Without = '0,
    // What the registers of these names report.
    parameter int LinkSpeed = 100_000,
    parameter int TimeScale = 1
) (
    input logic clk_i,
    input logic rst_i,
    // The nanoseconds that have passed since the last cycle.
    input logic [31:0] tick_i,
    // First byte lowest.
    input logic [47:0] mac_i,
    input logic link_up_i,

    // Accesses to the BAR. Each read has one reply.
    input  logic        bus_valid_i,
    output logic        bus_ready_o,
    input  logic        bus_write_i,
    input  logic [24:0] bus_address_i,
    input  logic [31:0] bus_data_i,
    output logic        reply_valid_o,
    input  logic        reply_ready_i,
    output logic [31:0] reply_data_o,

    // A read is one beat, and a write has its data from byte 0 on. None crosses 4 KiB.
    output logic                    dma_valid_o,
    input  logic                    dma_ready_i,
    output logic                    dma_write_o,
    output logic [            63:0] dma_address_o,
    output logic [            12:0] dma_length_o,
    output logic [$clog2(Tags)-1:0] dma_tag_o,
    output logic [     8*Bytes-1:0] dma_data_o,
    output logic                    dma_last_o,

    // The data of reads, in pieces of any size and order, but that 64 aligned bytes come in whole
    // beats. A read has room before it is asked for, so these never wait.
    input logic                    completion_valid_i,
    input logic [$clog2(Tags)-1:0] completion_tag_i,
    input logic [            11:0] completion_offset_i,
    input logic [ $clog2(Bytes):0] completion_bytes_i,
    input logic [     8*Bytes-1:0] completion_data_i,
    input logic                    completion_last_i,
    // With the last piece: the read has failed, and pieces may be missing.
    input logic                    completion_failed_i,

    // Each must follow the writes that were taken before it.
    output logic                          interrupt_valid_o,
    input  logic                          interrupt_ready_i,
    output logic [$clog2(EventRings)-1:0] interrupt_vector_o,

    // Frames without their FCS. Only the last beat may be short.
    input  logic                   rx_valid_i,
    output logic                   rx_ready_o,
    input  logic [    8*Bytes-1:0] rx_data_i,
    input  logic [$clog2(Bytes):0] rx_bytes_i,
    input  logic                   rx_last_i,
    output logic                   tx_valid_o,
    input  logic                   tx_ready_i,
    output logic [    8*Bytes-1:0] tx_data_o,
    output logic [$clog2(Bytes):0] tx_bytes_o,
    output logic                   tx_last_o,

    // The fabric's frames, as an AXI4-Stream. `tuser` is a frame's length in bytes, and counts with
    // its first beat. Only the last beat may be short. A frame that begins while the port is not
    // open is discarded. The setting is from software, and holds while it is open.
    output logic               stream_open_o,
    output logic [       63:0] stream_setting_o,
    input  logic               stream_tvalid_i,
    output logic               stream_tready_o,
    input  logic [8*Bytes-1:0] stream_tdata_i,
    input  logic [  Bytes-1:0] stream_tkeep_i,
    input  logic               stream_tlast_i,
    input  logic [       24:0] stream_tuser_i,

    // While it is not busy, the clock may stop until an input, or for `alarm_o` nanoseconds.
    output logic        busy_o,
    output logic        has_alarm_o,
    output logic [45:0] alarm_o
);
  localparam int Objects = Qps > Cqs ? (Qps > Srqs ? Qps : Srqs) : (Cqs > Srqs ? Cqs : Srqs);
  localparam int Sweep =
      1 << $clog2((4 * Objects - 1) | (Keys - 1) | (Handles - 1) | (2 * Lines - 1));

  if (!(Bytes inside {8, 16, 32, 64})) begin : gen_bad_width
    $error("a beat must have 8, 16, 32 or 64 bytes");
  end
  if (Objects > 32768 || Keys > MaxKeys || Handles > 131072 || RecordBlocks > 65536) begin
      : gen_too_large
    $error("a table is too large");
  end
  if (Qps < 4 || Cqs < 4 || Keys < 4 || Contexts < 4 || Contexts > 4095) begin : gen_too_small
    $error("the driver needs 4 entries in each table, and a doorbell names up to 4,095 contexts");
  end
  if ((Without & ~Optional) != 0 || Without.ethernet && !Without.steering) begin : gen_bad_without
    $error("only what is in `Optional` can be left out, and steering needs Ethernet queues");
  end
  if (Small && !Without.flows) begin : gen_bad_buffers
    $error("RIPTIDE_SMALL_BUFFERS leaves no room for flows: put them in `Without`");
  end

  // Reset. One that software asks for first lets every access and frame that has begun end, so that
  // no port sees half of one.

  logic stopping_q, rst_q, clear_q, link_q, resets, is_dead, stops, dma_quiet, is_streaming;
  logic has_deadline, is_timing, dozes;
  logic [16:0] clear_index_q;
  logic [63:0] now_q;
  time_t now, alarm;

  assign stops = stopping_q || clear_q || is_dead;
  assign now = now_q[10+:36];
  assign has_alarm_o = has_deadline || is_timing || dozes;
  assign alarm_o = is_timing || dozes ? 46'd128 - 46'(now_q[6:0]) : time_before(now, alarm)
      ? {alarm, 10'd0} - now_q[45:0] : '0;

  always_ff @(posedge clk_i) begin
    {now_q, link_q} <= {now_q + 64'(tick_i), link_up_i};
    rst_q <= rst_i || stopping_q && dma_quiet && !is_streaming;
    if (clear_q)
      {clear_q, clear_index_q} <= {clear_index_q != 17'(Sweep - 1), clear_index_q + 17'd1};
    if (rst_q) {stopping_q, clear_q, clear_index_q} <= {2'b01, 17'd0};
    if (resets) stopping_q <= 1'b1;
    if (rst_i) now_q <= '0;
  end

  port_t port;
  settings_t settings;
  source_t [Sources-1:0] sources;
  doorbell_t doorbell;
  sent_t sent;
  packet_t packet;
  frame_t frame;
  position_t tx_position, rx_position, hold_position, fill_position;
  length_t tx_length, rx_length;
  counts_t engine_counts, port_counts, stream_counts;
  control_write_t control_write;
  binding_t binding;
  credit_t credit;
  headway_t headway;
  stream_t stream;
  stream_work_t stream_work;
  stream_position_t stream_position;
  index_t stream_index;
  logic tells, needs_stream, stream_read, reads_payload;
  dma_t [2:0] dma;
  logic [2:0] dma_ready;
  logic [8*Bytes-1:0] rx_read_data, stream_data, fill_data;
  logic [$clog2(Bytes):0] fill_bytes;
  logic [63:12] command_ring;
  logic [23:0] packet_qp;
  logic [15:0] commands_posted;
  logic [$clog2(EventRings)-1:0] event_ring;
  logic [$clog2(RxFrames)-1:0] packet_index, release_index;
  logic [$clog2(TxFrames)-1:0] tx_number, fill_frame;
  logic has_doorbell, takes_doorbell, event_doorbell, has_sent, takes_sent;
  logic has_packet, holds_packet, next_packet, takes_packet, releases;
  logic can_send, asks_payload, is_fenced, fills_line, fills_frame, filled, rx_read, reads_held,
      holds;
  logic interrupts;
  logic [4:0] busy;

  assign interrupt_valid_o = interrupts && !Without.interrupts;
  assign busy_o = stopping_q || rst_q || clear_q || link_q != link_up_i
      || (is_dead ? !dma_quiet || is_streaming : busy != 0);

  riptide_registers #(
      .Qps(Qps),
      .Cqs(Cqs),
      .Srqs(Srqs),
      .Keys(Keys),
      .Handles(Handles),
      .Contexts(Contexts),
      .RecordBlocks(RecordBlocks),
      .Without(Without),
      .LinkSpeed(LinkSpeed),
      .TimeScale(TimeScale)
  ) u_registers (
      .bus_rst_i(rst_i),
      .rst_i(rst_q),
      .clear_i(clear_q),
      .is_ready_i(!(stopping_q || rst_q || clear_q)),
      .is_fatal_i(is_dead),
      .resets_o(resets),
      .doorbell_valid_o(has_doorbell),
      .doorbell_ready_i(takes_doorbell),
      .doorbell_o(doorbell),
      .event_doorbell_o(event_doorbell),
      .event_ring_o(event_ring),
      .command_ring_o(command_ring),
      .commands_posted_o(commands_posted),
      .port_o(port),
      .settings_o(settings),
      .control_write_o(control_write),
      .counts_i(engine_counts | port_counts | stream_counts
          | (reads_payload ? count(CounterPayloadReads) : '0)
          | (completion_valid_i && completion_last_i && completion_failed_i
          ? count(CounterDmaErrors) : '0)),
      .tx_length_i(tx_length),
      .rx_length_i(rx_length),
      .busy_o(busy[0]),
      .*
  );

  riptide_engine #(
      .Bytes(Bytes),
      .Qps(Qps),
      .Cqs(Cqs),
      .Srqs(Srqs),
      .Objects(Objects),
      .Keys(Keys),
      .Handles(Handles),
      .Contexts(Contexts),
      .RecordBlocks(RecordBlocks),
      .Without(Without),
      .LinkSpeed(LinkSpeed)
  ) u_engine (
      .clk_i,
      .rst_i(rst_q),
      .clear_i(clear_q),
      .clear_index_i(clear_index_q),
      .stops_i(stops),
      .nanoseconds_i(now_q),
      .settings_i(settings),
      .port_mtu_i(port.mtu),
      .link_changed_i(link_q != link_up_i && !clear_q),
      .sources_o(sources),
      .command_ring_i(command_ring),
      .commands_posted_i(commands_posted),
      .has_doorbell_i(has_doorbell),
      .doorbell_i(doorbell),
      .takes_doorbell_o(takes_doorbell),
      .event_doorbell_i(event_doorbell),
      .event_ring_i(event_ring),
      .event_count_i(bus_data_i[15:0]),
      .has_packet_i(has_packet),
      .packet_qp_i(packet_qp),
      .packet_index_i(packet_index),
      .packet_i(packet),
      .holds_packet_o(holds_packet),
      .next_packet_o(next_packet),
      .takes_packet_o(takes_packet),
      .can_send_i(can_send),
      .position_i(tx_position),
      .frame_o(frame),
      .has_sent_i(has_sent),
      .sent_i(sent),
      .takes_sent_o(takes_sent),
      .binding_o(binding),
      .credit_o(credit),
      .headway_o(headway),
      .stream_i(stream),
      .tells_o(tells),
      .stream_index_o(stream_index),
      .stream_work_i(stream_work),
      .dma_o(dma),
      .dma_ready_i(dma_ready),
      .is_fenced_i(is_fenced),
      .fills_i(fills_line),
      .fill_position_i(fill_position),
      .fill_data_i(completion_data_i),
      .fill_last_i(completion_last_i),
      .fill_failed_i(completion_failed_i),
      .counts_o(engine_counts),
      .is_fatal_o(is_dead),
      .has_alarm_o(has_deadline),
      .alarm_o(alarm),
      .dozes_o(dozes),
      .busy_o(busy[1])
  );

  riptide_dma #(
      .Bytes(Bytes)
  ) u_dma (
      .rst_i(rst_i || rst_q),
      .interrupt_valid_o(interrupts),
      .interrupt_ready_i(interrupt_ready_i || Without.interrupts),
      .stops_i(stops),
      .command_i(dma),
      .ready_o(dma_ready),
      .frame_i(tx_number),
      .asks_o(asks_payload),
      .reads_payload_o(reads_payload),
      .is_fenced_o(is_fenced),
      .read_o(rx_read),
      .read_position_o(rx_position),
      .reads_held_o(reads_held),
      .read_data_i(rx_read_data),
      .holds_o(holds),
      .hold_position_o(hold_position),
      .release_o(releases),
      .release_index_o(release_index),
      .fills_frame_o(fills_frame),
      .fills_line_o(fills_line),
      .fill_position_o(fill_position),
      .fill_frame_o(fill_frame),
      .fill_bytes_o(fill_bytes),
      .fill_data_o(fill_data),
      .filled_o(filled),
      .is_quiet_o(dma_quiet),
      .busy_o(busy[2]),
      .*
  );

  riptide_port #(
      .Bytes(Bytes),
      .Without(Without),
      .LinkSpeed(LinkSpeed)
  ) u_port (
      .rst_i(rst_q),
      .stops_i(stops),
      .now_i(now_q[39:0]),
      .port_i(port),
      .sources_i(sources),
      .control_write_i(control_write),
      .has_packet_o(has_packet),
      .packet_qp_o(packet_qp),
      .packet_index_o(packet_index),
      .packet_o(packet),
      .holds_packet_i(holds_packet),
      .next_packet_i(next_packet),
      .takes_packet_i(takes_packet),
      .release_i(releases),
      .release_index_i(release_index),
      .read_i(rx_read),
      .read_position_i(rx_position),
      .reads_held_i(reads_held),
      .read_data_o(rx_read_data),
      .holds_i(holds),
      .hold_position_i(hold_position),
      .can_send_o(can_send),
      .position_o(tx_position),
      .number_o(tx_number),
      .asks_i(asks_payload),
      .frame_i(frame),
      .fills_i(fills_frame),
      .fill_position_i(fill_position[TxBits-1:0]),
      .fill_bytes_i(fill_bytes),
      .fill_data_i(fill_data),
      .filled_i(filled),
      .fill_failed_i(completion_valid_i && completion_failed_i),
      .fill_number_i(fill_frame),
      .has_sent_o(has_sent),
      .sent_o(sent),
      .takes_sent_i(takes_sent),
      .needs_stream_o(needs_stream),
      .stream_read_o(stream_read),
      .stream_position_o(stream_position),
      .stream_data_i(stream_data),
      .counts_o(port_counts),
      .tx_length_o(tx_length),
      .rx_length_o(rx_length),
      .is_streaming_o(is_streaming),
      .is_timing_o(is_timing),
      .busy_o(busy[3]),
      .*
  );

  if (Without.streams) begin : gen_no_stream
    logic unused;
    assign unused = ^{binding, credit, headway, tells, stream_index, needs_stream, stream_read,
        stream_position};
    assign {stream, stream_work, stream_data, stream_counts, busy[4]} = '0;
    assign {stream_open_o, stream_setting_o, stream_tready_o} = 66'd1;
  end else begin : gen_stream
    riptide_stream #(
        .Bytes(Bytes)
    ) u_stream (
        .port_rst_i(rst_i),
        .rst_i(rst_q),
        .binding_i(binding),
        .credit_i(credit),
        .headway_i(headway),
        .stream_o(stream),
        .tells_i(tells),
        .index_i(stream_index),
        .work_o(stream_work),
        .is_needed_i(needs_stream),
        .read_i(stream_read),
        .read_position_i(stream_position),
        .read_data_o(stream_data),
        .counts_o(stream_counts),
        .busy_o(busy[4]),
        .*
    );
  end

  riptide_handshake #(
      .Width(26 + 9 * Bytes)
  ) u_stream_rule (
      .valid_i(stream_tvalid_i),
      .ready_i(stream_tready_o),
      .data_i ({stream_tuser_i, stream_tlast_i, stream_tkeep_i, stream_tdata_i}),
      .*
  );

  riptide_handshake #(
      .Width(79 + $clog2(Tags) + 8 * Bytes)
  ) u_dma_rule (
      .valid_i(dma_valid_o),
      .ready_i(dma_ready_i),
      .data_i ({dma_write_o, dma_address_o, dma_length_o, dma_last_o, dma_tag_o, dma_data_o}),
      .*
  );

  riptide_handshake #(
      .Width(2 + $clog2(Bytes) + 8 * Bytes)
  ) u_tx_rule (
      .valid_i(tx_valid_o),
      .ready_i(tx_ready_i),
      .data_i ({tx_last_o, tx_bytes_o, tx_data_o}),
      .*
  );

  riptide_handshake #(
      .Width(2 + $clog2(Bytes) + 8 * Bytes)
  ) u_rx_rule (
      .valid_i(rx_valid_i),
      .ready_i(rx_ready_o),
      .data_i ({rx_last_i, rx_bytes_i, rx_data_i}),
      .*
  );

  riptide_handshake #(
      .Width($clog2(EventRings))
  ) u_interrupt_rule (
      .valid_i(interrupt_valid_o),
      .ready_i(interrupt_ready_i),
      .data_i (interrupt_vector_o),
      .*
  );

  riptide_handshake #(
      .Width(32)
  ) u_reply_rule (
      .valid_i(reply_valid_o),
      .ready_i(reply_ready_i),
      .data_i (reply_data_o),
      .*
  );
endmodule
