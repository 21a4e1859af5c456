// SPDX-License-Identifier: BSD-2-Clause

// A direct-mapped cache of what the engine reads from host memory: page tables and work requests.
//
// A miss starts the read and says so, and the caller either gives its turn up or asks again. Any
// number of lines can be on their way. Half of the lines are the TID entries of QPs' flow slots.
module riptide_cache
  import riptide_pkg::*;
  import riptide_call_pkg::*;
#(
    parameter int Bytes = 64
) (
    input logic clk_i,
    input logic rst_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,

    input  line_request_t request_i,
    output line_result_t  result_o,
    // The line is not here. With `asks_o`, this miss has started its read.
    output logic          misses_o,
    output logic          asks_o,
    // A generation that no line has yet, for a fresh read.
    input  generation_t   generation_i,
    input  flow_t         slot_i,

    output dma_t dma_o,
    input  logic dma_ready_i,

    input logic                    fills_i,
    input position_t               fill_position_i,
    input logic      [8*Bytes-1:0] fill_data_i,
    input logic                    fill_last_i,
    input logic                    fill_failed_i,

    output logic busy_o
);
  localparam int Bits = $clog2(2 * Lines);
  // The bytes that are read at once: half a line, unless a beat is more.
  localparam int Row = Bytes > 32 ? Bytes : 32;

  typedef struct packed {
    generation_t generation;
    logic [2:0] kind;
    logic [23:0] number;
  } name_t;

  typedef struct packed {
    name_t name;
    logic [63:0] address;
    // A read turns this over, and its arrival the line's own bit to match.
    logic asked;
  } tag_t;

  typedef enum logic [1:0] {
    Idle,
    Compare,
    LookAhead,
    CompareAhead
  } state_e;

  state_e state_q;
  tag_t wanted, stored, ahead_q;
  logic [Bits-1:0] place, fill_place;
  logic [Bits-2:0] hash;
  pin_t pin, ahead_pin_q;
  flow_t slot, ahead_slot_q;
  logic [1:0] arrivals[2*Lines];
  logic arrived_q, is_failed_q, is_pending, is_here, fetches, forgets;
  logic [12:0] ahead;
  logic [8*Row-1:0] data_q;
  logic [255:0] half;
  logic [2:0] word_q;

  always_comb begin
    wanted.name = '{request_i.fresh ? generation_i : request_i.generation, request_i.kind,
        request_i.number};
    wanted.address = request_i.address;
    if (state_q inside {LookAhead, CompareAhead}) wanted = ahead_q;
    wanted.asked = !stored.asked;
  end

  // Consecutive numbers take consecutive places. So a ring's lines are overwritten long before
  // their free-running numbers come round again. Work requests and page tables have half of the
  // places each: a turn needs one of both, and they would displace each other packet after packet.
  assign hash[Bits-2] = wanted.name.kind[1:0] == 2'd3;
  assign hash[Bits-3:0] = (Bits - 2)'(wanted.name.number + (wanted.name.number >> 16) * 24'd97
      + wanted.name.generation[23:0] * 24'd37
      + 24'(wanted.name.kind) * 24'(Lines / 16 + 3));
  assign {slot, pin} = state_q inside {LookAhead, CompareAhead} ? {ahead_slot_q, ahead_pin_q}
      : {slot_i, request_i.pin};
  assign place = pin.valid ? {1'b1, slot, pin.lane, wanted.name.number[1:0]} : {1'b0, hash};
  assign fill_place = fill_position_i[6+:Bits];

  riptide_table #(
      .T(tag_t),
      .Entries(2 * Lines)
  ) u_tags (
      .clk_i,
      .clear_i,
      .clear_index_i,
      .read_index_i(32'(place)),
      .read_o(stored),
      .write_i(fetches || forgets),
      .write_index_i(32'(place)),
      .write_data_i(forgets ? tag_t'(stored.asked) : wanted)
  );

  for (genvar i = 0; i < Row / Bytes; i++) begin : gen_bank
    localparam int RowBits = $clog2(2 * Lines * 64 / Row);
    logic [8*Bytes-1:0] memory[1<<RowBits];
    always_ff @(posedge clk_i) begin
      if (fills_i && int'(fill_position_i) % Row == i * Bytes)
        memory[fill_position_i[$clog2(Row)+:RowBits]] <= fill_data_i;
      data_q[8*Bytes*i+:8*Bytes] <= memory[RowBits'({place, request_i.address[5]} >> Row / 64)];
    end
  end

  always_ff @(posedge clk_i) begin
    if (clear_i || fills_i && fill_last_i) begin
      arrivals[clear_i?Bits'(clear_index_i) : fill_place] <= clear_i ? '0
          : {fill_position_i[6+Bits], fill_failed_i};
    end
    {arrived_q, is_failed_q} <= arrivals[place];
    word_q <= request_i.address[5:3];
  end

  assign is_pending = stored.asked != arrived_q;
  assign is_here = stored.name == wanted.name && !is_pending;
  assign result_o.done = state_q == Compare && (is_here || request_i.probe);
  assign result_o.hit = is_here;
  assign half = 256'(data_q >> (Row > 32 && word_q[2] ? 256 : 0));
  assign {result_o.half, result_o.word} = {half, half[64*word_q[1:0]+:64]};
  assign result_o.failed = is_here && is_failed_q;
  assign misses_o = state_q == Compare && !result_o.done;
  assign forgets = result_o.done && result_o.failed;

  always_comb begin
    dma_o = '{operation: DmaReadLine, length: 13'd64,
        position: position_t'({wanted.asked, place, 6'b0}), default: '0};
    dma_o.address = {wanted.address[63:6], 6'b0};
    dma_o.valid = (misses_o || state_q == CompareAhead) && !is_here && !is_pending;
  end

  assign fetches = dma_o.valid && dma_ready_i;
  assign asks_o  = fetches && misses_o;
  assign ahead   = 13'(stored.address[11:0]) + 13'(request_i.ahead);
  assign busy_o  = state_q != Idle;

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Idle: if (request_i.valid) state_q <= Compare;
      Compare: begin
        // Only within the page, which is known to be the same buffer's.
        state_q <= is_here && request_i.ahead != 0 && !ahead[12] ? LookAhead : Idle;
        {ahead_q, ahead_pin_q} <= {wanted.name, stored.address[63:12], ahead[11:0], 1'b0,
            request_i.pin};
        ahead_slot_q <= slot_i;
        ahead_q.name.number[15:0] <= wanted.name.number[15:0] + 1;
      end
      LookAhead: state_q <= CompareAhead;
      CompareAhead: state_q <= Idle;
    endcase
    if (rst_i) state_q <= Idle;
  end

  logic unused;
  assign unused = ^{fill_position_i, request_i.stays};
endmodule
