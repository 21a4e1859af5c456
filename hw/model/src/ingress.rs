// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Where an arriving frame goes: to a QP, where a rule steers it, to the port's queue, or nowhere.

use etherparse::Ethernet2HeaderSlice;
use riptide_abi::counter::Counter;
use riptide_abi::register::{join_mac, PortControl};
use riptide_abi::work::{Service, MULTICAST_QP};

use crate::engine::Engine;
use crate::packet::{parse_outer, Operation, Packet, PKEY};
use crate::qp::Qp;
use crate::schedule::Qps;

/// An Ethernet header with one VLAN tag.
pub(crate) const MAX_ETHERNET_HEADER: usize = 18;

/// Delivers a frame, or says why it is dropped.
pub(crate) fn deliver(
    qps: &mut Qps,
    engine: &mut Engine<'_>,
    frame: &[u8],
    from_wire: bool,
) -> Result<(), Counter> {
    let port = &engine.shared.port;
    if from_wire && frame.len() > port.mtu as usize + MAX_ETHERNET_HEADER {
        return Err(Counter::DropOversize);
    }
    if let Some(outer) = parse_outer(frame) {
        let members = if outer.route.is_multicast() {
            port.members_of(&outer.route)
        } else {
            Vec::new()
        };
        if !members.is_empty() || port.is_for_us(&outer.route) {
            let packet = outer.parse()?;
            engine.count(Counter::RxPackets);
            engine.add(Counter::RxBytes, frame.len());
            return deliver_packet(qps, engine, &packet, &members);
        }
    }
    let mut deliver_to = |engine: &mut Engine<'_>, queue| {
        qps.with_number(engine, queue, |qp, engine| qp.receive_frame(engine, frame))
            .unwrap_or(Err(Counter::DropEthernet))
    };
    if let Some(queue) = port.rules.steer(frame, from_wire) {
        engine.count(Counter::Steered);
        return deliver_to(engine, queue);
    }
    if !from_wire {
        // Our own multicast or raw frame, which nobody here wants, or a packet for a source that is gone.
        return Ok(());
    }
    let destination = Ethernet2HeaderSlice::from_slice(frame)
        .or(Err(Counter::DropMalformed))?
        .destination();
    let is_group = destination[0] & 1 != 0;
    if !is_group
        && destination != join_mac(port.mac)
        && !port.control.contains(PortControl::PROMISCUOUS)
    {
        return Err(Counter::DropNotForUs);
    }
    let queue = port.queue;
    deliver_to(engine, queue)
}

fn deliver_packet(
    qps: &mut Qps,
    engine: &mut Engine<'_>,
    packet: &Packet<'_>,
    members: &[u32],
) -> Result<(), Counter> {
    // A limited member of the default partition may talk to a full one.
    if packet.headers.pkey | 0x8000 != PKEY {
        return Err(Counter::DropPkey);
    }
    let mut deliver_to = |engine: &mut Engine<'_>, number| {
        qps.with_number(engine, number, |qp, engine| dispatch(qp, engine, packet))
            .unwrap_or(Err(Counter::DropNoQp))
    };
    if members.is_empty() {
        return deliver_to(engine, packet.headers.qp);
    }
    if packet.headers.qp != MULTICAST_QP || packet.headers.opcode.service != Service::Ud {
        return Err(Counter::DropMalformed);
    }
    for &member in members {
        if let Err(cause) = deliver_to(engine, member) {
            engine.count(cause);
        }
    }
    Ok(())
}

fn dispatch(qp: &mut Qp, engine: &mut Engine<'_>, packet: &Packet<'_>) -> Result<(), Counter> {
    let opcode = packet.headers.opcode;
    let is_cnp = opcode.operation == Operation::Cnp;
    if opcode.service != qp.service && !(is_cnp && qp.service == Service::Uc) || !qp.is_receiving()
    {
        return Err(Counter::DropNoQp);
    }
    if opcode.service == Service::Ud {
        return qp.receive_datagram(engine, packet);
    }
    let path = &qp.attributes.path;
    if packet.route.source_ip.octets() != path.ip
        || !engine
            .shared
            .port
            .is_for_source(path.source.into(), &packet.route)
    {
        return Err(Counter::DropWrongPeer);
    }
    if is_cnp {
        qp.congestion.receive_cnp(engine);
        return Ok(());
    }
    qp.notice_congestion(engine, packet.route.traffic_class);
    qp.negotiate(engine, &packet.headers)?;
    match opcode.operation {
        Operation::Hello => Ok(()),
        _ if opcode.is_response() => qp.receive_response(engine, &packet.headers, packet.payload),
        _ => qp.receive_request(engine, &packet.headers, packet.payload),
    }
}
