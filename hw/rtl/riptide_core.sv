// SPDX-License-Identifier: BSD-2-Clause

// The Riptide NIC, without what a board brings: the bus, the MAC and the clock.
// Documentation/rtl.md describes its ports and its blocks.
module riptide_core
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_qp_pkg::*;
#(
    // The bytes in a beat.
    parameter int Bytes = 64,
    parameter int Qps = 1024,
    parameter int Cqs = 1024,
    parameter int Srqs = 256,
    parameter int Keys = 4096,
    parameter int Handles = 1024,
    parameter int Contexts = 240,
    // How many QPs can take READs and atomics at once.
    parameter int RecordBlocks = 1024,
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

    // The data of reads, in any order but that of one tag. A read has room before it is asked for,
    // so these never wait. A beat's offset is a multiple of `Bytes`.
    input logic                    completion_valid_i,
    input logic [$clog2(Tags)-1:0] completion_tag_i,
    input logic [            11:0] completion_offset_i,
    input logic [ $clog2(Bytes):0] completion_bytes_i,
    input logic [     8*Bytes-1:0] completion_data_i,
    input logic                    completion_last_i,
    // With the last beat: the read has failed.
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

    // While it is not busy, the clock may stop until an input, or for `alarm_o` times 1,024 ns.
    output logic        busy_o,
    output logic        has_alarm_o,
    output logic [35:0] alarm_o
);
  localparam int Objects = Qps > Cqs ? (Qps > Srqs ? Qps : Srqs) : (Cqs > Srqs ? Cqs : Srqs);
  localparam int Sweep = 1 << $clog2((4 * Objects - 1) | (Keys - 1) | (Handles - 1) | (Lines - 1));

  if (!(Bytes inside {8, 16, 32, 64})) begin : gen_bad_width
    $error("a beat must have 8, 16, 32 or 64 bytes");
  end
  if (Objects > 32768 || Keys > 131072 || Handles > 131072 || RecordBlocks > 65536) begin : gen_too_large
    $error("a table is too large");
  end
  if (Qps < 4 || Cqs < 4 || Keys < 4 || Contexts < 4 || Contexts > 4095) begin : gen_too_small
    $error("the driver needs 4 entries in each table, and a doorbell names up to 4,095 contexts");
  end

  // Reset. One that software asks for first lets every access and frame that has begun end, so that
  // no port sees half of one.

  logic stopping_q, rst_q, clear_q, link_q, resets, is_dead, stops, dma_quiet, is_streaming;
  logic [16:0] clear_index_q;
  logic [63:0] now_q;
  time_t now, alarm;

  assign stops = stopping_q || clear_q || is_dead;
  assign now = now_q[10+:36];
  assign alarm_o = time_before(now, alarm) ? alarm - now : '0;

  always_ff @(posedge clk_i) begin
    {now_q, link_q} <= {now_q + 64'(tick_i), link_up_i};
    rst_q <= rst_i || stopping_q && dma_quiet && !is_streaming;
    if (clear_q) {clear_q, clear_index_q} <= {clear_index_q != 17'(Sweep - 1), clear_index_q + 17'd1};
    if (rst_q) {stopping_q, clear_q, clear_index_q} <= {2'b01, 17'd0};
    if (resets) stopping_q <= 1'b1;
    if (rst_i) now_q <= '0;
  end

  // The control path

  port_t port;
  source_t [Sources-1:0] sources;
  doorbell_t doorbell;
  sent_t sent, egress_sent;
  packet_t packet;
  frame_t frame;
  cause_e cause;
  unit_e unit;
  qp_t qp, qp_next;
  progress_t progress;
  generation_t generation;
  position_t tx_position;
  length_t tx_length, rx_length;
  counts_t sequencer_counts, services_counts, ingress_counts, egress_counts;
  logic [CauseReady-1:0] wants;
  logic [CauseReady-1:0][23:0] numbers;
  logic [63:12] command_ring, ring_address;
  logic [23:0] turn_index;
  logic [15:0] commands_posted;
  logic [EventRings-1:0] event_rings;
  logic [$clog2(EventRings)-1:0] event_doorbell_ring, ring_index;
  logic [$clog2(RxFrames)-1:0] packet_index;
  logic holds, ends, takes, stores, releases, abort, misses, asks, commits, is_command_loaded, can_send, is_fenced;
  logic event_doorbell, configures_ring, enables_ring, event_ready, sent_empty;
  logic [8:0] busy;

  line_request_t line_request;
  line_result_t line_result;
  slot_request_t slot_request;
  slot_result_t slot_result;
  key_request_t key_request;
  key_result_t key_result;
  walk_request_t walk_request;
  walk_result_t walk_result;
  cq_request_t cq_request;
  result_t cq_result;
  srq_request_t srq_request;
  srq_result_t srq_result;
  event_request_t sequencer_event, services_event;
  dma_t units_dma, release_dma, turn_dma, events_dma;
  dma_t [1:0] services_dma;
  logic [2:0] dma_ready;
  logic fills_line, fills_frame;
  position_t fill_position;

  assign numbers[CauseDoorbell] = 24'(doorbell.index);
  assign numbers[CauseSent] = sent.qp;
  assign release_dma = releases ? '{valid: 1'b1, operation: DmaRelease, position: position_t'(packet_index), default: '0} : '0;
  assign turn_dma = units_dma | services_dma[0] | release_dma;
  assign busy_o = stopping_q || rst_q || clear_q || link_q != link_up_i || (is_dead ? !dma_quiet || is_streaming : busy != 0 || !sent_empty );

  riptide_registers #(
      .Qps(Qps),
      .Cqs(Cqs),
      .Srqs(Srqs),
      .Keys(Keys),
      .Handles(Handles),
      .Contexts(Contexts),
      .RecordBlocks(RecordBlocks),
      .LinkSpeed(LinkSpeed),
      .TimeScale(TimeScale)
  ) u_registers (
      .bus_rst_i(rst_i),
      .rst_i(rst_q),
      .is_ready_i(!(stopping_q || rst_q || clear_q)),
      .is_fatal_i(is_dead),
      .resets_o(resets),
      .doorbell_valid_o(wants[CauseDoorbell]),
      .doorbell_ready_i(takes && cause == CauseDoorbell),
      .doorbell_o(doorbell),
      .event_doorbell_o(event_doorbell),
      .event_ring_o(event_doorbell_ring),
      .command_ring_o(command_ring),
      .commands_posted_o(commands_posted),
      .port_o(port),
      .counts_i(sequencer_counts | services_counts | ingress_counts | egress_counts
          | (completion_valid_i && completion_last_i && completion_failed_i ? count(CounterDmaErrors) : '0)),
      .tx_length_i(tx_length),
      .rx_length_i(rx_length),
      .busy_o(busy[0]),
      .*
  );

  riptide_sequencer #(
      .Qps(Qps)
  ) u_sequencer (
      .clk_i,
      .rst_i(rst_q),
      .clear_i(clear_q),
      .clear_index_i(clear_index_q),
      .stops_i(stops),
      .now_i(now),
      .wants_i(wants),
      .numbers_i(numbers),
      .cause_o(cause),
      .holds_o(holds),
      .ends_o(ends),
      .takes_o(takes),
      .packet_i(packet),
      .is_command_loaded_i(is_command_loaded),
      .can_send_i(can_send),
      .unit_o(unit),
      .qp_o(qp),
      .qp_i(qp_next),
      .progress_i(progress),
      .lost_completion_i(cq_result.done && cq_result.refused && cq_request.operation == CqComplete && unit != UnitCommand),
      .commits_i(commits || turn_dma.valid || services_event.valid),
      .misses_i(misses),
      .asks_i(asks),
      .abort_o(abort),
      .event_o(sequencer_event),
      .event_ready_i(event_ready),
      .releases_o(releases),
      .release_ready_i(dma_ready[0]),
      .counts_o(sequencer_counts),
      .stores_o(stores),
      .index_o(turn_index),
      .busy_o(busy[1])
  );

  riptide_timers #(
      .Qps(Qps)
  ) u_timers (
      .clk_i,
      .rst_i(rst_q),
      .clear_i(clear_q),
      .clear_index_i(clear_index_q),
      .now_i(now),
      .write_i(stores),
      .index_i(turn_index),
      .is_armed_i(has_timer(qp)),
      .deadline_i(qp.requester.deadline),
      .valid_o(wants[CauseTimer]),
      .ready_i(takes && cause == CauseTimer),
      .index_o(numbers[CauseTimer]),
      .has_alarm_o,
      .alarm_o(alarm),
      .busy_o(busy[2])
  );

  riptide_units #(
      .Qps(Qps),
      .Handles(Handles),
      .Contexts(Contexts),
      .RecordBlocks(RecordBlocks)
  ) u_units (
      .clk_i,
      .rst_i(rst_q),
      .clear_i(clear_q),
      .clear_index_i(clear_index_q),
      .now_i(now),
      .unit_i(unit),
      .cause_i(cause),
      .qp_i(qp),
      .qp_o(qp_next),
      .progress_o(progress),
      .doorbell_i(doorbell),
      .sent_i(sent),
      .packet_i(packet),
      .command_ring_i(command_ring),
      .commands_posted_i(commands_posted),
      .has_command_o(wants[CauseCommand]),
      .is_command_loaded_o(is_command_loaded),
      .command_number_o(numbers[CauseCommand]),
      .is_fatal_o(is_dead),
      .generation_i(generation),
      .is_fenced_i(is_fenced),
      .port_mtu_i(port.mtu),
      .position_i(tx_position),
      .frame_o(frame),
      .line_o(line_request),
      .line_i(line_result),
      .slot_o(slot_request),
      .slot_i(slot_result),
      .key_o(key_request),
      .key_i(key_result),
      .walk_o(walk_request),
      .walk_i(walk_result),
      .cq_o(cq_request),
      .cq_i(cq_result),
      .srq_o(srq_request),
      .srq_i(srq_result),
      .dma_o(units_dma),
      .dma_ready_i(dma_ready[0]),
      .sources_o(sources),
      .event_rings_i(event_rings),
      .configures_ring_o(configures_ring),
      .enables_ring_o(enables_ring),
      .ring_index_o(ring_index),
      .ring_address_o(ring_address)
  );

  riptide_services #(
      .Bytes(Bytes),
      .Cqs  (Cqs),
      .Srqs (Srqs),
      .Keys (Keys)
  ) u_services (
      .clk_i,
      .rst_i(rst_q),
      .clear_i(clear_q),
      .clear_index_i(clear_index_q),
      .now_i(now_q),
      .abort_i(abort),
      .misses_o(misses),
      .asks_o(asks),
      .commits_o(commits),
      .generation_o(generation),
      .takes_generation_i(ends && cause == CauseCommand),
      .line_i(line_request),
      .line_o(line_result),
      .slot_i(slot_request),
      .slot_o(slot_result),
      .key_i(key_request),
      .key_o(key_result),
      .walk_i(walk_request),
      .walk_o(walk_result),
      .cq_i(cq_request),
      .cq_o(cq_result),
      .srq_i(srq_request),
      .srq_o(srq_result),
      .dma_o(services_dma),
      .dma_ready_i(dma_ready[1:0]),
      .event_o(services_event),
      .event_ready_i(event_ready),
      .fills_i(fills_line),
      .fill_position_i(fill_position),
      .fill_data_i(completion_data_i),
      .fill_last_i(completion_last_i),
      .fill_failed_i(completion_failed_i),
      .counts_o(services_counts),
      .busy_o(busy[3])
  );

  riptide_events #(
      .Objects(Objects),
      .Qps(Qps)
  ) u_events (
      .clk_i,
      .rst_i(rst_q),
      .clear_i(clear_q),
      .clear_index_i(clear_index_q),
      .request_i(sequencer_event | services_event),
      .ready_o(event_ready),
      .link_changed_i(link_q != link_up_i && !clear_q),
      .configures_i(configures_ring),
      .enables_i(enables_ring),
      .ring_i(ring_index),
      .address_i(ring_address),
      .exists_o(event_rings),
      .doorbell_i(event_doorbell),
      .doorbell_ring_i(event_doorbell_ring),
      .doorbell_count_i(bus_data_i[15:0]),
      .dma_o(events_dma),
      .dma_ready_i(dma_ready[2]),
      .busy_o(busy[8])
  );

  // The data path

  packet_t arrived;
  position_t rx_tail, rx_end, rx_read_position;
  logic [8*Bytes-1:0] rx_read_data;
  logic [23:0] arrived_qp;
  logic [$clog2(RxFrames)-1:0] release_index;
  logic [$clog2(TxFrames)-1:0] tx_number, fill_frame;
  logic [1:0] ingress_ready, egress_valid;
  logic rx_room, arrives, accepts, rx_read, is_released, asks_payload, sent_valid, sent_ready;

  assign {rx_ready_o, tx_valid_o} = {ingress_ready[0] || stops, egress_valid[0]};

  riptide_dma #(
      .Bytes(Bytes)
  ) u_dma (
      .rst_i(rst_q),
      .stops_i(stops),
      .command_i({events_dma, services_dma[1], turn_dma}),
      .ready_o(dma_ready),
      .frame_i(tx_number),
      .asks_o(asks_payload),
      .is_fenced_o(is_fenced),
      .read_o(rx_read),
      .read_position_o(rx_read_position),
      .read_data_i(rx_read_data),
      .release_o(is_released),
      .release_index_o(release_index),
      .fills_frame_o(fills_frame),
      .fills_line_o(fills_line),
      .fill_position_o(fill_position),
      .fill_frame_o(fill_frame),
      .is_quiet_o(dma_quiet),
      .busy_o(busy[4]),
      .*
  );

  riptide_ingress #(
      .Bytes(Bytes)
  ) u_ingress (
      .clk_i,
      .rst_i(rst_q),
      .valid_i({egress_valid[1] && !stops, rx_valid_i && !stops}),
      .ready_o(ingress_ready),
      .data_i({tx_data_o, rx_data_i}),
      .bytes_i({tx_bytes_o, rx_bytes_i}),
      .last_i({tx_last_o, rx_last_i}),
      .port_i(port),
      .sources_i(sources),
      .tail_i(rx_tail),
      .has_room_i(rx_room),
      .frame_o(arrives),
      .frame_end_o(rx_end),
      .accepts_o(accepts),
      .packet_o(arrived),
      .qp_o(arrived_qp),
      .read_i(rx_read),
      .read_position_i(rx_read_position),
      .read_data_o(rx_read_data),
      .counts_o(ingress_counts),
      .length_o(rx_length),
      .busy_o(busy[5])
  );

  riptide_arrivals u_arrivals (
      .clk_i,
      .rst_i(rst_q),
      .has_room_o(rx_room),
      .tail_o(rx_tail),
      .frame_i(arrives),
      .frame_end_i(rx_end),
      .accepts_i(accepts),
      .packet_i(arrived),
      .qp_i(arrived_qp),
      .valid_o(wants[CausePacket]),
      .qp_o(numbers[CausePacket]),
      .index_o(packet_index),
      .packet_o(packet),
      .holds_i(holds && cause == CausePacket),
      .next_i(ends && cause == CausePacket),
      .takes_i(takes && cause == CausePacket),
      .release_i(is_released),
      .release_index_i(release_index),
      .busy_o(busy[6])
  );

  riptide_egress #(
      .Bytes(Bytes)
  ) u_egress (
      .clk_i,
      .rst_i(rst_q),
      .has_room_o(can_send),
      .position_o(tx_position),
      .number_o(tx_number),
      .asks_i(asks_payload),
      .frame_i(frame),
      .fills_i(fills_frame),
      .fill_position_i(fill_position[TxBits-1:0]),
      .fill_bytes_i(completion_bytes_i),
      .fill_data_i(completion_data_i),
      .filled_i(fills_frame && completion_last_i),
      .fill_failed_i(completion_failed_i),
      .fill_number_i(fill_frame),
      .sent_valid_o(sent_valid),
      .sent_ready_i(sent_ready),
      .sent_o(egress_sent),
      .is_open_i(port.is_open),
      .sources_i(sources),
      .stops_i(stops),
      .valid_o(egress_valid),
      .ready_i({ingress_ready[1] || stops, tx_ready_i}),
      .data_o(tx_data_o),
      .bytes_o(tx_bytes_o),
      .last_o(tx_last_o),
      .counts_o(egress_counts),
      .length_o(tx_length),
      .is_streaming_o(is_streaming),
      .busy_o(busy[7])
  );

  riptide_fifo #(
      .T(sent_t),
      .Depth(16)
  ) u_sent (
      .clk_i,
      .rst_i  (rst_q),
      .valid_i(sent_valid),
      .ready_o(sent_ready),
      .data_i (egress_sent),
      .valid_o(wants[CauseSent]),
      .ready_i(takes && cause == CauseSent),
      .data_o (sent),
      .empty_o(sent_empty)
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
