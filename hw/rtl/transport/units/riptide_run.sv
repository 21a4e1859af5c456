// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Adds a lap's request to a run, or starts another: the requester's run of WRITEs, or the seeker's
// of READs. The first request of a run may still pass those packets of the one before it that go to
// higher addresses. The result is there in stage 12.
module riptide_run
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_turn_pkg::*;
  import riptide_step_pkg::*;
(
    input  logic clk_i,
    input  lap_t laps_i[Stages],
    output run_t run_o
);
  typedef struct packed {
    run_t old;
    run_t run;
    logic joins;
    logic is_below;
    logic is_above;
    // How far before the latest request this one begins: in bytes, then in packets.
    logic signed [31:0] lag;
  } notes_t;

  notes_t notes[8:12];

  assign run_o = notes[12].run;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic notes_t noted(int stage, lap_t lap, notes_t known);
    send_header_t header = lap.slot.header;
    logic is_read = lap.unit == UnitSeek;
    if (stage == 8) begin
      known.old = is_read ? lap.qp.requester.seeker.run : lap.qp.requester.run;
      known.run.is_valid = is_read ? header.opcode == SendOpcodeRead && header.sges == 1
          : header.opcode inside {SendOpcodeWrite, SendOpcodeWriteImmediate};
      known.run.key = is_read ? lap.slot.sge.key : header.key;
      known.run.address = is_read ? lap.slot.sge.address[31:0] : header.address[31:0];
      known.run.low = known.run.address;
      known.run.high = 33'(known.run.address) + 33'(is_read ? lap.slot.sge.length : header.length);
      known.lag = signed'(known.old.address - known.run.address);
    end else if (stage == 9) begin
      known.run.is_valid &= !known.run.high[32] || known.run.high[31:0] == 0;
      known.run.latest = lap.packets;
      known.run.packets = reach(32'(lap.packets));
      known.joins = known.old.is_valid && known.old.key == known.run.key;
      known.is_below = known.run.high <= 33'(known.old.low);
      known.is_above = known.old.high <= 33'(known.run.address);
      known.lag = known.lag >>> 8 >>> mtu_shift(lap.qp);
    end else if (stage == 10) begin
      known.lag += signed'(32'(known.old.latest)) - 1;
    end else if (known.run.is_valid && known.joins && (known.is_below || known.is_above)) begin
      if (known.is_below) known.run.high = known.old.high;
      else known.run.low = known.old.low;
      known.run.packets = reach(32'(known.old.packets) + 32'(known.run.packets));
      known.run.passable = known.old.packets;
      known.run.limit = reach_t'(Window);
    end else if (known.run.is_valid && known.joins) begin
      known.run.passable = reach(32'(known.old.latest));
      known.run.limit = known.lag < 0 ? '0 : reach(known.lag);
    end
    return known;
  endfunction

  function automatic logic extends_(lap_t lap);
    return is_for(lap, UnitTransmit) || is_for(lap, UnitSeek);
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  assign notes[8] = '0;

  for (genvar i = 8; i < 12; i++) begin : gen_stage
    always_ff @(posedge clk_i)
      if (extends_(laps_i[i])) notes[i+1] <= noted(i, laps_i[i], notes[i]);
  end
endmodule
