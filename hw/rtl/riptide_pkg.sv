// SPDX-License-Identifier: BSD-2-Clause

// The core's own types: its contexts, and the calls between its blocks.
//
// A call is a request that its caller holds, unchanged, until the result says `done`. A request is
// all zeros while it is not `valid`, so those of several callers are merged by OR.
package riptide_pkg;
  import riptide_abi_pkg::*;

  localparam int MaxSges = 8;
  localparam int MaxWorkEntries = 32768;
  localparam int MaxCompletionEntries = 1 << 18;
  localparam int MaxMtu = 9000;
  localparam int MaxReads = 16;
  localparam int Sources = 16;
  localparam int EventRings = 8;

  // The two frame buffers are rings of this many address bits, and as many bytes.
  localparam int RxBits = 17;
  localparam int TxBits = 16;
  // The frames that each can hold.
  localparam int RxFrames = 128;
  localparam int TxFrames = 32;
  // The DMA reads that can be in flight.
  localparam int Tags = 64;
  // The 64-byte lines of the cache.
  localparam int Lines = 512;

  localparam logic [31:0] DmaKey = 32'hff;
  localparam logic [31:0] MaxMessage = 32'h8000_0000;

  typedef logic [23:0] psn_t;
  typedef logic [15:0] index_t;
  typedef logic [13:0] length_t;
  typedef logic [RxBits-1:0] position_t;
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

  function automatic logic time_before(time_t a, time_t b);
    return signed'(time_t'(a - b)) < 0;
  endfunction

  function automatic psn_t packet_count(logic [31:0] length, logic [3:0] mtu_shift);
    return length == 0 ? 24'd1 : psn_t'((length - 32'd1) >> mtu_shift) + 24'd1;
  endfunction

  // Memory

  typedef struct packed {
    logic [51:0] root;
    logic [29:0] offset;
    logic [4:0]  shift;
    logic [1:0]  depth;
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

  // Packets

  typedef enum logic [3:0] {
    OpSend,
    OpWrite,
    OpRead,
    OpCompareSwap,
    OpFetchAdd,
    // FLUSH and ATOMIC WRITE, which are refused.
    OpUnsupported,
    OpReadResponse,
    OpAck,
    OpAtomicAck
  } operation_e;

  // A BTH opcode, taken apart.
  typedef struct packed {
    logic known;
    logic [1:0] service;
    operation_e operation;
    logic first;
    logic last;
    logic immediate;
    logic invalidate;
    // The bytes of the headers after the BTH.
    logic [4:0] extension;
  } decoded_t;

  localparam logic [4:0] CodeWriteFirst = 5'h06;
  localparam logic [4:0] CodeRead = 5'h0c;
  localparam logic [4:0] CodeResponseFirst = 5'h0d;
  localparam logic [4:0] CodeResponseMiddle = 5'h0e;
  localparam logic [4:0] CodeResponseLast = 5'h0f;
  localparam logic [4:0] CodeResponseOnly = 5'h10;
  localparam logic [4:0] CodeAck = 5'h11;
  localparam logic [4:0] CodeAtomicAck = 5'h12;
  localparam logic [4:0] CodeCompareSwap = 5'h13;
  localparam logic [4:0] CodeFetchAdd = 5'h14;
  localparam logic [4:0] CodeInvalidateLast = 5'h16;
  localparam logic [4:0] CodeInvalidateOnly = 5'h17;
  localparam logic [4:0] CodeFlush = 5'h1c;
  localparam logic [4:0] CodeAtomicWrite = 5'h1d;

  function automatic decoded_t decode(logic [7:0] opcode);
    logic [4:0] code = opcode[4:0];
    // SEND and WRITE each have six codes: first, middle, last, last with immediate, only, and only
    // with immediate.
    logic [4:0] step = code < CodeWriteFirst ? code : code - CodeWriteFirst;
    decoded_t decoded = '{known: 1'b1, operation: OpSend, first: 1'b1, last: 1'b1, default: '0};
    unique case (code) inside
      [5'h00 : CodeRead - 5'd1]: begin
        decoded.operation = code < CodeWriteFirst ? OpSend : OpWrite;
        decoded.first = step == 0 || step >= 4;
        decoded.last = step >= 2;
        decoded.immediate = step == 3 || step == 5;
        decoded.extension = (code >= CodeWriteFirst && decoded.first ? 5'd16 : 5'd0)
            + (decoded.immediate ? 5'd4 : 5'd0);
      end
      CodeRead: {decoded.operation, decoded.extension} = {OpRead, 5'd16};
      [CodeResponseFirst : CodeResponseOnly]: begin
        decoded.operation = OpReadResponse;
        decoded.first = code == CodeResponseFirst || code == CodeResponseOnly;
        decoded.last = code >= CodeResponseLast;
        decoded.extension = code == CodeResponseMiddle ? 5'd0 : 5'd4;
      end
      CodeAck: {decoded.operation, decoded.extension} = {OpAck, 5'd4};
      CodeAtomicAck: {decoded.operation, decoded.extension} = {OpAtomicAck, 5'd12};
      CodeCompareSwap: {decoded.operation, decoded.extension} = {OpCompareSwap, 5'd28};
      CodeFetchAdd: {decoded.operation, decoded.extension} = {OpFetchAdd, 5'd28};
      CodeInvalidateLast, CodeInvalidateOnly: begin
        decoded.first = code == CodeInvalidateOnly;
        {decoded.invalidate, decoded.extension} = {1'b1, 5'd4};
      end
      CodeFlush: {decoded.operation, decoded.extension} = {OpUnsupported, 5'd20};
      CodeAtomicWrite: {decoded.operation, decoded.extension} = {OpUnsupported, 5'd24};
      default: decoded.known = 1'b0;
    endcase
    unique case (opcode[7:5])
      3'd0: decoded.service = 2'(ServiceRc);
      3'd1: {decoded.service, decoded.known} = {2'(ServiceUc), code < CodeRead};
      3'd3: begin
        {decoded.service, decoded.known} = {2'(ServiceUd), code == 5'h04 || code == 5'h05};
        decoded.extension += 5'd8;
      end
      default: decoded.known = 1'b0;
    endcase
    return decoded;
  endfunction

  localparam logic [7:0] SyndromeAck = 8'h1f;
  localparam logic [7:0] SyndromeRnr = 8'h20;
  localparam logic [7:0] SyndromeSequence = 8'h60;
  localparam logic [7:0] SyndromeInvalid = 8'h61;
  localparam logic [7:0] SyndromeAccess = 8'h62;
  localparam logic [7:0] SyndromeOperational = 8'h63;

  // The 28 bytes after a BTH, first byte highest, as each kind of packet has them.
  typedef union packed {
    struct packed {
      logic [63:0] address;
      logic [31:0] key;
      logic [31:0] length;
      logic [31:0] immediate;
      logic [63:0] rest;
    } rdma;
    struct packed {
      logic [63:0] address;
      logic [31:0] key;
      logic [63:0] value;
      logic [63:0] compare;
    } atomic;
    struct packed {
      logic [31:0]  qkey;
      logic [31:0]  source_qp;
      logic [31:0]  immediate;
      logic [127:0] rest;
    } datagram;
    struct packed {
      logic [7:0] syndrome;
      psn_t msn;
      logic [63:0] original;
      logic [127:0] rest;
    } ack;
    // An immediate or a key, with nothing before it.
    struct packed {
      logic [31:0]  word;
      logic [191:0] rest;
    } plain;
  } extension_t;

  function automatic logic [31:0] swap32(logic [31:0] word);
    return {<<8{word}};
  endfunction

  // A frame in the receive buffer. One that is not RoCE is all payload, of the service `Ethernet`.
  typedef struct packed {
    decoded_t opcode;
    logic solicited;
    logic ack_request;
    psn_t psn;
    extension_t extension;
    position_t ip_header;
    position_t payload;
    length_t length;
    logic is_ipv6;
    logic has_vlan;
    logic [15:0] vlan;
    logic [127:0] source_ip;
    // The entries of the source table that it is addressed to.
    logic [Sources-1:0] sources;
  } packet_t;

  typedef struct packed {
    logic valid;
    logic [127:0] ip;
    logic [47:0] mac;
    logic has_vlan;
    logic [11:0] vlan;
  } source_t;

  typedef struct packed {
    logic is_open;
    logic promiscuous;
    logic [47:0] mac;
    length_t mtu;
    logic [23:0] qp;
  } port_t;

  // What a frame's sender hears once its payload has been read.
  typedef struct packed {
    logic [23:0] qp;
    logic [7:0] generation;
    psn_t psn;
    index_t index;
    logic is_request;
    logic failed;
  } sent_t;

  // A frame to send, whose payload has been asked for.
  typedef struct packed {
    logic valid;
    // Its payload was refused half-way.
    logic discard;
    logic is_ethernet;
    // Whether its sender hears of it even if all goes well.
    logic reports;
    sent_t sender;
    path_t path;
    logic [7:0] opcode;
    logic solicited;
    logic ack_request;
    logic [23:0] remote_qp;
    extension_t extension;
    length_t length;
  } frame_t;

  // Calls

  // A line of host memory, through the cache. A line is known by its generation, kind and number.
  typedef struct packed {
    logic valid;
    // Only look, and give `hit`.
    logic probe;
    // Read afresh.
    logic fresh;
    generation_t generation;
    logic [2:0] kind;
    logic [23:0] number;
    logic [63:0] address;
    // If not zero: also fetch the next number, from this many bytes on.
    logic [8:0] ahead;
  } line_request_t;

  typedef struct packed {
    logic done;
    logic hit;
    logic failed;
    logic [511:0] data;
  } line_result_t;

  typedef struct packed {
    logic valid;
    pages_t pages;
    generation_t generation;
    // Tells a QP's two rings apart.
    logic is_receive;
    logic [63:0] offset;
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
    logic [63:0] value;
  } walk_request_t;

  typedef struct packed {
    logic done;
    logic refused;
    logic [34:0] total;
    logic [63:0] address;
  } walk_result_t;

  typedef enum logic [2:0] {
    DmaWriteFrame,
    DmaWriteData,
    DmaReadFrame,
    DmaReadLine,
    DmaInterrupt,
    // Gives a frame's place in the receive buffer back.
    DmaRelease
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
    logic [3:0] index;
    record_t record;
  } record_write_t;

  typedef struct packed {
    logic valid;
    logic [19:0] domain;
    path_t path;
  } handle_t;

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
    UnitRespond
  } unit_e;

  // How a unit's turn is going.
  typedef struct packed {
    logic done;
    // With `done`: the packet is to come again, since more must be done before it.
    logic keeps_packet;
    counts_t counts;
    events_t events;
  } progress_t;

endpackage
