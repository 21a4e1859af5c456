// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Replay records. A QP that takes READs and atomics has a block of them: a ring for those that it
// has carried out, and a short one for repairs. Stage 4 reads a record, which is there in stage 6.
module riptide_records
  import riptide_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_turn_pkg::*;
  import riptide_step_pkg::*;
#(
    parameter int Blocks = 1024,
    parameter bit HasFlows = 1'b1
) (
    input logic   clk_i,
    input clear_t clear_i,

    input  lap_t    laps_i[Stages],
    output record_t record_o,

    input logic          writes_i,
    input logic    [4:0] index_i,
    input record_t       record_i
);
  record_t record, repair;
  index_t block, written_block;
  logic [3:0] place;
  logic reads;

  assign reads = is_for(laps_i[4], UnitRespond) || is_for(laps_i[4], UnitReplay);
  assign block = laps_i[4].qp.responder.block;
  assign written_block = laps_i[Stages-1].qp.responder.block;
  assign place = laps_i[4].unit == UnitRespond ? laps_i[4].qp.responder.answering[3:0]
      : laps_i[4].qp.responder.head[3:0] - laps_i[4].turn.scratch.at[3:0];
  assign record_o = HasFlows && laps_i[6].unit == UnitRespond
      && has_repairs(laps_i[6].qp.responder) ? repair : record;

  riptide_table #(
      .T(record_t),
      .Entries(Blocks * MaxReads),
      .IsSwept(1'b0)
  ) u_records (
      .clk_i,
      .clear_i,
      .read_i(reads),
      .read_index_i(32'({block, place})),
      .read_data_o(record),
      .write_i(writes_i && !index_i[4]),
      .write_index_i(32'({written_block, index_i[3:0]})),
      .write_data_i(record_i)
  );

  riptide_table #(
      .T(record_t),
      .Entries(Blocks * Repairs),
      .IsSwept(1'b0)
  ) u_repairs (
      .clk_i,
      .clear_i,
      .read_i(reads),
      .read_index_i(32'({block, laps_i[4].qp.responder.repairing[1:0]})),
      .read_data_o(repair),
      .write_i(writes_i && index_i[4]),
      .write_index_i(32'({written_block, index_i[1:0]})),
      .write_data_i(record_i)
  );
endmodule
