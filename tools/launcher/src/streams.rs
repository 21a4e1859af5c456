// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The command's standard streams, each over a virtio port of its own.

use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::thread::{self, JoinHandle};

/// The ports' names, which are also their sockets'.
pub const NAMES: [&str; 3] = ["stdin", "stdout", "stderr"];

/// Passes output on as it comes, and keeps reading if nobody listens, so that the guest never blocks.
struct Eager<W>(W);

impl<W: Write> Write for Eager<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = self.0.write_all(bytes).and_then(|()| self.0.flush());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Streams(Vec<JoinHandle<io::Result<u64>>>);

impl Streams {
    /// Listens in `folder` for QEMU.
    pub fn listen(folder: &Path) -> io::Result<Self> {
        let pump = |name: &str, copy: fn(&mut UnixStream) -> io::Result<u64>| {
            let listener = UnixListener::bind(folder.join(name))?;
            io::Result::Ok(thread::spawn(move || copy(&mut listener.accept()?.0)))
        };
        // A port drops what comes before it is open, so the guest first sends a byte.
        pump(NAMES[0], |port| {
            port.read_exact(&mut [0])?;
            io::copy(&mut io::stdin(), port)
        })?;
        Ok(Self(vec![
            pump(NAMES[1], |port| io::copy(port, &mut Eager(io::stdout())))?,
            pump(NAMES[2], |port| io::copy(port, &mut Eager(io::stderr())))?,
        ]))
    }

    /// Passes on the last output of a QEMU that has ended.
    pub fn drain(self, folder: &Path) {
        for (thread, name) in self.0.into_iter().zip(&NAMES[1..]) {
            // If QEMU never connected, the thread is still waiting for that.
            drop(UnixStream::connect(folder.join(name)));
            let _ = thread.join();
        }
    }
}
