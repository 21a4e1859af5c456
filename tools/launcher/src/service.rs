// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! A child process that ends with its owner.

use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{bail, Context, Result};
use rustix::process::{kill_process, Pid, Signal};

const POLL: Duration = Duration::from_millis(20);

pub struct Service {
    name: &'static str,
    child: Child,
}

impl Service {
    pub fn start(name: &'static str, command: &mut Command) -> Result<Self> {
        Ok(Self {
            name,
            child: command
                .spawn()
                .with_context(|| format!("cannot start {name}"))?,
        })
    }

    /// Waits until the service has made its socket.
    pub fn wait_for(&mut self, socket: &Path) -> Result<()> {
        while !socket.exists() {
            if let Some(status) = self.child.try_wait()? {
                bail!("{} did not start ({status})", self.name);
            }
            sleep(POLL);
        }
        Ok(())
    }

    /// Waits for the service to end. Gives `None` if `deadline` came first.
    pub fn wait(&mut self, deadline: Option<Instant>) -> Result<Option<ExitStatus>> {
        let Some(deadline) = deadline else {
            return Ok(Some(self.child.wait()?));
        };
        loop {
            match self.child.try_wait()? {
                None if Instant::now() < deadline => sleep(POLL),
                status => return Ok(status),
            }
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // Ask first, so that QEMU puts the terminal back. An error means that it has gone.
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        }
        if let Ok(None) = self.wait(Some(Instant::now() + Duration::from_secs(2))) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
