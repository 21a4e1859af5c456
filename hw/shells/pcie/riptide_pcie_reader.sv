// SPDX-License-Identifier: BSD-2-Clause

// Turns one of the core's reads into requests, each with a tag of its own, and their completions
// into the core's pieces. Every read ends: one that is refused, poisoned, miscounted or not answered
// in time has failed. No completion can put a byte outside of its request.
module riptide_pcie_reader
  import riptide_pkg::*;
  import riptide_pcie_pkg::*;
#(
    parameter int Bytes = 64,
    // A request is given up after this many cycles, or up to twice as many.
    parameter int Patience = 1 << 24,
    // The completions of 64 bytes that the hard IP has room for. It would drop any more, so a request
    // waits until there is room for the most that it can get.
    parameter int Completions = 256
) (
    input logic clk_i,
    input logic rst_i,
    input logic is_master_i,
    input logic has_extended_tags_i,
    input logic [2:0] max_read_i,

    input  logic                    valid_i,
    output logic                    ready_o,
    input  logic [            63:0] address_i,
    input  logic [            12:0] length_i,
    input  logic [$clog2(Tags)-1:0] tag_i,

    output logic request_valid_o,
    input  logic request_ready_i,
    output tlp_t request_o,

    // Completions never wait.
    input logic               answer_valid_i,
    input tlp_t               answer_i,
    input logic [8*Bytes-1:0] answer_data_i,
    input logic               answer_last_i,

    output logic                    completion_valid_o,
    output logic [$clog2(Tags)-1:0] completion_tag_o,
    output logic [            11:0] completion_offset_o,
    output logic [ $clog2(Bytes):0] completion_bytes_o,
    output logic [     8*Bytes-1:0] completion_data_o,
    output logic                    completion_last_o,
    output logic                    completion_failed_o
);
  typedef logic [$clog2(PcieTags)-1:0] pcie_tag_t;
  typedef logic [$clog2(MaxPayload):0] size_t;
  typedef logic [$clog2(MaxPayload / CompletionBoundary):0] blocks_t;
  typedef logic [$clog2(Completions):0] reserved_t;

  if (Completions < MaxPayload / CompletionBoundary) begin : gen_bad_room
    $error("the hard IP must have room for the completions of one request");
  end

  typedef struct packed {
    logic [$clog2(Tags)-1:0] tag;
    // Where in the core's read the request ends.
    logic [11:0] stop;
    blocks_t blocks;
  } part_t;

  // By PCIe tag. Tags are used in turn, so one that was given up rests for as long as it can.
  part_t parts[PcieTags];
  size_t due_q[PcieTags];
  logic [PcieTags-1:0] in_use_q, is_old_q, expired_q;
  pcie_tag_t next, next_q;
  // The blocks of all requests in flight.
  reserved_t reserved_q;
  // By the core's tag.
  logic [Tags-1:0] failed_q;

  // Requests

  logic [12:0] asked_q, room, size;
  logic [11:0] offset;
  blocks_t blocks;
  logic asks, is_final, has_room;

  assign offset = address_i[11:0] + asked_q[11:0];
  assign room = limit_of(max_read_i) - (13'(offset) & limit_of(max_read_i) - 13'd1);
  assign is_final = length_i - asked_q <= room;
  assign size = is_final ? length_i - asked_q : room;
  assign blocks = blocks_t'((13'(offset) % 13'(CompletionBoundary) + size - 13'd1)
      / 13'(CompletionBoundary) + 13'd1);
  assign has_room = reserved_q <= reserved_t'(Completions) - reserved_t'(blocks);
  assign next = has_extended_tags_i ? next_q : next_q % pcie_tag_t'(ShortTags);
  assign request_valid_o = valid_i && !in_use_q[next] && has_room;
  assign asks = request_valid_o && request_ready_i;
  assign ready_o = asks && is_final;

  always_comb begin
    request_o = request(TlpRead, {address_i[63:12], offset}, size);
    request_o.tag = 8'(next);
  end

  // Completions

  part_t part;
  pcie_tag_t tag;
  size_t due, bytes;
  logic [12:0] left, left_q, beat;
  logic [1:0] skew;
  logic [PcieTags-1:0] others;
  logic [$clog2(Patience)-1:0] age_q;
  logic is_inside_q, is_known, is_good, is_good_q, takes, succeeds, fails, is_last, unused;

  assign tag = answer_valid_i ? pcie_tag_t'(answer_i.tag)
      : pcie_tag_t'(lowest(256'(expired_q)));
  assign {part, due} = {parts[tag], due_q[tag]};
  assign is_known = answer_valid_i && answer_i.tag < 8'(PcieTags) && in_use_q[tag];
  assign is_good = is_inside_q ? is_good_q : answer_i.status == Successful
      && !answer_i.is_poisoned && answer_i.dwords != 0 && answer_i.byte_count == 13'(due);
  assign skew = is_inside_q ? '0 : answer_i.address[1:0];
  assign left = is_inside_q ? left_q : {answer_i.dwords, 2'd0};
  assign beat = (left < 13'(Bytes) ? left : 13'(Bytes)) - 13'(skew);
  assign takes = is_known && is_good;
  assign bytes = !takes ? '0 : beat < 13'(due) ? size_t'(beat) : due;
  assign succeeds = takes && bytes == due;
  // After a bad completion the count of each later one is wrong too, up to the request's last.
  assign fails = !answer_valid_i ? expired_q != 0 : is_known && !is_good && !is_inside_q
      && (answer_i.status != Successful || answer_i.dwords == 0
      || answer_i.byte_count <= left - 13'(skew));
  assign is_last = (succeeds || fails) && others == 0 && !(valid_i && tag_i == part.tag);
  assign unused = ^answer_i;

  always_comb begin
    for (int i = 0; i < PcieTags; i++)
      others[i] = in_use_q[i] && parts[i].tag == part.tag && pcie_tag_t'(i) != tag;
  end

  always_ff @(posedge clk_i) begin
    completion_valid_o <= takes || is_last;
    {completion_tag_o, completion_offset_o} <= {part.tag, part.stop - 12'(due)};
    completion_bytes_o <= ($clog2(Bytes) + 1)'(bytes);
    completion_data_o <= answer_data_i >> {skew, 3'd0};
    {completion_last_o, completion_failed_o} <= {is_last, fails || failed_q[part.tag]};

    age_q <= age_q + 1'b1;
    if (age_q == 0) {is_old_q, expired_q} <= {in_use_q, expired_q | is_old_q};
    if (answer_valid_i)
      {is_inside_q, is_good_q, left_q} <= {!answer_last_i, takes && !succeeds, left - 13'(Bytes)};
    if (takes) due_q[tag] <= due - bytes;
    if (succeeds || fails) {in_use_q[tag], is_old_q[tag], expired_q[tag]} <= '0;
    if (fails || is_last) failed_q[part.tag] <= !is_last;
    if (asks) begin
      parts[next] <= '{tag: tag_i, stop: 12'(asked_q + size), blocks: blocks};
      due_q[next] <= size_t'(size);
      in_use_q[next] <= 1'b1;
      expired_q[next] <= !is_master_i;
      next_q <= next + 1'b1;
      asked_q <= is_final ? '0 : asked_q + size;
    end
    reserved_q <= reserved_q + (asks ? reserved_t'(blocks) : '0)
        - (succeeds || fails ? reserved_t'(part.blocks) : '0);
    if (rst_i) begin
      {in_use_q, is_old_q, expired_q, failed_q, next_q, asked_q, age_q} <= '0;
      {is_inside_q, completion_valid_o} <= '0;
      reserved_q <= '0;
    end
  end
endmodule
