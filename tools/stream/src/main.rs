// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Both ends of a fabric stream. They meet over TCP, and then only the NIC sends.

mod meeting;
mod meter;
mod receive;
mod send;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

/// Streams frames from a Riptide NIC's fabric port into another machine's memory.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Waits for one sender, and shows the rate and the loss. Works on any RoCEv2 device.
    Receive(receive::Options),
    /// Binds the stream port to a receiver. Needs CAP_NET_RAW.
    Send(send::Options),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Receive(options) => receive::run(&options),
        Command::Send(options) => send::run(&options),
    };
    result.map_or_else(
        |error| {
            eprintln!("riptide-stream: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
