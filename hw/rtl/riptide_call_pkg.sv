// SPDX-License-Identifier: BSD-2-Clause

// The calls between the engine's blocks.
//
// A call is a request that its caller holds, unchanged, until the result says `done`. A request is
// all zeros while it is not `valid`, so those of several callers are merged by OR.
package riptide_call_pkg;
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;

  // The two streams of packets that arrive at a QP.
  localparam logic LaneRequests = 1'b0;
  localparam logic LaneResponses = 1'b1;

  typedef struct packed {
    logic valid;
    logic lane;
  } pin_t;

  // A line of host memory, through the cache. A line is known by its generation, kind and number.
  typedef struct packed {
    logic valid;
    // Only look, and give `hit`.
    logic probe;
    // Read afresh.
    logic fresh;
    // With `fresh`: the next call is for more of the same line, and is not to read it again.
    logic stays;
    generation_t generation;
    logic [2:0] kind;
    logic [23:0] number;
    // Of the 8 bytes that are wanted. A probe needs only their place in the line.
    logic [63:0] address;
    // If not zero: also fetch the next number, from this many bytes on.
    logic [8:0] ahead;
    // Keep it in this lane of the turn's flow slot, where no other QP's lines displace it.
    pin_t pin;
  } line_request_t;

  typedef struct packed {
    logic done;
    logic hit;
    logic failed;
    // Those, and the half of the line that they are in.
    logic [63:0] word;
    logic [255:0] half;
  } line_result_t;

  typedef struct packed {
    logic valid;
    pages_t pages;
    generation_t generation;
    // Tells a QP's two rings apart.
    logic is_receive;
    logic [63:0] offset;
    pin_t pin;
  } translate_request_t;

  typedef struct packed {
    logic done;
    logic failed;
    logic [63:0] address;
  } translate_result_t;

  // A work request in its ring.
  typedef struct packed {
    host_ring_t ring;
    generation_t generation;
    logic is_receive;
    index_t slot;
    // Its free-running index.
    index_t ticket;
  } work_t;

  // 32 bytes of a work request.
  typedef struct packed {
    logic valid;
    work_t work;
    logic [2:0] part;
    // The next request is posted too, and is in the next slot.
    logic has_next;
  } slot_request_t;

  typedef struct packed {
    logic done;
    logic failed;
    logic [255:0] data;
  } slot_result_t;

  typedef struct packed {
    logic [19:0] domain;
    logic privileged;
  } credentials_t;

  typedef enum logic [2:0] {
    KeyLocal,
    KeyRemote,
    // For the driver, in any domain.
    KeyWindow,
    KeyRegister,
    KeyInvalidate,
    KeyWrite,
    KeyDestroy
  } key_operation_e;

  typedef struct packed {
    logic valid;
    key_operation_e operation;
    credentials_t who;
    logic [31:0] key;
    logic [63:0] address;
    logic [63:0] length;
    access_t access;
    page_table_t pages;
    logic is_fast;
  } key_request_t;

  typedef struct packed {
    logic done;
    logic refused;
    pages_t pages;
    generation_t generation;
    logic [63:0] offset;
  } key_result_t;

  typedef enum logic [2:0] {
    // Checks every key, and adds the lengths up.
    WalkCheck,
    // Gives the bus address of the first byte.
    WalkLocate,
    // To the transmit buffer.
    WalkGather,
    // From the receive buffer.
    WalkScatter,
    // Of up to 32 bytes, which are `value` and zeros.
    WalkStore
  } walk_operation_e;

  typedef enum logic [1:0] {
    // The SGEs of `work`.
    BufferList,
    // `range`, for the peer.
    BufferRange,
    // The inline data of `work`.
    BufferInline
  } buffer_e;

  typedef struct packed {
    logic valid;
    walk_operation_e operation;
    buffer_e buffer;
    credentials_t who;
    access_t access;
    work_t work;
    // Where the SGEs or the data start in the slot, in units of 16 bytes.
    logic [3:0] start;
    logic [3:0] sges;
    sge_t range;
    // The part of the message to move.
    logic [31:0] offset;
    length_t length;
    position_t position;
    logic is_held;
    logic [63:0] value;
    // The message is large, and arrives in this lane.
    pin_t large_;
    // All of the range before the part is in memory, which receive windows are to hear of.
    logic reports;
  } walk_request_t;

  typedef struct packed {
    logic done;
    logic refused;
    logic [34:0] total;
    logic [63:0] address;
  } walk_result_t;

  typedef enum logic [3:0] {
    DmaWriteFrame,
    DmaWriteHeld,
    DmaWriteData,
    DmaReadFrame,
    DmaReadLine,
    DmaInterrupt,
    // Gives a frame's place in the receive buffer back.
    DmaRelease,
    // From the receive buffer to `address` of the hold buffer.
    DmaHold,
    // Keeps the next frame waiting until the writes before this have left, as a read for it would.
    DmaOrder,
    // The same, and puts `data` into the transmit buffer.
    DmaFill
  } dma_operation_e;

  typedef struct packed {
    logic valid;
    dma_operation_e operation;
    logic [63:0] address;
    logic [12:0] length;
    // In a buffer; or a line, a vector or a received frame.
    position_t position;
    logic [255:0] data;
  } dma_t;

  typedef enum logic [2:0] {
    CqComplete,
    CqArm,
    CqExists,
    CqCreate,
    CqDestroy
  } cq_operation_e;

  typedef struct packed {
    logic valid;
    cq_operation_e operation;
    logic [31:0] index;
    completion_t completion;
    logic solicited;
    logic [11:0] owner;
    logic [15:0] consumed;
    host_ring_t ring;
    logic [$clog2(EventRings)-1:0] event_ring;
  } cq_request_t;

  typedef enum logic [2:0] {
    SrqGet,
    SrqTake,
    SrqPost,
    SrqArm,
    SrqCreate,
    SrqDestroy
  } srq_operation_e;

  typedef struct packed {
    logic valid;
    srq_operation_e operation;
    logic [31:0] index;
    logic [11:0] owner;
    logic [19:0] domain;
    // A doorbell's count, or a limit.
    logic [31:0] number;
    host_ring_t ring;
  } srq_request_t;

  typedef struct packed {
    logic done;
    logic refused;
    // Its next receive.
    work_t work;
    logic [19:0] domain;
    logic is_kernel_s;
    logic [31:0] limit;
  } srq_result_t;

  typedef struct packed {
    logic done;
    logic refused;
  } result_t;

  typedef enum logic [2:0] {
    // Gives the bus address of `offset`, unless no window holds its page.
    FlowLook,
    // A WRITE has filled the `length` bytes before `offset`.
    FlowReport,
    FlowLease,
    FlowArm,
    // The slot's QP lets go of it.
    FlowDetach,
    FlowDestroy
  } flow_operation_e;

  typedef struct packed {
    logic valid;
    flow_operation_e operation;
    flow_t index;
    // A QP's place in its table, or a key.
    logic [31:0] owner;
    // For a window, those of its record.
    pages_t pages;
    generation_t generation;
    logic [63:0] offset;
    logic [31:0] length;
    logic [$clog2(TidEntries)-1:0] first_entry;
    logic [$clog2(TidEntries):0] entries;
    // What a window's record is to show as its generation.
    logic [15:0] stamp;
  } flow_request_t;

  typedef struct packed {
    logic done;
    logic refused;
    logic [63:0] address;
  } flow_result_t;

  typedef struct packed {
    logic valid;
    flow_t slot;
  } lease_t;

  // What became of a packet that is ahead of its turn.
  typedef enum logic [1:0] {
    MarkMissing,
    MarkPlaced,
    MarkHeld,
    // A READ or an atomic that is held.
    MarkHeldRead
  } mark_e;

  typedef struct packed {
    mark_e kind;
    hold_t hold;
  } mark_t;

  // None of this waits but a purge. A mark that is read comes a cycle later.
  typedef struct packed {
    logic lane;
    logic [$clog2(Window)-1:0] psn;
    logic writes;
    mark_t mark;
    // Takes the hold of `mark` for `packet`, or frees it, or all of the lane's.
    logic takes;
    logic frees;
    logic purges;
    packet_t packet;
  } hold_request_t;

  typedef struct packed {
    mark_t mark;
    logic purged;
    // A small hold that is free, and a large one.
    logic [1:0] has_room;
    hold_t [1:0] free;
  } hold_result_t;

  // Where in the hold buffer a hold's payload is: first 4 KiB for each large one, then the others.
  function automatic position_t position_of(hold_t hold);
    return position_t'(int'(hold) < LargeHolds ? int'(hold) * 4096
        : LargeHolds * 4096 + int'(hold) * Tail);
  endfunction

  typedef enum logic [1:0] {
    ObjectQp,
    ObjectCq,
    ObjectSrq,
    ObjectPort
  } object_e;

  typedef struct packed {
    logic valid;
    object_e kind;
    logic [23:0] object;
    events_t events;
    logic [$clog2(EventRings)-1:0] ring;
  } event_request_t;

  // A READ or an atomic that the responder has carried out, or is carrying out.
  typedef struct packed {
    logic is_atomic;
    psn_t psn;
    // An atomic's original value is in place of the address.
    sge_t range;
  } record_t;

  typedef struct packed {
    logic valid;
    // The top bit is set for the ring of repairs.
    logic [4:0] index;
    record_t record;
  } record_write_t;

  typedef struct packed {
    logic valid;
    logic [19:0] domain;
    path_t path;
  } handle_t;

endpackage
