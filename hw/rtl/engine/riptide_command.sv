// SPDX-License-Identifier: BSD-2-Clause

// The command ring. One turn reads a command, so that the engine can load the QP that it names, and
// another carries it out.
module riptide_command
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_stream_pkg::*;
#(
    parameter int Qps = 1024,
    parameter int Handles = 256,
    parameter int Contexts = 240,
    parameter capabilities_t Without = '0
) (
    input logic clk_i,
    input logic rst_i,
    input logic active_i,

    input  logic [63:12] ring_i,
    input  logic [ 15:0] posted_i,
    output logic         is_waiting_o,
    // A command has been read, and may be about this QP.
    output logic         is_loaded_o,
    output logic [ 23:0] number_o,
    // The ring could not be read.
    output logic         is_fatal_o,

    input  qp_t         qp_i,
    output qp_t         qp_o,
    output configure_t  configure_o,
    output progress_t   progress_o,
    input  logic        is_fenced_i,
    input  generation_t generation_i,
    input  lease_t      lease_i,
    input  logic        may_select_i,

    output line_request_t line_o,
    input  line_result_t  line_i,
    output dma_t          dma_o,
    input  logic          dma_ready_i,
    output cq_request_t   cq_o,
    input  result_t       cq_i,
    output srq_request_t  srq_o,
    input  srq_result_t   srq_i,
    output key_request_t  key_o,
    input  key_result_t   key_i,
    output flow_request_t flow_o,
    input  flow_result_t  flow_i,

    // The tables that only commands write. `index_o` is the entry of each.
    output logic    [          31:0] index_o,
    input  handle_t                  handle_i,
    output logic                     writes_handle_o,
    output handle_t                  handle_o,
    output source_t [   Sources-1:0] sources_o,
    input  logic    [EventRings-1:0] event_rings_i,
    output logic                     configures_ring_o,
    output logic                     enables_ring_o,
    output logic    [         63:12] ring_address_o,

    input  stream_t  stream_i,
    output binding_t binding_o,

    // The pool of replay records, which a QP claims a block of.
    input  logic   has_block_i,
    input  index_t block_i,
    output logic   takes_block_o,
    output logic   frees_block_o
);
  localparam int Entries = 16;
  localparam int ConnectionEntries = 64;
  localparam int BodyBytes = $bits(create_qp_t) / 8;
  localparam int ReplyOffset = 256 - $bits(reply_t) / 8;

  typedef enum logic [2:0] {
    Read,
    Judge,
    FirstCall,
    SecondCall,
    ThirdCall,
    Apply,
    Fence,
    Reply
  } state_e;

  state_e state_q;
  logic [15:0] done_q;
  // The 8 bytes of the slot that are being read.
  logic [4:0] word_q;
  command_header_t header_q;
  logic [8*BodyBytes-1:0] body_q;
  logic [63:0] masked;
  logic has_surplus_q, is_last_word, is_read, is_qp, leaves, takes_attributes, needs_block, unused;
  logic [7:0] outcome_q, verdict, opcode, target;
  logic [31:0] number, limit_q;
  logic [63:0] slot;
  logic phase;
  reply_t reply;

  destroy_t destroy;
  create_event_ring_t create_ring;
  create_cq_t create_cq;
  create_qp_t create_qp;
  modify_qp_t modify;
  query_qp_t query;
  create_srq_t create_srq;
  arm_srq_t arm_srq;
  write_key_t write_key;
  write_address_handle_t write_handle;
  write_source_t write_source;
  write_flow_t write_flow;
  bind_stream_t bind_stream;

  assign destroy = $bits(destroy)'(body_q);
  assign create_ring = $bits(create_ring)'(body_q);
  assign create_cq = $bits(create_cq)'(body_q);
  assign create_qp = body_q;
  assign modify = $bits(modify)'(body_q);
  assign query = $bits(query)'(body_q);
  assign create_srq = $bits(create_srq)'(body_q);
  assign arm_srq = $bits(arm_srq)'(body_q);
  assign write_key = $bits(write_key)'(body_q);
  assign write_handle = $bits(write_handle)'(body_q);
  assign write_source = $bits(write_source)'(body_q);
  assign write_flow = $bits(write_flow)'(body_q);
  assign bind_stream = $bits(bind_stream)'(body_q);

  assign opcode = header_q.opcode;
  assign target = opcode == OpcodeDestroy ? destroy.table_ : '1;
  assign slot = {ring_i, done_q[3:0], 8'b0};
  assign phase = !done_q[$clog2(Entries)];
  assign is_waiting_o = posted_i != done_q && posted_i - done_q <= 16'(Entries);
  assign is_loaded_o = state_q != Read;
  assign number = opcode == OpcodeCreateQp ? create_qp.number
      : opcode == OpcodeModifyQp ? modify.number
      : opcode == OpcodeWriteFlow ? write_flow.owner
      : opcode == OpcodeBindStream ? bind_stream.qp : query.number;
  assign number_o = number[23:0];
  assign is_qp = qp_i.valid && 32'(qp_i.setup.number) == number;
  assign leaves = target == TableQp || opcode == OpcodeModifyQp && modify.to == QpStateReset;
  assign takes_attributes = opcode == OpcodeModifyQp
      && !(modify.to inside {QpStateReset, QpStateError});
  assign needs_block = takes_attributes && modify.attributes.responder_reads != 0
      && !qp_i.responder.has_records;
  assign index_o = opcode == OpcodeCreateEventRing ? create_ring.index
      : opcode == OpcodeWriteAddressHandle ? write_handle.index
      : opcode == OpcodeWriteSource ? write_source.index : destroy.id;
  assign unused = ^{srq_i, key_i, handle_i, line_i, flow_i, stream_i};

  function automatic logic ring_fits(ring_t ring, int most, int least_slot, int most_slot,
      logic is_list);
    logic [63:0] size = (64'(ring.entries[18:0]) << slot_shift(ring.slot_size))
        + (most_slot == 32 ? 64'd4 : 64'd0);
    return ring.entries != 0 && ring.entries <= most
        && (is_list || (ring.entries & (ring.entries - 1)) == 0)
        && ring.slot_size >= least_slot && ring.slot_size <= most_slot
        && (ring.slot_size & (ring.slot_size - 1)) == 0
        && ring.pages.offset[11:0] == 0 && pages_fit(ring.pages, size);
  endfunction

  function automatic logic [3:0] slot_shift(logic [31:0] size);
    return size >= 256 ? 4'd8 : size >= 128 ? 4'd7 : size >= 64 ? 4'd6 : 4'd5;
  endfunction

  function automatic host_ring_t load_ring(ring_t ring);
    return '{load_pages(ring.pages), 18'(ring.entries - 1), slot_shift(ring.slot_size)};
  endfunction

  function automatic logic ends_by(int bits);
    return body_q >> bits == 0;
  endfunction

  function automatic logic [7:0] judge_modify(qp_attributes_t given);
    logic has_mtu = given.mtu_shift inside {[8 : 12]} || 8'(qp_i.setup.service) > ServiceUc
        && given.mtu_shift == 0;
    logic keeps_mtu = 8'(qp_i.state) < QpStateReadyToReceive
        || given.mtu_shift == qp_i.attributes.mtu_shift;
    if (!modify_qp_ok(modify) || !ends_by($bits(modify)) || !is_qp || modify.to > QpStateError)
      return OutcomeInvalid;
    if (!takes_attributes) return OutcomeDone;
    if (modify.from != 8'(qp_i.state) || is_state(qp_i, QpStateError)) return OutcomeWrongState;
    if (!qp_attributes_ok(given) || modify.to >= QpStateReadyToReceive && !(has_mtu && keeps_mtu)
        || (given.timeout | given.rnr_timer) > 31
        || (given.retries | given.rnr_retries) > 7 || given.requester_reads > 8'(MaxReads)
        || given.responder_reads > 8'(MaxReads)
        || (given.remote_qp | given.send_psn | given.receive_psn) >> 24 != 0) begin
      return OutcomeInvalid;
    end
    return needs_block && !has_block_i ? OutcomeExhausted : OutcomeDone;
  endfunction

  function automatic logic [7:0] judge_binding();
    if (!bind_stream_ok(bind_stream) || !ends_by($bits(bind_stream)) || !is_qp
        || bind_stream.port != 0 || 8'(qp_i.setup.service) > ServiceUc
        || !(bind_stream.buffer_size inside {[1 : MaxFrame]})
        || bind_stream.buffers > MaxBuffers || $countones(bind_stream.buffers[12:0]) != 1) begin
      return OutcomeInvalid;
    end
    if (stream_i.is_bound) return OutcomeBusy;
    return is_state(qp_i, QpStateReadyToSend) && !qp_i.is_streaming
        && qp_i.requester.oldest == qp_i.requester.posted ? OutcomeDone : OutcomeWrongState;
  endfunction

  // What can be told of a command without a call.
  always_comb begin
    automatic logic is_good = 1'b0;
    automatic logic is_known = 1'b1;
    verdict = OutcomeDone;
    unique case (opcode)
      OpcodeDestroy: begin
        is_good = destroy_ok(destroy) && ends_by($bits(destroy));
        unique case (target)
          TableQp: is_good &= is_qp;
          TableCq, TableSrq, TableKey: ;
          TableFlow: is_good &= index_o < FlowSlots && !Without.flows;
          TableAddressHandle: is_good &= handle_i.valid;
          TableSource: is_good &= index_o < Sources
              && sources_o[index_o[$clog2(Sources)-1:0]].valid;
          TableEventRing: is_good &= index_o < EventRings
              && event_rings_i[index_o[$clog2(EventRings)-1:0]];
          TableMember: is_good = 1'b0;
          default: if (is_good) verdict = OutcomeUnsupported;
        endcase
      end
      OpcodeCreateEventRing:
      is_good = create_event_ring_ok(create_ring) && ends_by($bits(create_ring))
          && create_ring.address[11:0] == 0
          && index_o < EventRings && !event_rings_i[index_o[$clog2(EventRings)-1:0]];
      OpcodeCreateCq:
      is_good = create_cq_ok(create_cq) && ends_by($bits(create_cq))
          && create_cq.context_ < Contexts
          && ring_fits(create_cq.ring, MaxCompletionEntries, 32, 32, 1'b0)
          && create_cq.event_ring < EventRings
          && event_rings_i[create_cq.event_ring[$clog2(EventRings)-1:0]];
      OpcodeCreateQp:
      is_good = create_qp_ok(create_qp) && !qp_i.valid
          && create_qp.number inside {[1 : 32'hff_fffe]}
          && create_qp.service <= (Without.ethernet ? ServiceUd : ServiceEthernet)
          && create_qp.context_ < Contexts && create_qp.domain >> 20 == 0
          && ring_fits(create_qp.send_ring, MaxWorkEntries, 64, 256, 1'b0)
          && (create_qp.srq != '1 || ring_fits(create_qp.receive_ring, MaxWorkEntries, 32, 256,
          1'b0));
      OpcodeModifyQp: {is_good, verdict} = {1'b1, judge_modify(modify.attributes)};
      OpcodeBindStream: {is_good, verdict} = {1'b1, judge_binding()};
      OpcodeQueryQp: is_good = query_qp_ok(query) && ends_by($bits(query)) && is_qp;
      OpcodeCreateSrq:
      is_good = create_srq_ok(create_srq) && ends_by($bits(create_srq))
          && create_srq.context_ < Contexts
          && create_srq.domain >> 20 == 0 && ring_fits(create_srq.ring, MaxWorkEntries + 1, 32, 256,
          1'b1);
      OpcodeArmSrq: is_good = ends_by($bits(arm_srq));
      OpcodeQuerySrq: is_good = ends_by(32);
      OpcodeWriteKey: begin
        is_good = write_key_ok(write_key) && ends_by($bits(write_key))
            && write_key.domain >> 20 == 0 && write_key.kind <= KeyKindWindow2;
        if (is_good && write_key.kind inside {KeyKindWindow1, KeyKindWindow2})
          verdict = OutcomeUnsupported;
      end
      OpcodeWriteAddressHandle: is_good = ends_by($bits(write_handle)) && index_o < Handles
          && write_handle.domain >> 20 == 0;
      OpcodeWriteSource: is_good = write_source_ok(write_source) && ends_by($bits(write_source))
          && index_o < Sources;
      OpcodeWriteFlow: begin
        is_good = write_flow_ok(write_flow) && ends_by($bits(write_flow))
            && write_flow.index < FlowSlots
            && 33'(write_flow.first_entry) + 33'(write_flow.entries) <= 33'(TidEntries);
        if (write_flow.kind == FlowKindConnection) begin
          is_good &= write_flow.entries == ConnectionEntries && is_qp && 8'(qp_i.setup.service) <=
              ServiceUc
              && (!lease_i.valid || lease_i.slot == flow_t'(write_flow.index));
        end else begin
          is_good &= write_flow.kind == FlowKindWindow
              && write_flow.length inside {[1 : MaxMessage]}
              && write_flow.record.offset[2:0] == 0 && pages_fit(write_flow.record, 64'd8);
        end
      end
      default: {is_known, verdict} = {1'b0, OutcomeUnsupported};
    endcase
    if (Without.flows && opcode == OpcodeWriteFlow || Without.streams && opcode == OpcodeBindStream)
      verdict = OutcomeUnsupported;
    if (verdict == OutcomeDone && !is_good || is_known && has_surplus_q) verdict = OutcomeInvalid;
    if (!command_header_ok(header_q) || header_q.phase != 8'(phase)
        || header_q.length > 16'(ReplyOffset - 16)) verdict = OutcomeInvalid;
  end

  always_comb begin
    reply = '{outcome: outcome_q, phase: 8'(phase), default: '0};
    if (outcome_q == OutcomeDone && opcode == OpcodeQuerySrq) reply.limit = limit_q;
    if (outcome_q == OutcomeDone && opcode == OpcodeQueryQp) begin
      {reply.state, reply.send_psn, reply.receive_psn} = {8'(qp_i.state), 32'(qp_i.requester.sent),
          32'(qp_i.responder.expected)};
      reply.draining =
          8'(is_state(qp_i, QpStateSendDrain) && qp_i.requester.oldest != qp_i.requester.begun);
    end
    {line_o, dma_o, cq_o, srq_o, key_o, flow_o} = '0;
    if (active_i) begin
      unique case (state_q)
        Read: line_o = '{valid: 1'b1, fresh: 1'b1, stays: !is_last_word && word_q[2:0] != '1,
            address: slot | 64'({word_q, 3'b0}), default: '0};
        FirstCall: begin
          // An SRQ outlives the QP, and only a completion gives it its slot back.
          if (leaves && qp_i.setup.has_srq && qp_i.responder.holds)
            cq_o = failed_receive(qp_i, qp_i.responder.held_slot, StatusFlushed);
          if (target == TableCq)
            {cq_o.valid, cq_o.operation, cq_o.index} = {1'b1, CqDestroy, destroy.id};
          if (target == TableSrq)
            {srq_o.valid, srq_o.operation, srq_o.index} = {1'b1, SrqDestroy, destroy.id};
          if (target == TableKey)
            {key_o.valid, key_o.operation, key_o.key} = {1'b1, KeyDestroy, destroy.id};
          unique case (opcode)
            OpcodeCreateCq: begin
              {cq_o.valid, cq_o.operation, cq_o.index, cq_o.ring} =
                  {1'b1, CqCreate, create_cq.index, load_ring(create_cq.ring)};
              {cq_o.owner, cq_o.event_ring} =
                  {create_cq.context_[11:0], create_cq.event_ring[$clog2(EventRings)-1:0]};
            end
            OpcodeCreateQp: {cq_o.valid, cq_o.operation, cq_o.index} =
                {1'b1, CqExists, create_qp.send_cq};
            OpcodeCreateSrq: srq_o = '{1'b1, SrqCreate, create_srq.index, create_srq.context_[11:0],
                create_srq.domain[19:0], '0, load_ring(create_srq.ring)};
            OpcodeArmSrq, OpcodeQuerySrq: srq_o = '{1'b1, opcode == OpcodeArmSrq ? SrqArm : SrqGet,
                arm_srq.index, '0, '0, arm_srq.limit, '0};
            OpcodeWriteKey:
            key_o = '{
                1'b1, KeyWrite, '{write_key.domain[19:0], 1'b0}, write_key.key, write_key.address,
                    write_key.length,
                write_key.access, write_key.pages, write_key.kind == KeyKindFastRegion
            };
            default: ;
          endcase
        end
        SecondCall:
        if (opcode == OpcodeCreateQp) begin
          {cq_o.valid, cq_o.operation, cq_o.index} = {1'b1, CqExists, create_qp.receive_cq};
        end else if (opcode == OpcodeWriteFlow) begin
          flow_o = '{
              1'b1, FlowArm, flow_t'(write_flow.index), write_flow.owner,
                  load_pages(write_flow.record), generation_i,
              write_flow.address, write_flow.length,
                  $bits(flow_o.first_entry)'(write_flow.first_entry),
              $bits(flow_o.entries)'(write_flow.entries), write_flow.generation
          };
          if (write_flow.kind == FlowKindConnection)
            {flow_o.operation, flow_o.owner} = {FlowLease, number & 32'(Qps - 1)};
        end else if (target == TableFlow) begin
          {flow_o.valid, flow_o.operation, flow_o.index} = {1'b1, FlowDestroy, flow_t'(destroy.id)};
        end else if (leaves && lease_i.valid) begin
          {flow_o.valid, flow_o.operation, flow_o.index} = {1'b1, FlowDetach, lease_i.slot};
        end
        ThirdCall: if (opcode == OpcodeCreateQp && create_qp.srq != '1) {srq_o.valid,
            srq_o.operation, srq_o.index} = {1'b1, SrqGet, create_qp.srq};
        Reply: dma_o = '{1'b1, DmaWriteData, slot | 64'(ReplyOffset), 13'd32, '0, reply};
        default: ;
      endcase
    end
  end

  logic applies;
  assign applies = active_i && state_q == Apply;
  assign writes_handle_o = applies
      && (opcode == OpcodeWriteAddressHandle || target == TableAddressHandle);
  assign handle_o = '{opcode != OpcodeDestroy, write_handle.domain[19:0], write_handle.path};
  assign configures_ring_o = applies
      && (opcode == OpcodeCreateEventRing || target == TableEventRing);
  assign enables_ring_o = opcode != OpcodeDestroy;
  assign ring_address_o = create_ring.address[63:12];
  assign binding_o = '{applies && opcode == OpcodeBindStream, bind_stream};
  assign takes_block_o = applies && needs_block;
  assign frees_block_o = applies && leaves && qp_i.responder.has_records;

  assign configure_o.creates = applies && opcode == OpcodeCreateQp;
  assign configure_o.setup = '{
      number: create_qp.number[23:0],
      owner: create_qp.context_[11:0],
      who: '{create_qp.domain[19:0], create_qp.flags.privileged},
      service: create_qp.service[1:0],
      send_ring: load_ring(create_qp.send_ring),
      receive_ring: load_ring(create_qp.receive_ring),
      has_srq: create_qp.srq != '1,
      srq: create_qp.srq[15:0],
      send_cq: create_qp.send_cq[15:0],
      receive_cq: create_qp.receive_cq[15:0]
  };
  assign configure_o.modifies = applies && takes_attributes;
  assign configure_o.attributes = modify.attributes;

  always_comb begin
    qp_o = qp_i;
    if (state_q == Apply && opcode == OpcodeCreateQp) begin
      qp_o = '0;
      {qp_o.valid, qp_o.generation} = {1'b1, generation_i};
    end else if (state_q == Apply && leaves) begin
      {qp_o.state, qp_o.requester, qp_o.responder, qp_o.is_streaming} = '0;
      {qp_o.cq_failed, qp_o.notify_drained, qp_o.last_receive_reported, qp_o.gaps,
          qp_o.rate.is_slowed} = '0;
      // Its counts start again, so the cache must not know its slots.
      {qp_o.valid, qp_o.generation} = {opcode != OpcodeDestroy, generation_i};
    end else if (state_q == Apply && opcode == OpcodeWriteFlow
        && write_flow.kind == FlowKindConnection) begin
      {qp_o.gaps, qp_o.requester.is_stalled} = '0;
    end else if (state_q == Apply && opcode == OpcodeBindStream) begin
      {qp_o.is_streaming, qp_o.requester} = {1'b1, restart('0, '0, qp_i.requester.sent)};
      qp_o.requester.generation = qp_i.requester.generation;
    end else if (state_q == Apply && opcode == OpcodeModifyQp) begin
      qp_o.state = modify.to[2:0];
      if (modify.to != 8'(qp_i.state))
        qp_o.notify_drained = modify.to == QpStateSendDrain && modify.notify_drained != 0;
      if (takes_attributes) begin
        qp_o.requester.blocked = 1'b0;
        if (needs_block) {qp_o.responder.has_records, qp_o.responder.block} = {1'b1, block_i};
        if (8'(qp_i.state) < QpStateReadyToReceive) begin
          {qp_o.responder.expected, qp_o.may_select} = {modify.attributes.receive_psn[23:0],
              may_select_i && is_service(qp_i, ServiceRc)};
          qp_o.responder.acknowledged = modify.attributes.receive_psn[23:0] - 24'd1;
        end
        if (8'(qp_i.state) < QpStateReadyToSend) begin
          qp_o.requester = restart(qp_i.requester.posted, qp_i.requester.oldest,
              modify.attributes.send_psn[23:0]);
          qp_o.requester.generation = qp_i.requester.generation;
        end
      end
    end
  end

  // The bytes of a slot past its body's length count as zeros.
  logic [16:0] slot_end;
  assign slot_end = 17'(header_q.length) + 17'd16;
  assign is_last_word = word_q == '1 || word_q != 0 && slot_end <= 17'({word_q, 3'b0}) + 17'd8;
  assign is_read = line_i.done && is_last_word;

  always_comb begin
    automatic logic is_whole = word_q == 0 || slot_end[16:3] > 14'(word_q);
    for (int i = 0; i < 8; i++)
      masked[8*i+:8] = is_whole || 3'(i) < slot_end[2:0] ? line_i.word[8*i+:8] : '0;
  end

  assign progress_o = '{done: state_q == Read ? is_read : state_q == Reply && dma_ready_i,
      default: '0};

  always_ff @(posedge clk_i) begin
    if (active_i) begin
      unique case (state_q)
        Read:
        if (line_i.done) begin
          if (word_q == 0) {has_surplus_q, body_q} <= '0;
          for (int i = 0; i < 2; i++) if (word_q == 5'(i)) header_q[64*i+:64] <= masked;
          for (int i = 0; i < BodyBytes / 8; i++)
            if (word_q == 5'(2 + i)) body_q[64*i+:64] <= masked;
          if (word_q >= 5'(2 + BodyBytes / 8) && masked != 0) has_surplus_q <= 1'b1;
          word_q <= is_read ? '0 : word_q + 1;
          if (is_read) state_q <= Judge;
          if (line_i.failed) is_fatal_o <= 1'b1;
        end
        Judge: {outcome_q, state_q} <= {verdict, verdict == OutcomeDone ? FirstCall : Reply};
        FirstCall, SecondCall, ThirdCall:
        if (cq_i.done || srq_i.done || key_o.valid && key_i.done || flow_i.done
            || !(cq_o.valid || srq_o.valid || key_o.valid || flow_o.valid)) begin
          if (srq_i.done) limit_q <= srq_i.limit;
          state_q <= state_q == ThirdCall ? Apply : state_q == FirstCall ? SecondCall : ThirdCall;
          if (cq_i.done && cq_i.refused && !leaves || srq_i.done && srq_i.refused || key_o.valid
              && key_i.refused
              || flow_i.done && flow_i.refused) begin
            {outcome_q, state_q} <= {OutcomeInvalid, Reply};
          end
        end
        Apply: begin
          state_q <= Fence;
          for (int i = 0; i < Sources; i++) begin
            if ((opcode == OpcodeWriteSource || target == TableSource)
                && index_o[$clog2(Sources)-1:0] == $clog2(Sources)'(i)) begin
              sources_o[i] <= '{opcode != OpcodeDestroy, write_source.ip, write_source.mac,
                  write_source.vlan != '1, write_source.vlan[11:0]};
            end
          end
        end
        // The reply follows all earlier writes by itself. Reads must be waited for.
        Fence: if (is_fenced_i) state_q <= Reply;
        Reply: if (dma_ready_i) {state_q, done_q} <= {Read, done_q + 16'd1};
      endcase
    end
    if (rst_i) begin
      {state_q, done_q, word_q, is_fatal_o} <= {Read, 22'd0};
      for (int i = 0; i < Sources; i++) sources_o[i].valid <= 1'b0;
    end
  end
endmodule
