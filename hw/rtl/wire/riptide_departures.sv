// SPDX-License-Identifier: BSD-2-Clause

// Chooses the next frame to send, in three cycles for each.
//
// Frames leave in the order of their departures. One whose priority is paused is parked in that
// priority's list instead, and so are those that follow it while the list has any. A list whose
// pause is over goes first. Only one frame is handled at a time, so the lists have no hazards.
module riptide_departures
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_wire_pkg::*;
#(
    parameter bit HasPause = 1'b1
) (
    input logic clk_i,
    input logic rst_i,

    input logic     write_i,
    input tx_slot_t write_slot_i,
    input shape_t   write_shape_i,

    input departure_t       departure_i,
    input logic       [7:0] paused_i,

    // The offer is withdrawn if its priority is paused before it is taken.
    output logic     valid_o,
    input  logic     ready_i,
    output tx_slot_t slot_o,
    output shape_t   shape_o,
    output logic     is_void_o,

    output logic busy_o
);
  typedef enum logic [1:0] {
    Choose,
    Fetch,
    Present
  } state_e;

  (* ram_style = "distributed" *) logic [$bits(shape_t)-1:0] shapes[TxSlots];
  (* ram_style = "distributed" *) tx_slot_t links[TxSlots];
  tx_slot_t [7:0] heads_q, tails_q;
  logic [7:0] has_parked_q, resumable;
  logic [2:0] priority_q, resumed;
  tx_slot_t link_q, tail_q;
  state_e state_q;
  departure_t oldest;
  logic was_parked_q, is_behind_q, is_waiting, is_empty, is_held, parks, unused_ready, unused;

  riptide_fifo #(
      .T(departure_t),
      .Depth(TxSlots),
      .Margin(1)
  ) u_queue (
      .clk_i,
      .rst_i,
      .valid_i(departure_i.valid),
      .ready_o(unused_ready),
      .data_i (departure_i),
      .valid_o(is_waiting),
      .ready_i(state_q == Choose && resumable == 0),
      .data_o (oldest),
      .empty_o(is_empty)
  );

  always_comb begin
    resumed = '0;
    for (int i = 0; i < 8; i++) if (resumable[i]) resumed = 3'(i);
  end

  assign resumable = HasPause ? has_parked_q & ~paused_i : '0;
  // A frame that does not reach the wire is never held.
  assign is_held = HasPause && !is_void_o && !shape_o.loops
      && (paused_i[priority_q] || is_behind_q);
  assign valid_o = state_q == Present && !is_held;
  assign parks = state_q == Present && is_held && !was_parked_q;
  assign unused = ^oldest;

  always_ff @(posedge clk_i) begin
    if (write_i) shapes[write_slot_i] <= write_shape_i;
    if (parks && is_behind_q) links[tail_q] <= slot_o;
  end

  always_ff @(posedge clk_i) begin
    case (state_q)
      Choose: begin
        was_parked_q <= resumable != 0;
        slot_o <= resumable != 0 ? heads_q[resumed] : oldest.slot;
        priority_q <= resumable != 0 ? resumed : oldest.priority_;
        is_void_o <= resumable == 0 && oldest.is_void;
        if (resumable != 0 || is_waiting) state_q <= Fetch;
      end
      Fetch: begin
        shape_o <= shapes[slot_o];
        link_q <= links[slot_o];
        tail_q <= tails_q[priority_q];
        is_behind_q <= has_parked_q[priority_q] && !was_parked_q;
        state_q <= Present;
      end
      default: if (is_held || ready_i) state_q <= Choose;
    endcase

    for (int i = 0; i < 8; i++) begin
      if (priority_q == 3'(i) && parks) begin
        if (!is_behind_q) heads_q[i] <= slot_o;
        tails_q[i] <= slot_o;
        has_parked_q[i] <= 1'b1;
      end
      // A parked frame stays in its list until it is taken.
      if (priority_q == 3'(i) && valid_o && ready_i && was_parked_q) begin
        heads_q[i] <= link_q;
        has_parked_q[i] <= slot_o != tail_q;
      end
    end

    busy_o <= state_q != Choose || !is_empty || resumable != 0;
    if (rst_i) begin
      state_q <= Choose;
      has_parked_q <= '0;
    end
  end

`ifndef SYNTHESIS
  // A frame's headers are built before they are fetched.
  assert property (@(posedge clk_i) disable iff (rst_i)
      write_i && state_q != Choose && !is_void_o |-> write_slot_i != slot_o);
`endif
endmodule
