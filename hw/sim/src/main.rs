// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The simulator: a cable, and at each of its ends a Riptide NIC or a QEMU network socket.

#![forbid(unsafe_code)]

mod bench;
mod card;
mod config_space;
mod memory;
mod stream;
mod vfio;

use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::{ensure, Context, Result};
use clap::Parser;
use riptide_cable::Faults;
use riptide_model::Config;

use bench::{Bench, End};
use card::Card;

/// Serves Riptide NICs to QEMU, joined by a simulated cable. Ends when every NIC's QEMU has gone.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// Listen here for QEMU's `vfio-user-pci`. Give it twice for a NIC at each end.
    #[arg(long, value_name = "SOCKET", required = true)]
    nic: Vec<PathBuf>,

    /// Listen here for QEMU's `-netdev stream`, as the other end.
    #[arg(long, value_name = "SOCKET")]
    netdev: Option<PathBuf>,

    /// The cable's faults, such as loss=1%,reorder=1%,duplicate=1%,mark=1%,delay=10us.
    #[arg(
        long,
        value_name = "FAULTS",
        default_value = "",
        hide_default_value = true
    )]
    wire: Faults,

    /// The seed of those faults.
    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// Record every frame that enters the cable.
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,
}

fn listen(path: &Path) -> Result<UnixListener> {
    UnixListener::bind(path).with_context(|| format!("cannot listen at {}", path.display()))
}

fn main() -> Result<()> {
    let options = Options::parse();
    ensure!(
        options.nic.len() + usize::from(options.netdev.is_some()) == 2,
        "a cable has two ends: give --nic twice, or --nic and --netdev"
    );
    // A locally administered address, then "RIPT" and the end's number.
    let config = |side: usize| Config::new([0x02, b'R', b'I', b'P', b'T', side as u8 + 1]);
    let ends = [0, 1].map(|side| match options.nic.get(side) {
        Some(_) => End::Card(Box::new(Card::new(config(side)))),
        None => End::Stream(Default::default()),
    });
    let bench = Arc::new(Bench::new(
        ends,
        options.wire,
        options.seed,
        options.pcap.as_deref(),
    )?);

    if let Some(path) = &options.netdev {
        let (bench, listener) = (bench.clone(), listen(path)?);
        thread::spawn(move || stream::serve(&bench, 1, &listener));
    }
    let mut servers = Vec::new();
    for (side, path) in options.nic.iter().enumerate() {
        let (bench, listener) = (bench.clone(), listen(path)?);
        servers.push(thread::spawn(move || {
            vfio::serve(&bench, side, listener, &config(side))
        }));
    }
    let worker = bench.clone();
    thread::spawn(move || worker.work());

    let served = servers
        .into_iter()
        .try_for_each(|server| server.join().expect("panics abort"));
    for path in options.nic.iter().chain(&options.netdev) {
        // Someone else may have cleaned up already.
        let _ = std::fs::remove_file(path);
    }
    bench.finish().and(served)
}
