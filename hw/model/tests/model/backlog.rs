// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The model's receive buffer, behind a host that takes writes slowly.

use riptide_abi::completion::Status;
use riptide_abi::counter::Counter;
use riptide_abi::register::{PauseControl, Register};
use riptide_abi::work::SendOpcode::Write;

use crate::congestion::control_frame;
use crate::pair::{Pair, Setup, REGION};

#[test]
fn a_slow_host_pauses_its_peer_instead_of_dropping() {
    for (control, pfc, expected) in [
        (0, 0, None),
        (PauseControl::ALL.0, 0, Some(&[1, 0xffff][..])),
        (0, 0b1001, Some(&[0x101, 0b1001, 0xffff, 0, 0, 0xffff])),
    ] {
        let mut pair = Pair::new(Setup::default());
        for machine in &mut pair.machines {
            machine.write(Register::PauseControl.offset(), control);
            machine.write(Register::PfcPriorities.offset(), pfc);
        }
        pair.machines[1].bus.speed.write_gbps = Some(25);
        pair.post(Write, 0, REGION);
        let mut first = None;
        pair.run_with(|_, frame| {
            first = first.take().or((frame[0] == 1).then(|| frame.clone()));
            true
        });
        assert_eq!(first, expected.map(control_frame));
        assert_eq!(
            pair.machines[1].counter(Counter::DropBufferFull) == 0,
            expected.is_some()
        );
        assert_eq!(pair.status(0), Status::Success);
    }
}
