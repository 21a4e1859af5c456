// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The receiver, which uses only standard verbs.

use std::fs::File;
use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{ensure, Context, Result};
use clap::Args;
use riptide_abi::stream::{Label, MAX_BUFFERS, MAX_FRAME};
use riptide_pattern::Pattern;

use crate::meeting::{Meeting, Offer, Receipt, Ring, Totals, DEFAULT_PORT};
use crate::meter::Meter;
use crate::missing::Missing;
use crate::verbs::{Completion, Memory, Qp, SENDS};

/// After this long without a frame, the credit is sent again.
const QUIET: Duration = Duration::from_millis(100);
/// How long UC's last frames are waited for.
const LAST_FRAMES: Duration = Duration::from_secs(2);
/// A frame whose number is up to this far behind has been overtaken or repeated, which UC allows.
const LATE: u32 = 1024;
/// Half a second, for the credits' ACKs.
const TIMEOUT: u8 = 17;

#[derive(Args)]
pub struct Options {
    /// The TCP port to wait at.
    #[arg(long, default_value_t = DEFAULT_PORT)]
    port: u16,
    /// The buffers in the ring: a power of two up to 4,096.
    #[arg(long, default_value_t = 64, value_parser = buffers)]
    buffers: u32,
    /// Write the good frames to this new file, each after its length in four bytes, little-endian.
    /// If any frame is lost or broken, FILE.missing lists their numbers.
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

fn buffers(text: &str) -> Result<u32, &'static str> {
    let count = text
        .parse()
        .ok()
        .filter(|count: &u32| count.is_power_of_two() && *count <= MAX_BUFFERS);
    count.ok_or("not a power of two up to 4096")
}

struct Receiver {
    ring: Memory,
    buffers: u32,
    size: u32,
    is_reliable: bool,
    pattern: Option<Pattern>,
    output: Option<File>,
    /// How many buffers the sender has used, as far as has been heard. All of them have been read.
    used: u32,
    /// How many frames the fabric has given, likewise.
    sequence: u64,
    good: u64,
    missing: Missing,
    bytes: u64,
    copy: Vec<u8>,
}

impl Receiver {
    fn take(&mut self, immediate: u32, length: u32) -> Result<()> {
        if length == 0 {
            self.used = immediate;
            return Ok(());
        }
        ensure!(
            length <= self.size,
            "a frame of {length} bytes is longer than its buffer"
        );
        let label = Label::decode(immediate, self.buffers);
        let mask = Label::sequence_mask(self.buffers);
        let skipped = label.sequence.wrapping_sub(self.sequence as u32) & mask;
        if !self.is_reliable && skipped > mask - LATE {
            return Ok(());
        }
        self.used = label.used_after(self.used, self.buffers);
        let number = self.sequence + u64::from(skipped);
        self.missing.note_lost(self.sequence..number)?;
        self.sequence = number + 1;
        if label.is_broken {
            return self.missing.note_broken(number);
        }
        (self.good, self.bytes) = (self.good + 1, self.bytes + u64::from(length));
        self.copy.resize(length as usize, 0);
        self.ring
            .read(label.buffer as usize * self.size as usize, &mut self.copy);
        if let Some(frame) = self.pattern.map(|pattern| pattern.frame(number as u32)) {
            ensure!(
                frame.is_honest() && self.copy == frame.bytes(),
                "frame {number} is not what the pattern source makes"
            );
        }
        if let Some(output) = &mut self.output {
            output
                .write_all(&length.to_le_bytes())
                .and_then(|()| output.write_all(&self.copy))
                .context("cannot write the output")?;
        }
        Ok(())
    }

