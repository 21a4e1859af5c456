// SPDX-License-Identifier: BSD-2-Clause

// The flow table: which QP has which slot, and the receive windows with their TID entries.
//
// Each slot has a tag in a register, so that a QP's slot and a page table's windows are found at
// once. An entry serves only the generation of the page table that it was loaded from, so whatever
// ends a key also ends its entries.
module riptide_flows
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_call_pkg::*;
(
    input logic clk_i,
    input logic rst_i,
    input logic abort_i,

    input  flow_request_t request_i,
    output flow_result_t  result_o,

    // With `finds_i`, the slot of the QP at this place. Otherwise, whether a window may be in the
    // region that `key_i` shows.
    input  logic   finds_i,
    input  index_t qp_i,
    output lease_t lease_o,
    output logic   has_windows_o,

    output key_request_t       key_o,
    input  key_result_t        key_i,
    output translate_request_t translate_o,
    input  translate_result_t  translate_i,
    output dma_t               dma_o,
    input  logic               dma_ready_i,
    output logic               empties_o,
    input  logic               emptied_i
);
  localparam int EntryBits = $clog2(TidEntries);

  typedef struct packed {
    generation_t generation;
    // Where it starts in its region, and in the region's pages.
    logic [47:0] start;
    logic [36:0] first_page;
    logic [EntryBits:0] pages;
    logic [EntryBits-1:0] first_entry;
    logic [31:0] length;
    logic [63:3] record;
    logic [15:0] stamp;
    logic [31:0] progress;
  } window_t;

  typedef enum logic [3:0] {
    Idle,
    Pick,
    Compare,
    Key,
    Measure,
    Record,
    Disarm,
    Empty,
    Load,
    Report,
    Done
  } state_e;

  state_e state_q;
  logic [$bits(window_t)-1:0] windows[FlowSlots];
  // It is too narrow to fill UltraRAM.
  (* ram_style = "block" *) logic [51:0] tids[TidEntries];
  index_t tags_q[FlowSlots];
  logic [FlowSlots-1:0] exists_q, is_window_q, is_leased_q, same, candidates_q;
  window_t stored_q, window_q;
  pages_t pages, pages_q;
  index_t tag;
  flow_t first, slot_q;
  logic [51:0] tid_q;
  logic [29:0] inside_page;
  logic [48:0] position, filled;
  logic [36:0] page, further;
  logic [EntryBits:0] loaded_q;
  logic is_command, is_own, refused_q, unused;

  assign is_command = request_i.operation >= FlowLease;
  assign tag = finds_i ? qp_i : index_t'(request_i.valid ? request_i.generation : key_i.generation);
  assign has_windows_o = (same & is_window_q) != 0;

  always_comb begin
    for (int i = 0; i < FlowSlots; i++) same[i] = tags_q[i] == tag;
  end

  assign lease_o = '{(same & is_leased_q) != 0, flow_t'(lowest(256'(same & is_leased_q)))};
  assign first = flow_t'(lowest(256'(candidates_q)));

  // The page that is looked for, or the first or the last of a new window.
  assign pages = is_command ? pages_q : request_i.pages;
  assign position = 49'(pages.offset) + (!is_command ? 49'(request_i.offset)
      : 49'(window_q.start) + (state_q == Record ? 49'(window_q.length) - 49'd1 : '0));
  assign page = 37'(position >> pages.shift);
  assign inside_page = position[29:0] & ~('1 << pages.shift);
  assign further = page - (is_command ? window_q.first_page : stored_q.first_page);
  assign is_own = stored_q.generation == request_i.generation;
  assign filled = 49'(request_i.offset) - 49'(stored_q.start);
  assign result_o = '{state_q == Done, refused_q, {tid_q, 12'b0} + 64'(inside_page)};
  assign empties_o = state_q == Empty;
  assign unused = ^{key_i, translate_i, request_i, pages};

  always_comb begin
    automatic window_t shown = state_q == Disarm ? stored_q : window_q;
    automatic logic unused_shown = ^shown;
    automatic window_record_t record = '{16'(state_q == Report), shown.stamp, shown.progress};
    {key_o, translate_o, dma_o} = '0;
    if (state_q == Key) begin
      {key_o.valid, key_o.operation, key_o.key, key_o.access.local_write} =
          {1'b1, KeyWindow, request_i.owner, 1'b1};
      {key_o.address, key_o.length} = {request_i.offset, 64'(request_i.length)};
    end
    if (state_q == Record)
      translate_o = '{1'b1, request_i.pages, request_i.generation, 1'b0, '0, '0};
    if (state_q == Load)
      translate_o = '{1'b1, pages_q, window_q.generation, 1'b0,
          64'(window_q.start) + (64'(loaded_q) << pages_q.shift), '0};
    if (state_q == Report || state_q == Disarm && is_window_q[slot_q]) begin
      dma_o = '{1'b1, DmaWriteData, {shown.record, 3'b0}, 13'd8, '0, 256'(record)};
    end
  end

  always_ff @(posedge clk_i) begin
    if (state_q == Report) windows[slot_q] <= window_q;
    if (state_q inside {Idle, Pick}) stored_q <= windows[is_command?request_i.index : first];
  end

  always_ff @(posedge clk_i) begin
    if (state_q == Load)
      tids[window_q.first_entry+EntryBits'(loaded_q)] <=
          52'((translate_i.address - 64'(inside_page)) >> 12);
    if (state_q == Compare) tid_q <= tids[stored_q.first_entry+EntryBits'(further)];
  end

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Idle:
      if (request_i.valid) begin
        {slot_q, candidates_q, refused_q, loaded_q} <= {request_i.index, same & is_window_q, 1'b0,
            (EntryBits + 1)'(0)};
        state_q <= !is_command ? Pick : request_i.operation == FlowArm ? Key : Disarm;
        if (request_i.operation == FlowDestroy && !exists_q[request_i.index])
          {refused_q, state_q} <= {1'b1, Done};
      end
      Pick: begin
        {slot_q, candidates_q[first], refused_q} <= {first, 1'b0, candidates_q == 0};
        state_q <= candidates_q == 0 ? Done : Compare;
      end
      Compare: begin
        {window_q, state_q} <= {stored_q, Pick};
        window_q.progress <= filled < 49'(stored_q.length) ? filled[31:0] : stored_q.length;
        if (is_own && request_i.operation == FlowLook) begin
          if (further < 37'(stored_q.pages)) state_q <= Done;
        end else if (is_own && stored_q.progress != stored_q.length) begin
          // What was filled takes in the first byte that the window lacks.
          if (filled - 49'(stored_q.progress) - 49'd1 < 49'(request_i.length)) state_q <= Report;
        end
      end
      Key:
      if (key_i.done) begin
        {pages_q, window_q.generation, window_q.start} <=
            {key_i.pages, key_i.generation, key_i.offset[47:0]};
        {window_q.first_entry, window_q.length} <= {request_i.first_entry, request_i.length};
        {window_q.stamp, window_q.progress} <= {request_i.stamp, 32'd0};
        {refused_q, state_q} <= {key_i.refused, key_i.refused ? Done : Measure};
      end
      Measure: {window_q.first_page, state_q} <= {page, Record};
      Record:
      if (translate_i.done) begin
        {window_q.record, window_q.pages, state_q} <=
            {translate_i.address[63:3], further[EntryBits:0] + 1'b1, Disarm};
        if (translate_i.failed || further >= 37'(request_i.entries))
          {refused_q, state_q} <= {1'b1, Done};
      end
      // Whatever had the slot loses it.
      Disarm: if (dma_ready_i) {is_window_q[slot_q], is_leased_q[slot_q], state_q} <=
          {2'b00, Empty};
      Empty:
      if (emptied_i) begin
        exists_q[slot_q] <= request_i.operation inside {FlowLease, FlowDetach};
        is_leased_q[slot_q] <= request_i.operation == FlowLease;
        tags_q[slot_q] <= request_i.operation == FlowArm ? index_t'(window_q.generation)
            : index_t'(request_i.owner);
        state_q <= request_i.operation == FlowArm ? Load : Done;
      end
      Load:
      if (translate_i.done) begin
        loaded_q <= loaded_q + 1;
        if (translate_i.failed) {refused_q, state_q} <= {1'b1, Done};
        else if (loaded_q + 1'b1 == window_q.pages)
          {exists_q[slot_q], is_window_q[slot_q], state_q} <= {2'b11, Report};
      end
      Report: if (dma_ready_i) state_q <= is_command ? Done : Pick;
      default: state_q <= Idle;
    endcase
    if (abort_i) state_q <= Idle;
    if (rst_i) {exists_q, is_window_q, is_leased_q} <= '0;
  end
endmodule
