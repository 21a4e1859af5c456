// SPDX-License-Identifier: BSD-2-Clause

// Event rings and their interrupts.
//
// They cannot overflow. Each object has a bit for each of its events, and is in the queue once
// while any is set. The queue has a place for every object.
module riptide_events
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_call_pkg::*;
#(
    // The size of the largest table of objects.
    parameter int Objects = 1024,
    parameter int Qps = 1024
) (
    input logic clk_i,
    input logic rst_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,

    input  event_request_t request_i,
    output logic           ready_o,
    input  logic           link_changed_i,

    // Starts or stops a ring.
    input  logic                          configures_i,
    input  logic                          enables_i,
    input  logic [$clog2(EventRings)-1:0] ring_i,
    input  logic [                 63:12] address_i,
    output logic [        EventRings-1:0] exists_o,

    input logic                          doorbell_i,
    input logic [$clog2(EventRings)-1:0] doorbell_ring_i,
    input logic [                  15:0] doorbell_count_i,

    output dma_t dma_o,
    input  logic dma_ready_i,

    output logic busy_o
);
  localparam int Entries = 256;
  localparam int Bits = $clog2(Objects);
  localparam int RingBits = $clog2(EventRings);

  typedef struct packed {
    object_e kind;
    logic [Bits-1:0] index;
  } name_t;

  typedef struct packed {
    events_t events;
    logic [23:0] object;
    logic [RingBits-1:0] ring;
  } pending_t;

  typedef struct packed {
    logic armed;
    logic [63:12] address;
    logic [15:0] produced;
    logic [15:0] consumed;
  } event_ring_t;

  typedef enum logic [1:0] {
    Idle,
    Merge,
    Take
  } state_e;

  state_e state_q;
  event_request_t request, request_q;
  name_t name, oldest;
  pending_t stored, merged, sending_q;
  event_ring_t [EventRings-1:0] rings_q;
  event_ring_t ring;
  event_t slot;
  logic [RingBits-1:0] target, interrupting;
  logic [EventRings-1:0] interrupts;
  logic link_q, is_waiting, is_empty, has_room, writes, unused_ready;

  assign ready_o = state_q == Idle;
  assign request = request_i.valid ? request_i
      : '{link_q, ObjectPort, '0, raise(EventKindLink), '0};

  always_comb begin
    automatic event_request_t named = state_q == Merge ? request_q : request;
    automatic logic unused = ^named;
    name = '{named.kind,
        Bits'(named.kind == ObjectQp ? named.object & 24'(Qps - 1) : named.object)};
    if (state_q == Take || !named.valid) name = oldest;
    // Events of an object that has gone make way for those of its successor.
    merged = '{request_q.events | (stored.object == request_q.object ? stored.events : '0),
        request_q.object, request_q.ring};
  end

  riptide_table #(
      .T(pending_t),
      .Entries(4 * Objects)
  ) u_pending (
      .clk_i,
      .clear_i,
      .clear_index_i,
      .read_index_i(32'(name)),
      .read_o(stored),
      .write_i(state_q != Idle),
      .write_index_i(32'(name)),
      .write_data_i(state_q == Merge ? merged : '0)
  );

  riptide_fifo #(
      .T(name_t),
      .Depth(4 * Objects)
  ) u_queue (
      .clk_i,
      .rst_i,
      .valid_i(state_q == Merge && stored.events == 0),
      .ready_o(unused_ready),
      .data_i (name),
      .valid_o(is_waiting),
      .ready_i(state_q == Take),
      .data_o (oldest),
      .empty_o(is_empty)
  );

  always_comb begin
    slot = '{object: 32'(sending_q.object), default: '0};
    for (int i = NumEventKind - 1; i >= 0; i--) if (sending_q.events[i]) slot.kind = 8'(i);
    target = slot.kind == EventKindCompletion ? sending_q.ring : '0;
    ring = rings_q[target];
    slot.phase = 8'(!ring.produced[$clog2(Entries)]);
    has_room = ring.produced - ring.consumed < 16'(Entries);
    writes = sending_q.events != 0 && exists_o[target] && has_room;

    interrupting = '0;
    for (int i = 0; i < EventRings; i++) begin
      interrupts[i] = exists_o[i] && rings_q[i].armed && rings_q[i].produced != rings_q[i].consumed;
      if (interrupts[i]) interrupting = RingBits'(i);
    end
    dma_o = '{valid: interrupts != 0, operation: DmaInterrupt, position: position_t'(interrupting),
        default: '0};
    if (writes)
      dma_o = '{1'b1, DmaWriteData, {ring.address, ring.produced[7:0], 4'b0}, 13'd16, '0,
          256'(slot)};
  end

  assign busy_o = state_q != Idle || link_q || dma_o.valid || sending_q.events == 0 && !is_empty
      || sending_q.events != 0 && !exists_o[target];

  always_ff @(posedge clk_i) begin
    automatic logic is_possible = doorbell_i
        && rings_q[doorbell_ring_i].produced - doorbell_count_i <= 16'(Entries);
    state_q <= Idle;
    if (state_q == Idle && request.valid) begin
      {request_q, state_q} <= {request, Merge};
      if (!request_i.valid) link_q <= 1'b0;
    end else if (state_q == Idle && is_waiting && sending_q.events == 0) begin
      state_q <= Take;
    end
    if (link_changed_i) link_q <= 1'b1;

    if (writes ? dma_ready_i : !exists_o[target])
      sending_q.events <= sending_q.events & (sending_q.events - 1);
    if (state_q == Take) sending_q <= stored;
    for (int i = 0; i < EventRings; i++) begin
      if (dma_ready_i && writes && target == RingBits'(i)) rings_q[i].produced <= ring.produced + 1;
      if (dma_ready_i && dma_o.valid && !writes && interrupting == RingBits'(i))
        rings_q[i].armed <= 1'b0;
      if (is_possible && doorbell_ring_i == RingBits'(i))
        {rings_q[i].armed, rings_q[i].consumed} <= {1'b1, doorbell_count_i};
      if (configures_i && ring_i == RingBits'(i))
        {exists_o[i], rings_q[i]} <= {enables_i, 1'b0, address_i, 32'd0};
    end
    if (rst_i)
      {state_q, link_q, sending_q.events, exists_o} <= {Idle, 1'b0, events_t'(0), EventRings'(0)};
  end

  logic unused;
  assign unused = ring.armed;
endmodule
