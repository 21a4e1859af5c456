// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Powers a guest off, which has no init system to ask.

use anyhow::{ensure, Result};
use rustix::system::{reboot, RebootCommand};

fn main() -> Result<()> {
    ensure!(
        std::process::id() == 1,
        "only a guest's init may power it off"
    );
    Ok(reboot(RebootCommand::PowerOff)?)
}
