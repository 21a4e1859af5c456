// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! `peer COMMAND...`: in a guest, runs a command at the cable's other end.
//!
//! That end is the network namespace `peer`, or a second guest, whose init runs `peer --serve`.
//! The command then has no standard input, and its output comes back over the cable.

#![forbid(unsafe_code)]

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, Stdio};
use std::sync::Mutex;
use std::thread;

use anyhow::{bail, ensure, Context, Result};
use rustix::process::{kill_process_group, Pid, Signal};

const ADDRESS: &str = "192.0.2.2:7270";

/// The kinds of message. A request holds the folder and the command's words, each ended by NUL.
const REQUEST: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const STOP: u8 = 4;

fn send(mut socket: &TcpStream, kind: u8, body: &[u8]) -> io::Result<()> {
    socket.write_all(&[&[kind][..], &(body.len() as u32).to_le_bytes(), body].concat())
}

fn receive(mut socket: &TcpStream) -> io::Result<(u8, Vec<u8>)> {
    let mut header = [0; 5];
    socket.read_exact(&mut header)?;
    let [kind, length @ ..] = header;
    let mut body = Vec::new();
    socket
        .take(u32::from_le_bytes(length).into())
        .read_to_end(&mut body)?;
    Ok((kind, body))
}

fn forward(mut output: impl Read, kind: u8, socket: &Mutex<&TcpStream>) {
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = output.read(&mut buffer) {
        // If the client has gone, the command is about to be killed.
        let _ = socket
            .lock()
            .map(|socket| send(&socket, kind, &buffer[..length]));
    }
}

fn run(socket: &TcpStream, request: &[u8]) -> Result<u8> {
    let words: Vec<_> = request
        .split(|&byte| byte == 0)
        .map(OsStr::from_bytes)
        .collect();
    let [folder, program, arguments @ .., _] = &words[..] else {
        bail!("no command")
    };
    let mut child = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot run {}", program.to_string_lossy()))?;

    // A client says nothing more, so the next thing to hear is that it has gone.
    let (group, watched) = (Pid::from_child(&child), socket.try_clone()?);
    thread::spawn(move || {
        let _ = receive(&watched);
        let _ = kill_process_group(group, Signal::TERM);
    });
    let shared = &Mutex::new(socket);
    thread::scope(|scope| {
        scope.spawn(|| {
            child
                .stdout
                .take()
                .map(|output| forward(output, STDOUT, shared))
        });
        scope.spawn(|| {
            child
                .stderr
                .take()
                .map(|output| forward(output, STDERR, shared))
        });
    });
    let status = child.wait()?;
    Ok(status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1) as u8)
}

fn serve() -> Result<u8> {
    let listener = TcpListener::bind(ADDRESS)?;
    loop {
        let socket = listener.accept()?.0;
        match receive(&socket) {
            Ok((STOP, _)) => return Ok(0),
            Ok((REQUEST, request)) => drop(thread::spawn(move || {
                let status = run(&socket, &request).unwrap_or_else(|error| {
                    let _ = send(&socket, STDERR, format!("peer: {error:#}\n").as_bytes());
                    127
                });
                send(&socket, STATUS, &[status])
            })),
            _ => {}
        }
    }
}

fn connect() -> Result<TcpStream> {
    TcpStream::connect(ADDRESS).context("the other guest does not answer")
}

fn stop() -> Result<u8> {
    let mut socket = connect()?;
    send(&socket, STOP, &[])?;
    // Stay until the server hangs up, in case the cable loses the request.
    let _ = socket.read(&mut [0]);
    Ok(0)
}

fn call(words: &[OsString]) -> Result<u8> {
    ensure!(!words.is_empty(), "usage: peer COMMAND [ARGUMENT...]");
    if env::var_os("RIPTIDE_ENDS").is_none_or(|ends| ends == "both") {
        let mut command = Command::new("ip");
        if env::var_os("RIPTIDE_PEER").is_some_and(|peer| peer == "rxe") {
            // Both devices are in both namespaces. Without our provider, tools find only rxe.
            command.env_remove("RDMAV_DRIVERS");
        }
        return Err(command
            .args(["netns", "exec", "peer"])
            .args(words)
            .exec()
            .into());
    }
    let folder = env::current_dir()?.into_os_string();
    let request: Vec<u8> = [&folder]
        .into_iter()
        .chain(words)
        .flat_map(|word| [word.as_bytes(), b"\0"].concat())
        .collect();
    let socket = connect()?;
    send(&socket, REQUEST, &request)?;
    loop {
        match receive(&socket).context("the other guest went away")? {
            (STDOUT, output) => io::stdout()
                .write_all(&output)
                .and_then(|()| io::stdout().flush())?,
            (STDERR, output) => io::stderr().write_all(&output)?,
            (_, status) => return Ok(status.first().copied().unwrap_or(1)),
        }
    }
}

fn main() -> ExitCode {
    let words: Vec<OsString> = env::args_os().skip(1).collect();
    let result = match words.first().and_then(|word| word.to_str()) {
        Some("--serve") => serve(),
        Some("--stop") => stop(),
        _ => call(&words),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("peer: {error:#}");
        125
    }))
}
