// SPDX-License-Identifier: BSD-2-Clause

// The fabric stream port. It keeps frames until they are acknowledged, and shows each to the engine
// as a request in a send ring: a WRITE with immediate. So a stream is sent, paced and repaired as
// any QP's requests are. A packet can leave as soon as its own bytes are here.
module riptide_stream
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_stream_pkg::*;
#(
    parameter int Bytes = 64
) (
    input logic clk_i,
    // The fabric's place in its frame is reset by the shell alone.
    input logic port_rst_i,
    input logic rst_i,

    // As `riptide_core` has them.
    output logic                        stream_open_o,
    output logic          [       63:0] stream_setting_o,
    input  logic                        stream_tvalid_i,
    output logic                        stream_tready_o,
    input  logic          [8*Bytes-1:0] stream_tdata_i,
    input  logic          [  Bytes-1:0] stream_tkeep_i,
    input  logic                        stream_tlast_i,
    input  frame_length_t               stream_tuser_i,

    input  binding_t     binding_i,
    input  credit_t      credit_i,
    input  headway_t     headway_i,
    output stream_t      stream_o,
    // The QP is about to be given `stream_o.posted`.
    input  logic         tells_i,
    input  index_t       index_i,
    output stream_work_t work_o,

    // Egress has packets whose payload is here. What it reads comes a cycle later.
    input  logic                           is_needed_i,
    input  logic                           read_i,
    input  stream_position_t               read_position_i,
    output logic             [8*Bytes-1:0] read_data_o,

    output counts_t counts_o,
    output logic    busy_o
);
  localparam int Bits = $clog2(StreamFrames);
  // On UC a packet is over when it begins to leave, so the 4 KiB before the tail may still be read.
  localparam stream_position_t Room = stream_position_t'(-(4096 + Bytes));

  typedef enum logic [1:0] {
    // Or in a frame that is not taken.
    Between,
    Fill,
    // The frame has ended early. Zeros make up what it promised.
    Pad
  } state_e;

  typedef struct packed {
    frame_length_t length;
    logic [31:0] immediate;
  } label_t;

  state_e state_q;
  bind_stream_t bound_q;
  label_t labels[StreamFrames], label, label_q, shown;
  stream_position_t starts[StreamFrames], head_q, tail_q, acknowledged_q;
  frame_length_t left, left_q, filled, filled_q;
  index_t posted_q, oldest_q;
  logic [31:0] used_q, limit_q;
  // The frames so far, times the number of buffers.
  logic [30:0] sequence_q;
  logic [11:0] buffer_mask, mtu_mask_q;
  logic [Bytes-1:0] promised;
  logic [8*Bytes-1:0] data;
  logic is_bound_q, has_news_q, owes_count_q, in_frame_q, unused;
  // How many frames the stream may yet take, if it has a limit; that it has taken the last of them;
  // and that this one has not ended.
  logic [31:0] frames_left_q;
  logic is_spent_q, in_last_frame_q;
  logic is_open_q, is_between, is_first, is_unfit, has_credit, has_slot, has_room, refuses, takes;
  logic answers, begins, stores, ends;

  assign stream_o = '{is_bound_q, bound_q.qp[23:0], posted_q, has_news_q};
  assign stream_setting_o = bound_q.setting;
  assign buffer_mask = 12'(bound_q.buffers - 1);
  assign busy_o = state_q == Pad && has_room || answers
      || is_bound_q && !is_open_q && !is_needed_i;
  assign unused = ^bound_q;

  assign is_between = state_q == Between;
  assign is_first = is_between && !in_frame_q && is_open_q && !is_spent_q;
  // The last frame of a limited stream ends before the port closes.
  assign stream_open_o = is_open_q && (!is_spent_q || in_last_frame_q);
  assign is_unfit = stream_tuser_i == 0 || stream_tuser_i > bound_q.buffer_size[24:0];
  assign has_credit = used_q != limit_q;
  assign refuses = is_unfit || !has_credit && bound_q.flags.drop;
  assign has_slot = posted_q - oldest_q < index_t'(StreamFrames);
  assign has_room = stream_position_t'(head_q - tail_q) <= Room;
  assign answers = owes_count_q && is_between && has_slot && is_open_q;

  always_comb begin
    if (!is_between) stream_tready_o = state_q == Fill && has_room;
    else stream_tready_o = !is_first || refuses || has_credit && has_slot && has_room && !answers;
  end

  assign takes = stream_tvalid_i && stream_tready_o;
  assign begins = takes && is_first && !refuses;
  assign stores = begins || state_q == Fill && takes || state_q == Pad && has_room;
  assign left = is_between ? stream_tuser_i : left_q;
  assign filled = (is_between ? '0 : filled_q) + frame_length_t'(Bytes);
  assign ends = left <= frame_length_t'(Bytes);
  assign promised = ends ? ~('1 << left[$clog2(Bytes):0]) : '1;

  always_comb begin
    label = label_q;
    if (is_between) label = '{stream_tuser_i, {1'b0, sequence_q | 31'(used_q[11:0] & buffer_mask)}};
    if (stream_tkeep_i != promised || stream_tlast_i != ends) label.immediate[31] = 1'b1;
    if (answers) label = '{'0, used_q};
    for (int i = 0; i < Bytes; i++)
      data[8*i+:8] = stream_tkeep_i[i] && state_q != Pad ? stream_tdata_i[8*i+:8] : '0;
    counts_o = '0;
    if (takes && is_first && refuses)
      counts_o = count(is_unfit ? CounterStreamBroken : CounterStreamDropped);
    if (stores && ends)
      counts_o = count(label.immediate[31] ? CounterStreamBroken : CounterStreamFrames);
    if (is_possible(credit_i)) counts_o |= count(CounterStreamCredits);
  end

  function automatic logic is_possible(credit_t credit);
    logic [31:0] free = credit.limit - used_q;
    return credit.valid && free <= bound_q.buffers && free[12:0] >= 13'(limit_q - used_q);
  endfunction

  always_comb begin
    shown = labels[index_i[Bits-1:0]];
    work_o = '{start: starts[index_i[Bits-1:0]], filled: filled_q, default: '0};
    work_o.is_whole = is_between || index_i + 16'd1 != posted_q;
    work_o.header.opcode = SendOpcodeWriteImmediate;
    work_o.header.length = 32'(shown.length);
    work_o.header.key = bound_q.key;
    work_o.header.immediate = riptide_packet_pkg::swap32(shown.immediate);
    work_o.header.address = bound_q.address
        + 64'(37'(shown.immediate[11:0] & buffer_mask) * 37'(bound_q.buffer_size[24:0]));
  end

  riptide_byte_ram #(
      .Bytes(Bytes),
      .Bits(StreamBits),
      .AlignedWrites(1'b1)
  ) u_buffer (
      .clk_i,
      .write_i(stores),
      .write_ring_i(1'b0),
      .write_position_i(head_q),
      .write_bytes_i('0),
      .write_data_i(data),
      .read_ring_i(1'b0),
      .read_i,
      .read_position_i,
      .read_data_o
  );

  always_ff @(posedge clk_i) begin
    if (answers || stores) labels[Bits'(posted_q-index_t'(!is_between))] <= label;
    if (answers || begins) starts[posted_q[Bits-1:0]] <= head_q;
  end

  always_ff @(posedge clk_i) begin
    tail_q <= oldest_q == posted_q ? head_q : starts[oldest_q[Bits-1:0]] + acknowledged_q;
    if (is_bound_q && !is_needed_i) is_open_q <= 1'b1;
    if (takes) in_frame_q <= !stream_tlast_i;
    if (takes && is_first) sequence_q <= sequence_q + bound_q.buffers[30:0];
    if (takes && stream_tlast_i) in_last_frame_q <= 1'b0;
    if (takes && is_first && frames_left_q != 0) frames_left_q <= frames_left_q - 1;
    if (takes && is_first && frames_left_q == 1) begin
      is_spent_q <= 1'b1;
      in_last_frame_q <= !stream_tlast_i;
    end
    if (begins) used_q <= used_q + 1;
    if (begins || answers) posted_q <= posted_q + 1;

    if (tells_i) has_news_q <= 1'b0;
    if (answers) {has_news_q, owes_count_q} <= 2'b10;
    if (stores) begin
      {label_q, left_q, filled_q} <= {label, left - frame_length_t'(Bytes), filled};
      head_q  <= head_q + stream_position_t'(Bytes);
      state_q <= ends ? Between : state_q == Pad || stream_tlast_i ? Pad : Fill;
      if (ends || (filled[11:0] & mtu_mask_q) == 0) has_news_q <= 1'b1;
    end
    if (is_possible(credit_i)) limit_q <= credit_i.limit;
    if (is_possible(credit_i) && credit_i.limit == limit_q) owes_count_q <= 1'b1;

    if (headway_i.valid && headway_i.qp == bound_q.qp[23:0]) begin
      {oldest_q, acknowledged_q} <= {headway_i.oldest, headway_i.acknowledged};
      mtu_mask_q <= ~('1 << headway_i.mtu_shift);
    end
    if (headway_i.valid && headway_i.qp == bound_q.qp[23:0] && !headway_i.sends || rst_i)
      {is_bound_q, is_open_q, has_news_q, state_q} <= {3'b0, Between};
    if (binding_i.valid && !rst_i) begin
      {is_bound_q, bound_q, limit_q} <= {1'b1, binding_i.command, binding_i.command.buffers};
      {used_q, sequence_q, posted_q, oldest_q, head_q, tail_q, owes_count_q} <= '0;
      frames_left_q <= binding_i.command.frames;
      is_spent_q <= 1'b0;
    end
    if (port_rst_i) in_frame_q <= 1'b0;
  end
endmodule
