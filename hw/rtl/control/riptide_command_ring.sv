// SPDX-License-Identifier: BSD-2-Clause

// Reads commands from their ring, one at a time, and writes their replies.
//
// A command first waits for the doorbells that were rung before it. Its slot is then read in lines
// of 64 bytes, as many as the header's length calls for. Bytes past that length count as zeros.
module riptide_command_ring
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_host_pkg::*;
  import riptide_command_pkg::*;
#(
    parameter int Bytes = 64
) (
    input logic clk_i,
    input logic rst_i,
    input logic holds_i,

    input  logic       [63:12] ring_i,
    input  logic       [ 15:0] posted_i,
    input  doorbells_t         doorbells_rung_i,
    input  doorbells_t         doorbells_taken_i,
    // The ring could not be read.
    output logic               is_fatal_o,

    // The command stays until it is answered.
    output logic                valid_o,
    output logic          [7:0] opcode_o,
    output command_body_t       body_o,
    output logic                is_malformed_o,
    // The body goes on past `body_o`, and not only with zeros.
    output logic                has_surplus_o,
    input  logic                answers_i,
    input  reply_t              reply_i,

    output logic                 read_valid_o,
    input  logic                 read_ready_i,
    output read_t                read_o,
    input  piece_t               piece_i,
    input  logic   [8*Bytes-1:0] piece_data_i,
    output logic                 write_valid_o,
    input  logic                 write_ready_i,
    output write_t               write_o,

    output logic busy_o
);
  localparam int Entries = 16;
  localparam int HeaderBytes = $bits(command_header_t) / 8;
  localparam int KeptBytes = HeaderBytes + $bits(command_body_t) / 8;
  localparam int ReplyOffset = 256 - $bits(reply_t) / 8;
  localparam int Beats = 64 / Bytes;

  typedef enum logic [3:0] {
    Idle,
    AwaitDoorbells,
    Ask,
    Receive,
    Measure,
    Choose,
    Mask,
    Execute,
    Answer,
    Dead
  } state_e;

  state_e state_q;
  command_header_t header;
  reply_t reply_q;
  doorbells_t rung_q, taken_q;
  logic [8*KeptBytes-1:0] slot_q;
  logic [63:8] address_q;
  // For each byte of the current line: it is not zero, and it is within the command.
  logic [63:0] is_set_q, counts_q;
  logic [15:0] begun_q, ahead_q;
  // The offset of the command's last byte.
  logic [7:0] last_q;
  logic [1:0] line_q;
  logic is_waiting_q, phase_q, arrives, unused;

  assign header = slot_q[0+:8*HeaderBytes];
  assign opcode_o = header.opcode;
  assign body_o = slot_q[8*KeptBytes-1:8*HeaderBytes];
  assign arrives = piece_i.valid[ReaderCommand];
  assign read_o = '{address: {address_q, line_q, 6'b0}, length: 13'd64, token: '0};
  assign write_o = '{is_interrupt: 1'b0, address: {address_q, 8'(ReplyOffset)}, length: 6'd32,
      data: reply_q};
  assign valid_o = state_q == Execute;
  assign unused = ^piece_i;

  always_ff @(posedge clk_i) begin
    if (arrives) begin
      for (int beat = 0; beat < Beats; beat++) begin
        if (piece_i.offset[5:0] >> $clog2(Bytes) == 6'(beat)) begin
          for (int i = 0; i < Bytes; i++) is_set_q[beat*Bytes+i] <= piece_data_i[8*i+:8] != 0;
        end
      end
      for (int word = 0; word < KeptBytes / 8; word++) begin
        if (line_q == 2'(word / 8)
            && piece_i.offset[5:0] >> $clog2(Bytes) == 6'(word % 8 * 8 / Bytes)) begin
          slot_q[64*word+:64] <= piece_data_i[64*(word%(Bytes/8))+:64];
        end
      end
    end
    if (state_q == Mask) begin
      for (int i = HeaderBytes; i < KeptBytes; i++) begin
        // A line that is still to come is cleared too, since it may never be read.
        if (line_q == 2'(i / 64) ? !counts_q[i%64] : line_q == 0) slot_q[8*i+:8] <= '0;
      end
    end
  end

  always_ff @(posedge clk_i) begin
    ahead_q <= posted_i - begun_q;
    is_waiting_q <= ahead_q != 0 && (ahead_q < 16'(Entries) || ahead_q == 16'(Entries)) && !holds_i;
    taken_q <= doorbells_taken_i;
    busy_o <= state_q == Idle ? is_waiting_q : state_q != Dead;

    unique case (state_q)
      Idle:
      if (is_waiting_q) begin
        address_q <= {ring_i, begun_q[$clog2(Entries)-1:0]};
        phase_q <= !begun_q[$clog2(Entries)];
        begun_q <= begun_q + 16'd1;
        rung_q <= doorbells_rung_i;
        line_q <= '0;
        has_surplus_o <= 1'b0;
        state_q <= AwaitDoorbells;
      end
      AwaitDoorbells:
      if (signed'(doorbells_t'(taken_q - rung_q)) >= 0) begin
        read_valid_o <= 1'b1;
        state_q <= Ask;
      end
      Ask:
      if (read_ready_i) begin
        read_valid_o <= 1'b0;
        state_q <= Receive;
      end
      Receive: if (arrives && piece_i.last) state_q <= piece_i.failed ? Dead : Measure;
      Measure: begin
        last_q <= header.length[7:0] + 8'(HeaderBytes - 1);
        is_malformed_o <= !command_header_ok(header) || header.phase != 8'(phase_q)
            || header.length[15:8] != 0 || header.length[7:0] > 8'(ReplyOffset - HeaderBytes);
        state_q <= Choose;
      end
      Choose: begin
        counts_q <= line_q == last_q[7:6] ? ~(~64'd1 << last_q[5:0]) : '1;
        state_q  <= Mask;
      end
      Mask: begin
        if (line_q[1] && (is_set_q & counts_q) != 0
            || line_q == 1 && (is_set_q & counts_q) >> KeptBytes % 64 != 0) begin
          has_surplus_o <= 1'b1;
        end
        line_q <= line_q + 2'd1;
        read_valid_o <= line_q != last_q[7:6];
        state_q <= line_q != last_q[7:6] ? Ask : Execute;
      end
      Execute:
      if (answers_i) begin
        reply_q <= reply_i;
        reply_q.phase <= 8'(phase_q);
        write_valid_o <= 1'b1;
        state_q <= Answer;
      end
      Answer:
      if (write_ready_i) begin
        write_valid_o <= 1'b0;
        state_q <= Idle;
      end
      default: is_fatal_o <= 1'b1;
    endcase
    if (rst_i) begin
      state_q <= Idle;
      begun_q <= '0;
      is_fatal_o <= 1'b0;
      read_valid_o <= 1'b0;
      write_valid_o <= 1'b0;
    end
  end

`ifndef SYNTHESIS
  assert property (@(posedge clk_i) disable iff (rst_i) answers_i |-> valid_o);
`endif
endmodule
