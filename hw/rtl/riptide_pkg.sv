// SPDX-License-Identifier: BSD-2-Clause

// The core's sizes, and the types that all of it uses.
package riptide_pkg;
  import riptide_abi_pkg::*;

  // Small buffers cost speed, and leave no room for flows.
`ifdef RIPTIDE_SMALL_BUFFERS
  localparam bit Small = 1'b1;
`else
  localparam bit Small = 1'b0;
`endif

  localparam int MaxSges = 8;
  localparam int MaxWorkEntries = 32768;
  localparam int MaxCompletionEntries = 1 << 18;
  localparam int MaxMtu = 9000;
  localparam int MaxReads = 16;
  localparam int Sources = Small ? 2 : 16;
  localparam int EventRings = Small ? 2 : 8;
  localparam int Rules = 16;

  // The frame buffers are rings of this many address bits, and as many bytes.
  localparam int RxBits = Small ? 15 : 17;
  localparam int TxBits = Small ? 15 : 16;
  localparam int StreamBits = 17;
  // The frames that the first two can hold.
  localparam int RxFrames = Small ? 16 : 128;
  localparam int TxFrames = Small ? 8 : 32;
  // The DMA commands that can wait, and the reads that can be in flight.
  localparam int DmaCommands = Small ? 16 : 32;
  localparam int Tags = Small ? 16 : 64;
  // The 64-byte lines of the cache that are for all. As many again belong to the flow slots.
  localparam int Lines = Small ? 128 : 512;
  localparam int FlowSlots = Lines / 8;
  localparam int TidEntries = 8192;
  // The packets that can wait for their turn, and how many of them with more than `Tail` bytes.
  localparam int Holds = 256;
  localparam int LargeHolds = 28;
  // The end of a message, which waits for its turn even if the rest is placed early.
  localparam int Tail = 64;
  // The most packets that a QP leaves unacknowledged.
  localparam int Window = 1024;

  // The core may wait for a read's data before it takes more doorbells, and some buses bring that
  // data only after the accesses before it. A shell queues this many, which is more than a host can
  // send meanwhile.
  /* verilator lint_off UNUSEDPARAM */
  localparam int PostedAccesses = 2048;
  /* verilator lint_on UNUSEDPARAM */

  // What a core can be built without.
  localparam capabilities_t Optional = '{ethernet: 1'b1, interrupts: 1'b1, flows: 1'b1,
      congestion_control: 1'b1, pause: 1'b1, streams: 1'b1, steering: 1'b1, default: '0};

  localparam int MaxKeys = 131072;

  // The keys that suit a core with so many QPs. NVMe over RDMA takes 129 for each QP, and has a QP
  // for each CPU, so with 1,024 QPs there are enough for 250 CPUs.
  function automatic int keys_for(int qps);
    return 32 * qps < MaxKeys ? 32 * qps : MaxKeys;
  endfunction

  localparam logic [31:0] DmaKey = 32'hff;
  localparam logic [31:0] MaxMessage = 32'h8000_0000;

  typedef logic [23:0] psn_t;
  typedef logic [15:0] index_t;
  typedef logic [13:0] length_t;
  typedef logic [RxBits-1:0] position_t;
  typedef logic [StreamBits-1:0] stream_position_t;
  typedef logic [$clog2(FlowSlots)-1:0] flow_t;
  typedef logic [$clog2(Holds)-1:0] hold_t;
  // The low bits of a PSN that is near a QP's window, and a number of packets up to `Window`.
  typedef logic [11:0] near_t;
  typedef logic [10:0] reach_t;
  // Tells one load of a page table from every other, so that cached lines need no invalidation.
  typedef logic [39:0] generation_t;
  // In units of 1,024 ns.
  typedef logic [35:0] time_t;
  typedef logic [NumCounter-1:0] counts_t;
  typedef logic [NumEventKind-1:0] events_t;

  function automatic counts_t count(counter_e counter);
    return counts_t'(1) << counter;
  endfunction

  function automatic events_t raise(event_kind_e kind);
    return events_t'(1) << kind;
  endfunction

  function automatic logic psn_before(psn_t a, psn_t b);
    return signed'(psn_t'(a - b)) < 0;
  endfunction

  // The number of the lowest bit that is set, by halving.
  function automatic logic [7:0] lowest(logic [255:0] bits);
    logic [7:0] number;
    for (int level = 7; level >= 0; level--) begin
      logic [255:0] half = ~('1 << (1 << level));
      number[level] = (bits & half) == 0;
      bits = (number[level] ? bits >> (1 << level) : bits) & half;
    end
    return number;
  endfunction

  function automatic logic near_before(near_t a, near_t b);
    return signed'(near_t'(a - b)) < 0;
  endfunction

  function automatic logic time_before(time_t a, time_t b);
    return signed'(time_t'(a - b)) < 0;
  endfunction

  function automatic psn_t packet_count(logic [31:0] length, logic [3:0] mtu_shift);
    return length == 0 ? 24'd1 : psn_t'((length - 32'd1) >> mtu_shift) + 24'd1;
  endfunction

  // What the registers of the tunables hold. Here a microsecond has 1,024 ns.
  typedef struct packed {
    logic selective_repeat;
    logic [31:0] flow_threshold;
    logic congestion_control;
    logic [11:0] cnp_interval;
    logic [5:0] cnp_dscp;
    logic [3:0] gain_shift;
    logic [16:0] recovery_period;
    logic [20:0] recovery_kib;
    logic [4:0] fast_steps;
    logic [16:0] additive_increase;
    logic [16:0] hyper_increase;
    logic [16:0] min_rate;
  } settings_t;

  // Memory

  typedef struct packed {
    logic [51:0] root;
    logic [29:0] offset;
    logic [4:0] shift;
    logic [1:0] depth;
  } pages_t;

  typedef struct packed {
    pages_t pages;
    // The number of slots, less one.
    logic [17:0] last;
    logic [3:0] slot_shift;
  } host_ring_t;

  function automatic pages_t load_pages(page_table_t pages);
    logic unused = ^pages;
    return '{
        root: pages.root[63:12],
        offset: pages.offset[29:0],
        shift: pages.page_shift[4:0],
        depth: pages.depth[1:0]
    };
  endfunction

  // Whether a page table can describe a buffer of `length` bytes.
  function automatic logic pages_fit(page_table_t pages, logic [63:0] length);
    logic [64:0] size = 65'(length) + 65'(pages.offset);
    logic [5:0] reach = 6'(pages.page_shift) + 6'd9 * 6'(pages.depth);
    return page_table_ok(pages) && pages.page_shift inside {[12 : 30]} && pages.depth <= 3
        && pages.offset >> pages.page_shift[4:0] == 0 && pages.root[11:0] == 0
        && length >> 48 == 0 && (pages.depth == 0 || size <= 65'd1 << reach);
  endfunction

  function automatic logic phase_of(logic [31:0] index, logic [17:0] last);
    return (index & (32'(last) + 32'd1)) == 0;
  endfunction

  // Turns

  typedef struct packed {
    logic [11:0] owner;
    logic [2:0] kind;
    logic [22:0] index;
    logic [15:0] count;
  } doorbell_t;

  typedef enum logic [2:0] {
    CauseDoorbell,
    CauseCommand,
    CauseSent,
    CauseTimer,
    CausePacket,
    CauseStream,
    // The QP has something of its own to do.
    CauseReady
  } cause_e;

  typedef enum logic [3:0] {
    UnitNone,
    UnitNotify,
    UnitCommand,
    UnitTransmit,
    UnitRetire,
    UnitFlush,
    UnitPlace,
    UnitReplay,
    UnitRespond,
    UnitSeek,
    UnitEarly,
    UnitGaps,
    UnitPace
  } unit_e;

  // How a unit's turn is going.
  typedef struct packed {
    logic done;
    // With `done`: the packet is to come again, since more must be done before it.
    logic keeps_packet;
    // The QP could use a flow slot.
    logic wants_slot;
    counts_t counts;
    events_t events;
  } progress_t;

  // What a turn is to be.
  typedef struct packed {
    unit_e unit;
    // The unit that goes on after `UnitSeek`, and the packet that is to be found for it.
    unit_e after;
    psn_t sought;
    // The unit gets the packet that caused the turn; or one that this lane has held.
    logic has_packet;
    logic recalls;
    logic lane;
    // The packet that caused the turn is to come again.
    logic defers;
    // It is from the QP's peer, and has met congestion.
    logic is_marked;
  } turn_t;

endpackage
