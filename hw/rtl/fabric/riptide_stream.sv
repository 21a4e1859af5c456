// SPDX-License-Identifier: BSD-2-Clause

// The fabric stream port. It keeps frames until they are acknowledged, and shows each to the
// transport as a request in a send ring: a WRITE with immediate. So a stream is sent, paced and
// repaired as any QP's requests are. A packet can leave as soon as its own bytes are here.
//
// A frame takes one cycle to be judged, and then one for each beat. Its label and its bytes reach
// their memories a cycle after that, so all that the transport sees of them lags a cycle too.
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
    // The request comes three cycles later.
    input  logic         lookup_i,
    input  index_t       index_i,
    output stream_work_t work_o,

    // The position is that of a row. The data comes three cycles later.
    input  logic                    read_i,
    input  position_t               read_position_i,
    output logic      [8*Bytes-1:0] read_data_o,

    output counts_t counts_o,
    output logic    busy_o
);
  typedef enum logic [2:0] {
    // Or in a frame that is not taken.
    Between,
    Fill,
    // The frame has ended early. Zeros make up what it promised.
    Pad,
    Refuse,
    // An empty WRITE has told the receiver how many buffers are used.
    Answered
  } state_e;

  typedef struct packed {
    frame_length_t length;
    logic [31:0] immediate;
    logic [63:0] address;
    position_t start;
  } label_t;

  // How far the newest request has come.
  typedef struct packed {
    logic is_filling;
    index_t newest;
    frame_length_t filled;
  } filling_t;

  state_e state_q;
  bind_stream_t bound_q;
  headway_t headway_q;
  stream_beat_t beat;
  label_t label_q, found;
  filling_t shown_q, sampled_q;
  frame_length_t left_q, filled_q, found_filled_q;
  position_t head, acknowledged_q;
  index_t posted_q, newest_q, shown_posted_q, oldest_q, index_q;
  logic [8*Bytes-1:0] data;
  logic [63:0] address;
  logic [31:0] used;
  // The frames so far, times the number of buffers.
  logic [30:0] sequence_q;
  logic [11:0] buffer, mtu_mask_q;
  logic [1:0] lookups_q;
  // A binding takes a few cycles to reach all registers. The port runs after that.
  logic [2:0] warmth_q;
  logic is_bound_q, runs, has_news_q, owes_count_q, has_slot_q, is_whole_q;
  logic has_beat, has_credit, has_room, is_credited, is_repeated, intake_busy, credits_busy;
  logic is_first, refuses, answers, begins, takes, stores, ends_q, has_stored_q, has_ended_q;
  logic has_posted_q, unused;

  assign runs = warmth_q[2];
  assign stream_o = '{is_bound: is_bound_q, qp: bound_q.qp[23:0], posted: shown_posted_q,
          has_news: has_news_q};
  assign stream_setting_o = bound_q.setting;
  assign unused = ^headway_q.qp;

  assign is_first = has_beat && beat.is_first && runs;
  assign refuses = beat.is_unfit || !has_credit && bound_q.flags.drop;
  assign answers = state_q == Between && owes_count_q && has_slot_q && runs;
  assign begins = state_q == Between && is_first && !beat.is_unfit && has_credit && has_slot_q
      && has_room && !owes_count_q;
  assign stores = has_room && (state_q == Pad || state_q == Fill && has_beat);
  assign takes = state_q == Between && !is_first || state_q == Refuse
      || state_q == Fill && has_room;

  riptide_stream_intake #(
      .Bytes(Bytes)
  ) u_intake (
      .clk_i,
      .port_rst_i,
      .rst_i,
      .stream_open_o,
      .stream_tvalid_i,
      .stream_tready_o,
      .stream_tdata_i,
      .stream_tkeep_i,
      .stream_tlast_i,
      .stream_tuser_i,
      .is_bound_i(runs),
      .frames_i(bound_q.frames),
      .buffer_size_i(bound_q.buffer_size[24:0]),
      .valid_o(has_beat),
      .ready_i(takes),
      .beat_o(beat),
      .data_o(data),
      .busy_o(intake_busy)
  );

  riptide_stream_credits u_credits (
      .clk_i,
      .is_bound_i(runs),
      .bound_i(bound_q),
      .credit_i,
      .uses_i(begins),
      .used_o(used),
      .buffer_o(buffer),
      .address_o(address),
      .has_credit_o(has_credit),
      .is_credited_o(is_credited),
      .is_repeated_o(is_repeated),
      .busy_o(credits_busy)
  );

  riptide_stream_ring #(
      .Bytes(Bytes)
  ) u_ring (
      .clk_i,
      .is_bound_i(runs),
      .posts_i(begins || answers),
      .posted_i(posted_q),
      .stores_i(stores),
      .pads_i(state_q == Pad),
      .data_i(data),
      .head_o(head),
      .has_room_o(has_room),
      .oldest_i(oldest_q),
      .acknowledged_i(acknowledged_q),
      .read_i,
      .read_position_i,
      .read_data_o
  );

  // A label is written when its frame begins, and again at the end, when it may be broken.
  riptide_table #(
      .T(label_t),
      .Entries(StreamFrames),
      .IsSwept(1'b0)
  ) u_labels (
      .clk_i,
      .clear_i('0),
      .read_i(lookup_i),
      .read_index_i(32'(index_i)),
      .read_data_o(found),
      .write_i(has_posted_q || has_ended_q),
      .write_index_i(32'(newest_q)),
      .write_data_i(label_q)
  );

  always_ff @(posedge clk_i) begin
    if (state_q == Between) begin
      if (begins) state_q <= Fill;
      else if (answers) state_q <= Answered;
      else if (is_first && refuses) state_q <= Refuse;
    end else if (state_q inside {Refuse, Answered}) begin
      state_q <= Between;
    end
    if (begins || answers) begin
      label_q <= '{
          length: owes_count_q ? '0 : beat.length,
          immediate: owes_count_q ? used : {1'b0, sequence_q | 31'(buffer)},
          address: address,
          start: head
      };
      left_q <= beat.length;
      ends_q <= beat.length <= frame_length_t'(Bytes);
      filled_q <= '0;
      newest_q <= posted_q;
      posted_q <= posted_q + 1'b1;
    end
    if (stores) begin
      if (!(ends_q ? beat.suits_end && beat.is_last : beat.is_full && !beat.is_last))
        label_q.immediate[31] <= 1'b1;
      left_q <= left_q - frame_length_t'(Bytes);
      ends_q <= left_q <= frame_length_t'(2 * Bytes);
      filled_q <= filled_q + frame_length_t'(Bytes);
      state_q <= ends_q ? Between : state_q == Pad || beat.is_last ? Pad : Fill;
    end
    if (begins || state_q == Refuse) sequence_q <= sequence_q + bound_q.buffers[30:0];
    has_posted_q <= begins || answers;
    has_stored_q <= stores;
    has_ended_q <= stores && ends_q;
    has_slot_q <= index_t'(posted_q - oldest_q) < index_t'(StreamFrames);

    if (answers) owes_count_q <= 1'b0;
    if (is_repeated) owes_count_q <= 1'b1;
    if (tells_i) has_news_q <= 1'b0;
    if (state_q == Answered || has_ended_q || has_stored_q && (filled_q[11:0] & mtu_mask_q) == 0)
      has_news_q <= 1'b1;

    headway_q <= headway_i;
    headway_q.valid <= headway_i.valid && headway_i.qp == bound_q.qp[23:0] && is_bound_q;
    if (headway_q.valid && headway_q.sends) begin
      oldest_q <= headway_q.oldest;
      acknowledged_q <= headway_q.acknowledged;
    end

    warmth_q <= is_bound_q ? {warmth_q[1:0], 1'b1} : '0;
    if (binding_i.valid) begin
      is_bound_q <= 1'b1;
      bound_q <= binding_i.command;
      mtu_mask_q <= ~(12'hf00 << binding_i.mtu_shift);
      posted_q <= '0;
      oldest_q <= '0;
    end
    if (headway_q.valid && !headway_q.sends || rst_i) is_bound_q <= 1'b0;
    if (!is_bound_q) has_news_q <= 1'b0;
    if (!runs) begin
      state_q <= Between;
      sequence_q <= '0;
      owes_count_q <= 1'b0;
    end

    counts_o <= '0;
    counts_o[CounterStreamCredits[5:0]] <= is_credited;
    counts_o[CounterStreamFrames[5:0]] <= has_ended_q && !label_q.immediate[31];
    counts_o[CounterStreamDropped[5:0]] <= state_q == Refuse && !beat.is_unfit;
    counts_o[CounterStreamBroken[5:0]] <= state_q == Refuse && beat.is_unfit
        || has_ended_q && label_q.immediate[31];
    busy_o <= intake_busy || credits_busy || headway_q.valid || is_bound_q != runs
        || has_beat && takes || has_posted_q || has_stored_q;
  end

  // A lookup samples the newest request's progress in the cycle in which it reads the label.
  always_ff @(posedge clk_i) begin
    shown_posted_q <= binding_i.valid ? '0 : posted_q;
    shown_q <= '{is_filling: state_q inside {Fill, Pad}, newest: newest_q, filled: filled_q};
    lookups_q <= {lookups_q[0], lookup_i};
    if (lookup_i) begin
      index_q   <= index_i;
      sampled_q <= shown_q;
    end
    if (lookups_q[0]) begin
      is_whole_q <= !sampled_q.is_filling || index_q != sampled_q.newest;
      found_filled_q <= sampled_q.filled;
    end
    if (lookups_q[1]) begin
      work_o <= '{start: found.start, is_whole: is_whole_q, filled: found_filled_q, default: '0};
      work_o.header.opcode <= SendOpcodeWriteImmediate;
      work_o.header.length <= 32'(found.length);
      work_o.header.key <= bound_q.key;
      work_o.header.immediate <= riptide_packet_pkg::swap32(found.immediate);
      work_o.header.address <= found.address;
    end
  end

`ifndef SYNTHESIS
  assert property (@(posedge clk_i) disable iff (rst_i) binding_i.valid |-> !is_bound_q);
  assert property (@(posedge clk_i) disable iff (rst_i)
      read_i |-> read_position_i[$clog2(Bytes)-1:0] == 0);
`endif
endmodule
