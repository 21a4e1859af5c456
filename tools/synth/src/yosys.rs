// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Running Yosys on the core's sources.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{ensure, Context, Result};
use clap::Args;

use crate::netlist::Module;

pub const CORE: &str = "riptide_core";
/// Where the logs and the netlists go.
pub const FOLDER: &str = "build/synth";

/// Warnings about RAM pins that the design does not use.
const HARMLESS: &str = "Resizing cell port|Critical-path does not terminate";

/// A choice between two structs that differ in one field is elaborated as wide as the struct, and
/// some passes take the square of that in time. This drops the bits that choose nothing.
const NARROWING: &str = "simplemap t:$mux r:WIDTH>300 %i; opt_expr -mux_undef; opt_clean -purge";

#[derive(Args)]
pub struct Yosys {
    /// The program, which must have the `read_slang` command.
    #[arg(long = "yosys")]
    program: PathBuf,
    /// The list of source files.
    #[arg(long, default_value = "hw/rtl/riptide.f")]
    files: String,
}

impl Yosys {
    /// The commands that elaborate `top`.
    pub fn read(&self, top: &str, flags: &str) -> String {
        format!(
            "read_slang -j 1 --unroll-limit 20000 --top {top} {flags} -F {}; {NARROWING}",
            self.files
        )
    }

    /// Runs `commands` and then `writer`, and returns the path of the file that `writer` wrote.
    pub fn write(&self, name: &str, commands: &[&str], writer: &str) -> Result<PathBuf> {
        std::fs::create_dir_all(FOLDER).with_context(|| format!("cannot make {FOLDER}"))?;
        let log = format!("{FOLDER}/{name}.log");
        let output = format!("{FOLDER}/{name}.json");
        let script = format!("{}; {writer} {output}", commands.join("; "));
        let status = Command::new(&self.program)
            .args(["-q", "-w", HARMLESS, "-l", &log, "-p", &script])
            .status()
            .with_context(|| format!("cannot run {}", self.program.display()))?;
        ensure!(status.success(), "Yosys failed: see {log}");
        Ok(output.into())
    }

    /// Runs `commands`, and returns the netlist that they make of `top`.
    pub fn netlist(&self, name: &str, commands: &[&str], top: &str) -> Result<Module> {
        let path = self.write(name, commands, &format!("select {top}; json -o"))?;
        Module::read_all(&path)?
            .remove(top)
            .with_context(|| format!("{} has no module {top}", path.display()))
    }
}
