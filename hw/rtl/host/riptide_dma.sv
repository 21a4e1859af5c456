// SPDX-License-Identifier: BSD-2-Clause

// The way to host memory. All accesses and interrupts leave in the order in which they were asked
// for, so a completion follows its payload, and a read sees the writes before it. Reads are
// answered in any order.
module riptide_dma
  import riptide_pkg::*;
  import riptide_call_pkg::*;
#(
    parameter int Bytes = 64
) (
    input logic clk_i,
    input logic rst_i,
    // Begin nothing more.
    input logic stops_i,

    // Lower ports go first.
    input  dma_t [                 2:0] command_i,
    output logic [                 2:0] ready_o,
    // The frame that a `DmaReadFrame` is for.
    input  logic [$clog2(TxFrames)-1:0] frame_i,
    output logic                        asks_o,
    output logic                        reads_payload_o,
    // No such read is waiting or in flight.
    output logic                        is_fenced_o,

    output logic                    read_o,
    output position_t               read_position_o,
    output logic                    reads_held_o,
    input  logic      [8*Bytes-1:0] read_data_i,
    // What was read goes to the hold buffer.
    output logic                    holds_o,
    output position_t               hold_position_o,

    output logic                        release_o,
    output logic [$clog2(RxFrames)-1:0] release_index_o,

    // A beat of a completion or of a `DmaFill`, for the transmit buffer or for a line of the cache.
    output logic                             fills_frame_o,
    output logic                             fills_line_o,
    output position_t                        fill_position_o,
    output logic      [$clog2(TxFrames)-1:0] fill_frame_o,
    output logic      [     $clog2(Bytes):0] fill_bytes_o,
    output logic      [         8*Bytes-1:0] fill_data_o,
    // One of the things that this frame waits for is over.
    output logic                             filled_o,

    output logic                    dma_valid_o,
    input  logic                    dma_ready_i,
    output logic                    dma_write_o,
    output logic [            63:0] dma_address_o,
    output logic [            12:0] dma_length_o,
    output logic [$clog2(Tags)-1:0] dma_tag_o,
    output logic [     8*Bytes-1:0] dma_data_o,
    output logic                    dma_last_o,

    input logic                    completion_valid_i,
    input logic [$clog2(Tags)-1:0] completion_tag_i,
    input logic [            11:0] completion_offset_i,
    input logic [ $clog2(Bytes):0] completion_bytes_i,
    input logic [     8*Bytes-1:0] completion_data_i,
    input logic                    completion_last_i,

    output logic                          interrupt_valid_o,
    input  logic                          interrupt_ready_i,
    output logic [$clog2(EventRings)-1:0] interrupt_vector_o,

    // No access has been begun and not ended.
    output logic is_quiet_o,
    output logic busy_o
);
  localparam int FillBits = Bytes < 32 ? 8 * Bytes : 256;

  typedef struct packed {
    dma_t command;
    logic [$clog2(TxFrames)-1:0] frame;
  } entry_t;

  typedef struct packed {
    logic is_line;
    position_t position;
    logic [$clog2(TxFrames)-1:0] frame;
  } target_t;

  entry_t entry;
  dma_t chosen, command;
  target_t targets[Tags], target;
  logic [Tags-1:0] in_use_q;
  logic [$clog2(Tags)-1:0] tag;
  logic [12:0] offset_q;
  logic [7:0] frame_reads_q;
  logic [255:0] data, data_q;
  logic has_room, is_waiting, is_empty, is_read, is_write, is_hold, is_fill, is_for_frame, is_last,
      advances, issues, from_buffer_q;
  logic unused;

  assign chosen = command_i[0].valid ? command_i[0] : command_i[1].valid ? command_i[1]
      : command_i[2];
  assign ready_o = {3{has_room}} & {!command_i[0].valid && !command_i[1].valid, !command_i[0].valid,
      1'b1};
  assign asks_o = chosen.valid && has_room
      && chosen.operation inside {DmaReadFrame, DmaOrder, DmaFill};
  assign reads_payload_o = asks_o && chosen.operation == DmaReadFrame;

  riptide_fifo #(
      .T(entry_t),
      .Depth(DmaCommands)
  ) u_commands (
      .clk_i,
      .rst_i,
      .valid_i(chosen.valid),
      .ready_o(has_room),
      .data_i ({chosen, frame_i}),
      .valid_o(is_waiting),
      .ready_i(issues && is_last),
      .data_o (entry),
      .empty_o(is_empty)
  );

  assign tag = $clog2(Tags)'(lowest(256'({~in_use_q})));

  assign command = entry.command;
  assign is_read = command.operation inside {DmaReadFrame, DmaReadLine};
  assign is_write = command.operation inside {DmaWriteFrame, DmaWriteHeld, DmaWriteData};
  assign is_hold = command.operation == DmaHold;
  assign reads_held_o = command.operation == DmaWriteHeld;
  assign is_fill = command.operation == DmaFill;
  assign is_for_frame = is_fill || command.operation == DmaOrder;
  assign is_last = !(is_write || is_hold || is_fill) || command.length - offset_q <= 13'(Bytes);
  assign data = command.data >> (Bytes < 32 ? 8 * (offset_q[4:0] & 5'(-Bytes)) : 0);
  assign advances = (!dma_valid_o || dma_ready_i) && (!interrupt_valid_o || interrupt_ready_i);
  assign issues = is_waiting && advances && !(is_read && &in_use_q) && !(stops_i && offset_q == 0)
      && !(is_for_frame && completion_valid_i);

  assign read_o = issues;
  assign read_position_o = command.position + position_t'(offset_q);
  assign release_o = issues && command.operation == DmaRelease;
  assign release_index_o = command.position[$clog2(RxFrames)-1:0];
  assign dma_data_o = from_buffer_q ? read_data_i : (8 * Bytes)'(data_q);

  assign target = targets[completion_tag_i];
  assign fills_frame_o = completion_valid_i ? !target.is_line : issues && is_fill;
  assign fills_line_o = completion_valid_i && target.is_line;
  assign fill_position_o = completion_valid_i ? target.position + position_t'(completion_offset_i)
      : read_position_o;
  assign fill_bytes_o = completion_valid_i ? completion_bytes_i
      : ($clog2(Bytes) + 1)'(is_last ? command.length - offset_q : 13'(Bytes));
  assign fill_frame_o = completion_valid_i ? target.frame : entry.frame;
  assign filled_o = completion_valid_i ? !target.is_line && completion_last_i
      : issues && is_for_frame && is_last;

  always_comb begin
    fill_data_o = completion_data_i;
    if (!completion_valid_i) fill_data_o[FillBits-1:0] = data[FillBits-1:0];
  end

  always_ff @(posedge clk_i) begin
    if (issues && is_read)
      targets[tag] <= '{command.operation == DmaReadLine, command.position, entry.frame};
  end

  always_ff @(posedge clk_i) begin
    holds_o <= issues && is_hold;
    if (advances) begin
      dma_valid_o <= issues && (is_read || is_write);
      interrupt_valid_o <= issues && command.operation == DmaInterrupt;
    end
    if (issues) begin
      {dma_write_o, dma_address_o, dma_length_o} <= {is_write, command.address, command.length};
      {dma_tag_o, dma_last_o} <= {tag, is_last};
      interrupt_vector_o <= command.position[$clog2(EventRings)-1:0];
      from_buffer_q <= command.operation != DmaWriteData && is_write;
      hold_position_o <= position_t'(command.address) + position_t'(offset_q);
      data_q <= data;
      offset_q <= is_last ? '0 : offset_q + 13'(Bytes);
      if (is_read) in_use_q[tag] <= 1'b1;
    end
    if (completion_valid_i && completion_last_i) in_use_q[completion_tag_i] <= 1'b0;
    frame_reads_q <= frame_reads_q + 8'(asks_o) - 8'(filled_o);
    if (rst_i) {dma_valid_o, interrupt_valid_o, offset_q, in_use_q, frame_reads_q} <= '0;
  end

  assign is_fenced_o = frame_reads_q == 0;
  assign is_quiet_o = in_use_q == 0 && offset_q == 0 && !dma_valid_o && !interrupt_valid_o;
  assign busy_o = !is_empty || !is_quiet_o;
  assign unused = ^{command.valid, data_q};

`ifndef SYNTHESIS
  assert property (@(posedge clk_i) disable iff (rst_i)
      completion_valid_i |-> in_use_q[completion_tag_i]);
  assert property (@(posedge clk_i) disable iff (rst_i)
      dma_valid_o |-> dma_length_o != 0 && 13'(dma_address_o[11:0]) + dma_length_o <= 4096);
`endif
endmodule
