// SPDX-License-Identifier: BSD-2-Clause

// Walks a message's buffers: checks their keys, and cuts the part that is to move into DMA accesses
// that stay within 4 KiB. Keys are checked for each packet, so no access outlives a deregistration.
module riptide_walker
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_call_pkg::*;
(
    input logic clk_i,
    input logic abort_i,

    input  walk_request_t request_i,
    output walk_result_t  result_o,

    output slot_request_t      slot_o,
    input  slot_result_t       slot_i,
    output key_request_t       key_o,
    input  key_result_t        key_i,
    output translate_request_t translate_o,
    input  translate_result_t  translate_i,
    output dma_t               dma_o,
    input  logic               dma_ready_i,

    // The region that `key_i` shows may have receive windows.
    input logic has_windows_i,
    output flow_request_t flow_o,
    input flow_result_t flow_i,
    input logic is_leased_i,
    input logic has_waited_i,
    output logic wants_slot_o,
    output counts_t counts_o
);
  // Inline data that shares the header's line is in the cache already, but that is a wide path.
  localparam logic MayCopy = !Small;

  typedef enum logic [3:0] {
    Idle,
    Load,
    Judge,
    Look,
    Translate,
    Move,
    Report,
    Copy,
    Done
  } state_e;

  state_e state_q;
  sge_t sge_q, loaded;
  translate_request_t place_q;
  logic [3:0] index_q, word;
  logic [34:0] total_q;
  // What is still to be passed over before the part, what is left of this SGE after that, and what
  // has been moved.
  logic [31:0] skip_q, left_q;
  length_t moved_q, wanted;
  logic [63:0] address_q;
  logic [12:0] size;
  // Whether there may be windows, whether one has served, and whether anything else has.
  logic may_look, may_look_q, by_window_q, by_cache_q;
  logic refused_q, is_check, is_list, is_copying;
  pin_t pin;

  assign is_check = request_i.operation == WalkCheck;
  assign is_list = request_i.buffer == BufferList;
  assign is_copying = MayCopy && state_q == Copy;
  assign may_look = has_windows_i && request_i.operation == WalkScatter;
  assign pin = request_i.large_.valid && is_leased_i ? request_i.large_ : '0;
  assign word = request_i.start + index_q;
  assign loaded = slot_i.data[128*word[0]+:128];
  assign wanted = request_i.length - moved_q;

  always_comb begin
    size = 13'd4096 - 13'(address_q[11:0]);
    if (wanted < length_t'(size)) size = wanted[12:0];
    if (left_q < 32'(size)) size = left_q[12:0];
  end

  assign slot_o = state_q == Load && index_q != request_i.sges || is_copying
      ? '{1'b1, request_i.work, word[3:1], 1'b0} : '0;
  assign translate_o = state_q == Translate ? place_q : '0;
  assign result_o = '{state_q == Done, refused_q, total_q, address_q};

  assign wants_slot_o = state_q == Done && request_i.large_.valid;
  assign counts_o = state_q != Done || refused_q
      || !(by_window_q || by_cache_q && request_i.large_.valid) ? '0
      : count(!by_cache_q || pin.valid && !has_waited_i ? CounterFlowHits : CounterFlowMisses);

  always_comb begin
    flow_o = '0;
    if (state_q inside {Look, Report}) begin
      {flow_o.valid, flow_o.operation} = {1'b1, state_q == Look ? FlowLook : FlowReport};
      {flow_o.pages, flow_o.generation, flow_o.offset} = {place_q.pages, place_q.generation,
          place_q.offset};
      flow_o.length = request_i.offset + 32'(request_i.length);
    end
    key_o = '0;
    if (state_q == Judge) begin
      {key_o.valid, key_o.operation} = {1'b1, is_list ? KeyLocal : KeyRemote};
      {key_o.who, key_o.access} = {request_i.who, request_i.access};
      {key_o.key, key_o.address, key_o.length} = {sge_q.key, sge_q.address, 64'(sge_q.length)};
    end
    dma_o = '0;
    if (state_q == Move) begin
      {dma_o.valid, dma_o.address, dma_o.length} = {1'b1, address_q, size};
      dma_o.operation = request_i.operation == WalkGather ? DmaReadFrame
          : request_i.operation != WalkScatter ? DmaWriteData : request_i.is_held ? DmaWriteHeld
          : DmaWriteFrame;
      dma_o.position = request_i.position + position_t'(moved_q);
      dma_o.data[63:0] = request_i.value >> 8 * moved_q[2:0];
    end
    if (is_copying && slot_i.done && !slot_i.failed)
      dma_o = '{1'b1, DmaFill, '0, request_i.length[12:0], request_i.position, slot_i.data};
  end

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Idle:
      if (request_i.valid) begin
        {index_q, total_q, moved_q, refused_q, may_look_q, by_window_q, by_cache_q} <= '0;
        {skip_q, sge_q} <= {request_i.offset, request_i.range};
        unique case (request_i.buffer)
          BufferList:  state_q <= Load;
          // An empty range needs no key.
          BufferRange: state_q <= request_i.range.length == 0 ? Done : Judge;
          default: begin
            place_q <= '{1'b1, request_i.work.ring.pages, request_i.work.generation, 1'b0, '0, '0};
            place_q.offset <= (64'(request_i.work.slot) << request_i.work.ring.slot_shift)
                + 64'({request_i.start, 4'b0}) + 64'(request_i.offset);
            {left_q, state_q} <= {32'(request_i.length), Translate};
            if (MayCopy && request_i.start == 2 && request_i.offset == 0 && request_i.length <= 32)
              state_q <= Copy;
          end
        endcase
        if (!is_check && request_i.length == 0) state_q <= Done;
      end
      Load:
      if (index_q == request_i.sges) begin
        // A move has run out of buffer.
        refused_q <= refused_q || !is_check;
        state_q   <= Done;
      end else if (slot_i.done) begin
        {sge_q, index_q, total_q} <= {loaded, index_q + 4'd1, total_q + 35'(loaded.length)};
        if (slot_i.failed) {refused_q, state_q} <= {1'b1, Done};
        else if (loaded.length <= skip_q) skip_q <= skip_q - loaded.length;
        else state_q <= Judge;
      end
      Judge:
      if (key_i.done) begin
        place_q <= '{1'b1, key_i.pages, key_i.generation, 1'b0, key_i.offset + 64'(skip_q), pin};
        may_look_q <= may_look;
        {left_q, skip_q} <= {sge_q.length - skip_q, 32'd0};
        refused_q <= refused_q || key_i.refused;
        // A check goes on after a refusal, for the total.
        if (is_check) state_q <= is_list ? Load : Done;
        else state_q <= key_i.refused ? Done : may_look ? Look : Translate;
      end
      Look:
      if (flow_i.done) begin
        {address_q, state_q} <= {flow_i.address, flow_i.refused ? Translate : Move};
        by_window_q <= by_window_q || !flow_i.refused;
      end
      Translate:
      if (translate_i.done) begin
        {address_q, refused_q, by_cache_q} <= {translate_i.address, translate_i.failed, 1'b1};
        state_q <= translate_i.failed || request_i.operation == WalkLocate ? Done : Move;
      end
      Move:
      if (dma_ready_i) begin
        {moved_q, left_q} <= {moved_q + length_t'(size), left_q - 32'(size)};
        place_q.offset <= place_q.offset + 64'(size);
        if (wanted == length_t'(size)) state_q <= may_look_q && request_i.reports ? Report : Done;
        else if (left_q != 32'(size)) state_q <= may_look_q ? Look : Translate;
        else if (is_list) state_q <= Load;
        else {refused_q, state_q} <= {1'b1, Done};
      end
      Copy: if (slot_i.done && (slot_i.failed || dma_ready_i))
        {refused_q, state_q} <= {slot_i.failed, Done};
      Report: if (flow_i.done) state_q <= Done;
      default: state_q <= Idle;
    endcase
    if (abort_i) state_q <= Idle;
  end
endmodule
