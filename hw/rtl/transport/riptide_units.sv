// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// The units, which share the pipeline. Each works out what it needs to know over the stages that it
// has, and in stage 12 the one whose step it is gives the new context and the step's other effects.
module riptide_units
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_host_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_order_pkg::*;
  import riptide_turn_pkg::*;
  import riptide_step_pkg::*;
#(
    parameter int Qps = 1024,
    parameter int Srqs = 256,
    parameter bit HasFlows = 1'b1
) (
    input logic clk_i,

    input lap_t                  laps_i[Stages],
    input time_t                 now_i,
    input length_t               port_mtu_i,
    input logic           [31:0] flow_threshold_i,
    input order_t                order_i,
    input index_t                stream_posted_i,
    input barriers_t             barriers_i,
    input atomic_result_t        atomic_i,
    input logic           [ 1:0] has_hold_i,

    output qp_t     qp_o,
    output effect_t effect_o
);
  localparam events_t SrqEvents = raise(EventKindSrqLimit) | raise(EventKindSrqError);

  qp_t notified, configured, flushed, retired, placed, responded, kept, tidied;
  requester_t requester;
  responder_t responder;
  seeker_t seeker;
  run_t run;
  effect_t walk, notify, configure, flush, transmit, retire, place, replay, respond;
  effect_t seek, early, gaps;
  logic is_awaited_q;

  riptide_walk u_walk (
      .clk_i,
      .laps_i,
      .effect_o(walk)
  );

  riptide_notify #(
      .Qps (Qps),
      .Srqs(Srqs)
  ) u_notify (
      .clk_i,
      .laps_i,
      .stream_posted_i,
      .qp_o(notified),
      .effect_o(notify)
  );

  riptide_configure u_configure (
      .laps_i,
      .order_i,
      .qp_o(configured),
      .effect_o(configure)
  );

  riptide_flush u_flush (
      .clk_i,
      .laps_i,
      .qp_o(flushed),
      .effect_o(flush)
  );

  riptide_transmit u_transmit (
      .clk_i,
      .laps_i,
      .run_i(run),
      .now_i,
      .port_mtu_i,
      .requester_o(requester),
      .effect_o(transmit)
  );

  riptide_retire u_retire (
      .clk_i,
      .laps_i,
      .now_i,
      .flow_threshold_i,
      .qp_o(retired),
      .effect_o(retire)
  );

  riptide_place u_place (
      .clk_i,
      .laps_i,
      .flow_threshold_i,
      .qp_o(placed),
      .effect_o(place)
  );

  riptide_replay u_replay (
      .clk_i,
      .laps_i,
      .atomic_i,
      .responder_o(responder),
      .effect_o(replay)
  );

  riptide_respond u_respond (
      .clk_i,
      .laps_i,
      .qp_o(responded),
      .effect_o(respond)
  );

  if (HasFlows) begin : gen_flows
    riptide_run u_run (
        .clk_i,
        .laps_i,
        .run_o(run)
    );

    riptide_seek u_seek (
        .clk_i,
        .laps_i,
        .run_i(run),
        .seeker_o(seeker),
        .effect_o(seek)
    );

    riptide_early u_early (
        .clk_i,
        .laps_i,
        .flow_threshold_i,
        .has_hold_i,
        .qp_o(kept),
        .effect_o(early)
    );

    riptide_gaps u_gaps (
        .clk_i,
        .laps_i,
        .now_i,
        .qp_o(tidied),
        .effect_o(gaps)
    );
  end else begin : gen_no_flows
    logic unused;
    assign unused = ^has_hold_i;
    assign run = '0;
    assign seeker = '0;
    assign kept = laps_i[12].qp;
    assign tidied = laps_i[12].qp;
    assign seek = no_effect(laps_i[12]);
    assign early = no_effect(laps_i[12]);
    assign gaps = no_effect(laps_i[12]);
  end

  // The steps that need no unit. An SRQ's events are raised apart from its QP's.
  /* verilator lint_off UNUSEDSIGNAL */
  function automatic effect_t plain(lap_t lap);
    effect_t effect = no_effect(lap);
    logic is_shared = (lap.turn.events & SrqEvents) != 0;
    cq_request_t request = '{operation: CqRaise,
        index: is_shared ? 24'(lap.qp.setup.srq) : lap.qp.setup.number, default: '0};
    request.body.raise.kind = is_shared ? ObjectSrq : ObjectQp;
    request.body.raise.events = lap.turn.events & (is_shared ? SrqEvents : '1);
    effect.move = cq_move(request);
    effect.raises = request.body.raise.events;
    if (lap.step != StepRaise) begin
      effect.move.job.operation = MoveNone;
      effect.raises = '0;
    end
    if (lap.step == StepBarrier) effect = with_barrier(effect, lap.turn.resume);
    if (lap.step == StepAwait) effect.next = is_awaited_q ? lap.turn.resume : StepAwait;
    effect.tells_rate = lap.step == StepCnp;
    effect.rate = RateCnp;
    return effect;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  always_ff @(posedge clk_i)
    is_awaited_q <= signed'(barriers_t'(barriers_i - laps_i[11].turn.barrier)) >= 0;

  // Each choice is between two values, so that synthesis sees which fields a unit leaves alone.
  always_comb begin
    automatic unit_e unit = laps_i[12].unit;
    qp_o = laps_i[12].qp;
    if (unit == UnitNotify) qp_o = notified;
    if (unit == UnitConfigure) qp_o = configured;
    if (unit == UnitFlush) qp_o = flushed;
    if (unit == UnitRespond) qp_o = responded;
    if (unit == UnitSeek) qp_o.requester.seeker = seeker;
    if (unit == UnitReplay) qp_o.responder = responder;
    if (unit == UnitEarly) qp_o = kept;
    if (unit == UnitGaps) qp_o = tidied;
    if (unit == UnitPlace) qp_o = placed;
    if (unit == UnitTransmit) qp_o.requester = requester;
    if (unit == UnitRetire) qp_o = retired;

    unique case (unit)
      UnitWalk: effect_o = walk;
      UnitNotify: effect_o = notify;
      UnitConfigure: effect_o = configure;
      UnitFlush: effect_o = flush;
      UnitTransmit: effect_o = transmit;
      UnitRetire: effect_o = retire;
      UnitPlace: effect_o = place;
      UnitReplay: effect_o = replay;
      UnitRespond: effect_o = respond;
      UnitSeek: effect_o = seek;
      UnitEarly: effect_o = early;
      UnitGaps: effect_o = gaps;
      default: effect_o = plain(laps_i[12]);
    endcase
  end
endmodule
