// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// The marks of all lanes, and the headers of the packets that wait for their turn. Stage 0 reads a
// held packet, which is there in stage 2, and stage 5 reads marks, which are there in stage 7.
module riptide_holds
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_turn_pkg::*;
  import riptide_step_pkg::*;
(
    input logic   clk_i,
    input logic   rst_i,
    input clear_t clear_i,

    input  lap_t       laps_i[Stages],
    output packet_t    packet_o,
    output marks_t     marks_o,
    output held_mark_t held_mark_o,

    // Whether a hold for a tail is free, and whether one for a whole packet is.
    output logic    [1:0] has_room_o,
    // The one that `effect_i` takes.
    output hold_t         hold_o,
    input  logic          commits_i,
    /* verilator lint_off UNUSEDSIGNAL */
    input  effect_t       effect_i
    /* verilator lint_on UNUSEDSIGNAL */
);
  localparam int Last = Stages - 1;

  if (LargeHolds * 4096 + Holds * Tail > 1 << RxBits) begin : gen_too_large
    $error("the hold buffer is no larger than the receive buffer");
  end

  typedef struct packed {
    decoded_t opcode;
    logic solicited;
    psn_t psn;
    logic [31:0] offset;
    extension_t extension;
    length_t length;
    length_t placed;
  } held_t;

  held_t held, taken;
  hold_t freed_q;
  hold_t [1:0] free;
  logic [31:0] read_index, write_index;
  logic reads, takes, frees_q;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic [31:0] index_of(lap_t lap);
    return 32'({lap.qp.lease, lap.turn.scratch.lane, lap.marked[$clog2(Window)-1:0]});
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  assign reads = is_for(laps_i[5], UnitEarly) || is_for(laps_i[5], UnitGaps);
  assign read_index = index_of(laps_i[5]);
  assign write_index = index_of(laps_i[Last]);
  assign takes = commits_i && effect_i.takes_hold;
  assign hold_o = effect_i.is_large_hold ? free[1] : free[0] + hold_t'(LargeHolds);

  assign taken = '{
      opcode: laps_i[Last].packet.opcode,
      solicited: laps_i[Last].packet.solicited,
      psn: laps_i[Last].packet.psn,
      offset: laps_i[Last].packet.flow.offset,
      extension: laps_i[Last].packet.extension,
      length: laps_i[Last].packet.length,
      placed: laps_i[Last].turn.scratch.placed
  };

  always_comb begin
    packet_o = '{opcode: held.opcode, solicited: held.solicited, psn: held.psn,
        extension: held.extension, length: held.length, placed: held.placed, is_held: 1'b1,
        ack_request: 1'b1, payload: position_of(laps_i[2].turn.scratch.hold), default: '0};
    packet_o.flow.offset = held.offset;
  end

  riptide_table #(
      .T(marks_t),
      .Entries(2 * FlowSlots * Window / 32)
  ) u_marks (
      .clk_i,
      .clear_i,
      .read_i(reads),
      .read_index_i(read_index >> 5),
      .read_data_o(marks_o),
      .write_i(commits_i && effect_i.writes_marks),
      .write_index_i(write_index >> 5),
      .write_data_i(effect_i.marks)
  );

  riptide_table #(
      .T(held_mark_t),
      .Entries(2 * FlowSlots * Window),
      .IsSwept(1'b0)
  ) u_held_marks (
      .clk_i,
      .clear_i,
      .read_i(reads),
      .read_index_i(read_index),
      .read_data_o(held_mark_o),
      .write_i(takes),
      .write_index_i(write_index),
      .write_data_i(held_mark_t'{hold: hold_o, has_response: taken.opcode.operation > OpWrite})
  );

  riptide_table #(
      .T(held_t),
      .Entries(Holds),
      .IsSwept(1'b0)
  ) u_packets (
      .clk_i,
      .clear_i,
      .read_i(laps_i[0].valid && laps_i[0].turn.recalls),
      .read_index_i(32'(laps_i[0].turn.scratch.hold)),
      .read_data_o(held),
      .write_i(takes),
      .write_index_i(32'(hold_o)),
      .write_data_i(taken)
  );

  for (genvar i = 0; i < 2; i++) begin : gen_pool
    riptide_pool #(
        .Count(i == 1 ? LargeHolds : Holds - LargeHolds),
        .Bits ($bits(hold_t))
    ) u_pool (
        .clk_i,
        .rst_i,
        .valid_o (has_room_o[i]),
        .ready_i (takes && effect_i.is_large_hold == 1'(i)),
        .number_o(free[i]),
        .frees_i (frees_q && (freed_q < hold_t'(LargeHolds)) == 1'(i)),
        .freed_i (i == 1 ? freed_q : freed_q - hold_t'(LargeHolds))
    );
  end

  always_ff @(posedge clk_i) begin
    frees_q <= commits_i
        && (effect_i.frees_hold || laps_i[Last].turn.recalls && effect_i.next == StepDone);
    freed_q <= effect_i.scratch.hold;
  end
endmodule
