// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! A cable end that is a Unix socket, with QEMU's framing: a 32-bit big-endian length, and a frame.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;

use riptide_model::{Frame, Time};

use crate::bench::Bench;

const MAX_FRAME: usize = 65_535;

/// With this many frames waiting, the NIC holds back...
const OUTBOX_FRAMES: usize = 64;

/// ...but for this long only. Then frames are dropped, so a stuck peer cannot stop loopback.
const PATIENCE: Time = 500_000_000;

/// The frames that wait to be written to the socket.
#[derive(Default)]
pub struct Outbox {
    frames: Vec<Frame>,
    oldest: Time,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Until when the sender must wait, if it must.
    pub fn blocks_until(&self, now: Time) -> Option<Time> {
        Some(self.oldest + PATIENCE).filter(|&end| self.frames.len() >= OUTBOX_FRAMES && now < end)
    }

    pub fn push(&mut self, now: Time, frame: Frame) {
        if self.frames.is_empty() {
            self.oldest = now;
        }
        if self.frames.len() < OUTBOX_FRAMES || self.blocks_until(now).is_some() {
            self.frames.push(frame);
        }
    }

    pub fn take(&mut self) -> Vec<Frame> {
        std::mem::take(&mut self.frames)
    }
}

/// Serves one connection as the end at `side`.
pub fn serve(bench: &Arc<Bench>, side: usize, listener: &UnixListener) {
    let served = listener.accept().and_then(|(socket, _)| {
        let (writer, out) = (bench.clone(), socket.try_clone()?);
        thread::spawn(move || write_frames(&writer, side, out));
        read_frames(bench, side, socket)
    });
    match served {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            eprintln!("riptide-sim: {error}")
        }
        _ => {}
    }
    bench.unplug(side);
}

fn read_frames(bench: &Bench, side: usize, socket: UnixStream) -> io::Result<()> {
    let mut socket = BufReader::with_capacity(4 * MAX_FRAME, socket);
    loop {
        let mut length = [0; 4];
        socket.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length) as usize;
        if length > MAX_FRAME {
            let message =
                format!("the netdev sent a frame of {length} bytes; the limit is {MAX_FRAME}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        let mut frame = vec![0; length];
        socket.read_exact(&mut frame)?;
        bench.send(side, frame);
    }
}

fn write_frames(bench: &Bench, side: usize, socket: UnixStream) -> io::Result<()> {
    let mut socket = BufWriter::with_capacity(4 * MAX_FRAME, socket);
    loop {
        for frame in bench.wait_for_frames(side) {
            socket.write_all(&(frame.len() as u32).to_be_bytes())?;
            socket.write_all(&frame)?;
        }
        socket.flush()?;
    }
}
