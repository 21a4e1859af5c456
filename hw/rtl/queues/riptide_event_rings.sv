// SPDX-License-Identifier: BSD-2-Clause

// Writes one object's events to their rings, lowest kind first, and interrupts for armed rings.
//
// An event takes three cycles: one picks it, one fetches its ring's counts, and one writes it. The
// last two repeat while the ring is full. An event for a ring that does not exist is dropped.
module riptide_event_rings
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_host_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  logic               valid_i,
    output logic               ready_o,
    input  events_t            events_i,
    input  logic        [23:0] object_i,
    // The ring of a completion event. All others go to ring 0.
    input  event_ring_t        ring_i,

    input event_ring_write_t ring_write_i,
    input control_write_t    control_write_i,

    output logic   write_valid_o,
    input  logic   write_ready_i,
    output write_t write_o,

    // It has nothing to do, or must wait for software to make room.
    output logic is_resting_o
);
  localparam int Entries = 256;
  localparam int RingBits = $bits(event_ring_t);

  typedef struct packed {
    logic valid;
    event_ring_t ring;
    index_t consumed;
  } ring_doorbell_t;

  typedef enum logic [1:0] {
    Idle,
    Pick,
    Fetch,
    Write
  } state_e;

  (* ram_style = "distributed" *) logic [63:12] addresses[EventRings];
  index_t [EventRings-1:0] produced_q, consumed_q;
  logic [EventRings-1:0] exists_q, is_armed_q, interrupts_q;

  state_e state_q;
  events_t events_q;
  event_t slot;
  event_ring_t ring_q, target_q, vector;
  index_t next_q, unconsumed_q, backlog_q;
  ring_doorbell_t rung_q, checked_q;
  logic [23:0] object_q;
  logic [7:0] kind_q;
  logic had_ring_q, is_blocked_q, has_room, writes, interrupts, is_possible, unused;

  assign ready_o = state_q == Idle;
  assign has_room = unconsumed_q < index_t'(Entries);
  assign writes = state_q == Write && had_ring_q && exists_q[target_q] && has_room
      && !write_valid_o;
  assign interrupts = interrupts_q != 0 && state_q != Write && !write_valid_o;
  assign vector = event_ring_t'(lowest(256'(interrupts_q)));
  assign is_possible = checked_q.valid && backlog_q <= index_t'(Entries);
  assign slot = '{phase: 8'(!next_q[$clog2(Entries)]), kind: kind_q, object: 32'(object_q),
          default: '0};
  assign is_resting_o = (ready_o || is_blocked_q) && !write_valid_o && interrupts_q == 0
      && !rung_q.valid && !checked_q.valid;
  assign unused = ^{control_write_i.offset[1:0], control_write_i.data[31:16]};

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Idle:
      if (valid_i) begin
        events_q <= events_i;
        object_q <= object_i;
        ring_q   <= ring_i;
        state_q  <= Pick;
      end
      Pick: begin
        kind_q   <= lowest(256'(events_q));
        target_q <= (events_q & raise(EventKindCompletion)) != 0 ? ring_q : '0;
        events_q <= events_q & (events_q - 1'b1);
        state_q  <= events_q == 0 ? Idle : Fetch;
      end
      Fetch: begin
        had_ring_q <= exists_q[target_q];
        next_q <= produced_q[target_q];
        unconsumed_q <= produced_q[target_q] - consumed_q[target_q];
        state_q <= Write;
      end
      Write: begin
        is_blocked_q <= had_ring_q && !has_room;
        state_q <= writes || !had_ring_q ? Pick : Fetch;
      end
    endcase

    if (write_ready_i) write_valid_o <= 1'b0;
    if (writes || interrupts) begin
      write_valid_o <= 1'b1;
      write_o <= '{
          is_interrupt: state_q != Write,
          address: state_q == Write ? {addresses[target_q], next_q[7:0], 4'b0} : 64'(vector),
          length: 6'd16,
          data: 256'(slot)
      };
    end

    if (rst_i) begin
      state_q <= Idle;
      is_blocked_q <= 1'b0;
      write_valid_o <= 1'b0;
    end
  end

  always_ff @(posedge clk_i) begin
    rung_q <= '{
        valid: control_write_i.valid && control_write_i.offset >> RingBits + 2
            == 16'(RegisterEventDoorbell) >> RingBits + 2,
        ring: control_write_i.offset[2+:RingBits],
        consumed: control_write_i.data[15:0]
    };
    checked_q <= rung_q;
    if (rung_q.valid) backlog_q <= produced_q[rung_q.ring] - rung_q.consumed;

    if (ring_write_i.valid) addresses[ring_write_i.ring] <= ring_write_i.address;
    for (int i = 0; i < EventRings; i++) begin
      // This lags a cycle. The interrupt's write covers that cycle, and other changes clear it.
      interrupts_q[i] <= exists_q[i] && is_armed_q[i] && produced_q[i] != consumed_q[i];
      if (writes && target_q == event_ring_t'(i)) produced_q[i] <= next_q + 1'b1;
      if (interrupts && vector == event_ring_t'(i)) is_armed_q[i] <= 1'b0;
      if (is_possible && checked_q.ring == event_ring_t'(i)) begin
        is_armed_q[i]   <= 1'b1;
        consumed_q[i]   <= checked_q.consumed;
        interrupts_q[i] <= 1'b0;
      end
      if (ring_write_i.valid && ring_write_i.ring == event_ring_t'(i)) begin
        exists_q[i] <= ring_write_i.enables;
        is_armed_q[i] <= 1'b0;
        produced_q[i] <= '0;
        consumed_q[i] <= '0;
        interrupts_q[i] <= 1'b0;
      end
    end
    if (rst_i) exists_q <= '0;
  end
endmodule
