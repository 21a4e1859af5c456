// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Doorbells, which any process can write anything to.

use riptide_abi::counter::Counter;
use riptide_abi::doorbell::{Doorbell, DoorbellKind, PAGE_SIZE};

use crate::engine::Engine;
use crate::schedule::Qps;

/// Takes a write at `offset` of the doorbell region. The page says which context is ringing.
pub(crate) fn ring(qps: &mut Qps, engine: &mut Engine<'_>, offset: usize, value: u32) {
    let context = (offset / PAGE_SIZE) as u32;
    let accepted = Doorbell::decode(offset % PAGE_SIZE, value).is_some_and(|doorbell| {
        let Doorbell { kind, index, count } = doorbell;
        match kind {
            DoorbellKind::Send | DoorbellKind::Receive => qps
                .with_index(engine, index, |qp, _| {
                    qp.context == context && qp.post(kind, count)
                })
                .unwrap_or(false),
            DoorbellKind::SharedReceive => engine
                .shared
                .srqs
                .get_mut(index)
                .is_some_and(|srq| srq.context == context && srq.post(count)),
            DoorbellKind::Arm => engine.arm_cq(context, index, count, false),
            DoorbellKind::ArmSolicited => engine.arm_cq(context, index, count, true),
        }
    });
    engine.count(if accepted {
        Counter::Doorbells
    } else {
        Counter::BadDoorbells
    });
}
