// SPDX-License-Identifier: BSD-2-Clause

// Gives reads their tags, and hands their data back to their readers.
//
// Stage 1 has three lanes of one read each: page tables, other small reads, and payload. A read
// waits there until its lane's share of the tags has room, so it holds up no other lane. Stage 2
// holds the read that is next on the bus. It takes one every second cycle at most, so the shares
// have always been charged for the read before.
module riptide_dma_reads
  import riptide_pkg::*;
  import riptide_host_pkg::*;
#(
    parameter int Bytes = 64
) (
    input logic clk_i,
    input logic rst_i,

    input  logic  [Readers-1:0] read_valid_i,
    output logic  [Readers-1:0] read_ready_o,
    input  read_t [Readers-1:0] read_i,
    input  logic                epoch_i,
    // A bit for each lane that takes a read.
    output logic  [        2:0] takes_o,

    // A read is offered, or will be in the next cycle.
    output logic                    is_coming_o,
    output logic                    valid_o,
    input  logic                    ready_i,
    output logic [            63:0] address_o,
    output logic [            12:0] length_o,
    output logic [$clog2(Tags)-1:0] tag_o,

    input logic                    completion_valid_i,
    input logic [$clog2(Tags)-1:0] completion_tag_i,
    input logic [            11:0] completion_offset_i,
    input logic [ $clog2(Bytes):0] completion_bytes_i,
    input logic [     8*Bytes-1:0] completion_data_i,
    input logic                    completion_last_i,
    input logic                    completion_failed_i,

    output piece_t               piece_o,
    output logic   [8*Bytes-1:0] piece_data_o,
    // The piece is the last of a read of this epoch.
    output logic                 ends_o,
    output logic                 end_epoch_o,
    // No read that has been handed on is still to return.
    output logic                 is_quiet_o
);
  localparam int Lanes = 3;
  localparam int Others = Readers - 2;
  localparam int Bits = $clog2(Tags) + 1;
  // A lane's reads count against its own share, and against those of the lanes before it.
  localparam int Shares[Lanes] = '{Tags, Tags - (Small ? 2 : 8), Tags * 11 / 16};

  typedef struct packed {
    read_t read;
    logic [Readers-1:0] reader;
    logic epoch;
    // Where it ends, counted from the start of its first 512 bytes.
    logic [12:0] reach;
  } waiting_t;

  typedef struct packed {
    token_t token;
    logic [Readers-1:0] reader;
    logic epoch;
    // The blocks of 512 bytes that it touches.
    logic [3:0] cost;
  } target_t;

  (* ram_style = "distributed" *) logic [$bits(target_t)-1:0] targets[Tags];
  waiting_t [Lanes-1:0] offered, lanes_q;
  waiting_t chosen;
  target_t next_q, target;
  logic [Lanes-1:0][Bits-1:0] free_q;
  logic [Lanes-1:0] is_offered, is_full_q, fits, picks, charges_q, refunds_q;
  logic [Others-1:0] turn;
  logic [Bits-1:0] flying_q;
  logic [3:0] refund_q;
  logic [1:0] first_lane_q;
  logic has_next_q, has_tag, leaves, unused;

  function automatic logic [Lanes-1:0] shares_of(logic [Readers-1:0] reader);
    logic unused_others = ^reader;
    return {reader[ReaderPayload], !reader[ReaderPages], 1'b1};
  endfunction

  riptide_round_robin #(
      .Ports(Others)
  ) u_turn (
      .clk_i,
      .rst_i,
      .valid_i (read_valid_i[1+:Others]),
      .serves_i(!is_full_q[1]),
      .turn_o  (turn)
  );

  assign read_ready_o = {!is_full_q[2], is_full_q[1] ? Others'(0) : turn, !is_full_q[0]};
  assign is_offered = {
    read_valid_i[ReaderPayload], (read_valid_i[1+:Others] & turn) != 0, read_valid_i[ReaderPages]
  };
  assign takes_o = is_offered & ~is_full_q;

  always_comb begin
    offered = '0;
    offered[0].read = read_i[ReaderPages];
    offered[0].reader[ReaderPages] = 1'b1;
    for (int i = 0; i < Others; i++) if (turn[i]) offered[1].read |= read_i[1+i];
    offered[1].reader[1+:Others] = turn;
    offered[2].read = read_i[ReaderPayload];
    offered[2].reader[ReaderPayload] = 1'b1;
    for (int lane = 0; lane < Lanes; lane++) begin
      offered[lane].epoch = epoch_i;
      offered[lane].reach = 13'(offered[lane].read.address[8:0]) + offered[lane].read.length;
    end
  end

  always_comb begin
    fits = is_full_q;
    for (int lane = 0; lane < Lanes; lane++)
      for (int share = 0; share <= lane; share++)
        if (free_q[share][Bits-1:4] == 0 && free_q[share][3:0] <= lanes_q[lane].reach[12:9])
          fits[lane] = 1'b0;
    unique case (first_lane_q)
      2'd1: picks = fits[1] ? 3'b010 : fits[2] ? 3'b100 : fits;
      2'd2: picks = fits[2] ? 3'b100 : fits[0] ? 3'b001 : fits;
      default: picks = fits[0] ? 3'b001 : fits[1] ? 3'b010 : fits;
    endcase
    if (has_next_q) picks = '0;
  end

  assign chosen = picks[0] ? lanes_q[0] : picks[1] ? lanes_q[1] : lanes_q[2];
  assign valid_o = has_next_q && has_tag;
  assign leaves = valid_o && ready_i;
  assign is_coming_o = has_next_q || fits != 0;
  assign is_quiet_o = flying_q == 0;
  assign unused = ^chosen.reach;

  function automatic logic [3:0] cost_of(logic [12:0] reach);
    return reach[12:9] + 4'(reach[8:0] != 0);
  endfunction

  riptide_pool #(
      .Count(Tags)
  ) u_tags (
      .clk_i,
      .rst_i,
      .valid_o (has_tag),
      .ready_i (has_next_q && ready_i),
      .number_o(tag_o),
      .frees_i (completion_valid_i && completion_last_i),
      .freed_i (completion_tag_i)
  );

  always_ff @(posedge clk_i) begin
    for (int lane = 0; lane < Lanes; lane++) begin
      if (takes_o[lane]) lanes_q[lane] <= offered[lane];
      free_q[lane] <= free_q[lane] - (charges_q[lane] ? Bits'(next_q.cost) : '0)
          + (refunds_q[lane] ? Bits'(refund_q) : '0);
    end
    is_full_q <= is_full_q & ~picks | takes_o;
    has_next_q <= has_next_q ? !leaves : fits != 0;
    charges_q <= picks != 0 ? shares_of(chosen.reader) : '0;
    if (!has_next_q && is_full_q != 0) begin
      address_o <= chosen.read.address;
      length_o <= chosen.read.length;
      next_q.token <= chosen.read.token;
      next_q.reader <= chosen.reader;
      next_q.epoch <= chosen.epoch;
      for (int lane = 0; lane < Lanes; lane++)
        if (picks[lane]) next_q.cost <= cost_of(lanes_q[lane].reach);
    end
    if (picks != 0) first_lane_q <= {picks[1], picks[0]};
    if (leaves != ends_o) flying_q <= ends_o ? flying_q - 1'b1 : flying_q + 1'b1;
    if (rst_i) begin
      for (int lane = 0; lane < Lanes; lane++) free_q[lane] <= Bits'(Shares[lane]);
      is_full_q <= '0;
      has_next_q <= 1'b0;
      first_lane_q <= '0;
      flying_q <= '0;
    end
  end

  always_ff @(posedge clk_i) if (leaves) targets[tag_o] <= next_q;

  assign target = targets[completion_tag_i];
  assign ends_o = refunds_q[0];

  always_ff @(posedge clk_i) begin
    piece_o.valid <= completion_valid_i ? target.reader : '0;
    refunds_q <= completion_valid_i && completion_last_i ? shares_of(target.reader) : '0;
    if (completion_valid_i) begin
      piece_o.token <= target.token;
      piece_o.offset <= completion_offset_i;
      piece_o.bytes <= 7'(completion_bytes_i);
      piece_o.last <= completion_last_i;
      piece_o.failed <= completion_last_i && completion_failed_i;
      piece_data_o <= completion_data_i;
      refund_q <= target.cost;
      end_epoch_o <= target.epoch;
    end
    if (rst_i) begin
      piece_o.valid <= '0;
      refunds_q <= '0;
    end
  end

`ifndef SYNTHESIS
  assert property (@(posedge clk_i) disable iff (rst_i) completion_valid_i |-> flying_q != 0);
  assert property (@(posedge clk_i) disable iff (rst_i) free_q[0] <= Bits'(Tags));
`endif
endmodule