    /// Runs until the sender's frames have all come, or it has gone.
    fn serve(&mut self, qp: &Qp, meeting: &mut Meeting) -> Result<()> {
        let is_reliable = self.is_reliable;
        let (mut meter, mut totals) = (Meter::new(), None::<(Totals, Instant)>);
        let (mut sends, mut granted, mut granted_at) = (0, self.buffers, Instant::now());
        loop {
            let (mut is_idle, sequence) = (true, self.sequence);
            for _ in 0..self.buffers.div_ceil(4) {
                match qp.poll()? {
                    Some(Completion::Sent) => sends -= 1,
                    Some(Completion::Received { immediate, length }) => {
                        self.take(immediate, length)?;
                        qp.post_receive()?;
                    }
                    None => break,
                }
                is_idle = false;
            }
            // A credit that says nothing new makes up for lost credits, and asks about lost frames.
            let limit = self.used.wrapping_add(self.buffers);
            if sends < SENDS && (limit != granted || !is_reliable && granted_at.elapsed() > QUIET) {
                qp.post_send(limit)?;
                (sends, granted, granted_at) = (sends + 1, limit, Instant::now());
            }
            let Receipt { lost, broken } = self.missing.counts;
            meter.show(
                self.good,
                self.bytes,
                format_args!("{lost} lost, {broken} broken"),
            );
            if self.sequence != sequence {
                totals
                    .iter_mut()
                    .for_each(|(_, since)| *since = Instant::now());
            }
            if !is_idle {
                continue;
            }
            if let Some((all, since)) = &totals {
                let is_complete = self.good >= all.good && self.sequence >= all.frames;
                let is_over =
                    (self.good >= all.good || !is_reliable) && since.elapsed() > LAST_FRAMES;
                if is_complete || is_over {
                    return Ok(());
                }
            }
            if meeting.has_news()? {
                match meeting.hear() {
                    Ok(all) => totals = Some((all, Instant::now())),
                    Err(_) => return Ok(()),
                }
            }
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

pub fn run(options: &Options) -> Result<Receipt> {
    let create = |path: &PathBuf| {
        File::create_new(path).with_context(|| format!("cannot create {}", path.display()))
    };
    let places: [SocketAddr; 2] = [
        (Ipv6Addr::UNSPECIFIED, options.port).into(),
        (Ipv4Addr::UNSPECIFIED, options.port).into(),
    ];
    let listener = TcpListener::bind(&places[..])
        .with_context(|| format!("cannot listen at port {}", options.port))?;
    let missing = Missing::new(options.output.as_deref())?;
    let output = options.output.as_ref().map(create).transpose()?;
    let mut meeting = Meeting::new(listener.accept()?.0);
    drop(listener);
    let (
        Offer {
            qp: peer,
            is_reliable,
            size,
            frames,
            pattern,
        },
        buffers,
    ) = (meeting.hear()?, options.buffers);
    ensure!(
        (1..=MAX_FRAME).contains(&size),
        "the sender offers frames of {size} bytes"
    );

    // Answers to repeated credits take receives too.
    let receives = buffers + SENDS;
    let qp = Qp::new(meeting.own_address()?, is_reliable, receives)?;
    let ring = qp.register(buffers as usize * size as usize)?;
    (0..receives).try_for_each(|_| qp.post_receive())?;
    qp.connect(peer, TIMEOUT)?;
    meeting.tell(&Ring {
        qp: qp.address,
        address: ring.start as u64,
        key: ring.key,
        buffers,
    })?;

    let pattern = pattern.map(Pattern::from_setting);
    let mut receiver = Receiver {
        ring,
        buffers,
        size,
        is_reliable,
        pattern,
        output,
        used: 0,
        sequence: 0,
        good: 0,
        missing,
        bytes: 0,
        copy: Vec::new(),
    };
    let result = receiver.serve(&qp, &mut meeting);
    let Receiver {
        good,
        bytes,
        sequence,
        mut missing,
        ..
    } = receiver;
    let result = result.and_then(|()| missing.note_lost(sequence..frames.unwrap_or(0).into()));
    let receipt @ Receipt { lost, broken } = missing.counts;
    let checked = if pattern.is_some() && result.is_ok() {
        ", all verified"
    } else {
        ""
    };
    println!("received {good} frames of {bytes} bytes{checked}: {lost} lost, {broken} broken");
    missing.point_to_list();
    result?;
    // A sender that was interrupted is not there to hear it.
    let _ = meeting.tell(&receipt);
    Ok(receipt)
}
