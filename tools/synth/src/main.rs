// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! `make synth`. It runs at the top of the tree, since this Yosys sees only its working folder.

#![forbid(unsafe_code)]

mod cell;
mod netlist;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{ensure, Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, ValueEnum};

use netlist::Figures;

/// The instances that are reported by themselves, with all that is inside them.
const BLOCKS: [&str; 12] = [
    "u_registers",
    "u_engine.u_sequencer",
    "u_engine.u_timers",
    "u_engine.u_units",
    "u_engine.u_services",
    "u_engine.u_events",
    "u_dma",
    "u_port.u_ingress",
    "u_port.u_arrivals",
    "u_port.u_pause",
    "u_port.u_egress",
    "gen_stream.u_stream",
];

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Family {
    /// AMD UltraScale+.
    Xcup,
    /// Intel's ALM, as in the Cyclone V.
    Alm,
}

/// Synthesizes the core. Each option is also a variable of `make synth`, in capitals.
#[derive(Parser)]
#[command(name = "make synth")]
struct Options {
    /// The program, which must have the `read_slang` command.
    #[arg(long)]
    yosys: PathBuf,
    /// Without it, both.
    #[arg(long)]
    family: Option<Family>,
    /// The size of the QP table, a power of two.
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u32).range(4..=32_768))]
    qps: u32,
    /// The width of the data path.
    #[arg(long, default_value_t = 512, value_parser = PossibleValuesParser::new(["64", "128", "256", "512"]).try_map(|bits| bits.parse::<u32>()))]
    bits: u32,
}

fn script(family: Family, options: &Options, netlist: &str) -> String {
    let kept = BLOCKS
        .map(|block| format!("*riptide_core.{block}"))
        .join(" ");
    let synthesis = match family {
        Family::Xcup => {
            "synth_xilinx -family xcup -flatten -uram -nowidelut -nosrl -noiopad -noclkbuf"
        }
        Family::Alm => "synth_intel_alm -family cyclonev -noiopad -noclkbuf",
    };
    [
        &format!("read_slang -j 1 --best-effort-hierarchy --unroll-limit 20000 --top riptide_core -GQps={} -GBytes={} -F hw/rtl/riptide.f", options.qps, options.bits / 8),
        &format!("setattr -mod -set keep_hierarchy 1 {kept}"),
        &format!("{synthesis} -top riptide_core"),
        "setattr -mod -unset keep_hierarchy",
        "flatten -noscopeinfo",
        "opt_clean -purge",
        &format!("json -o {netlist} riptide_core"),
    ]
    .join("; ")
}

fn row(name: &str, figures: &Figures) {
    let Figures {
        luts,
        flip_flops,
        ram_bits,
        multipliers,
        depth,
    } = figures;
    let megabits = *ram_bits as f64 / 1e6;
    println!("| {name:20} | {luts:7} | {flip_flops:10} | {megabits:11.2} | {multipliers:4} | {depth:12} |");
}

fn synthesize(family: Family, options: &Options) -> Result<()> {
    let stem = format!("build/synth/{family:?}-{}-{}", options.bits, options.qps).to_lowercase();
    let (log, netlist) = (format!("{stem}.log"), format!("{stem}.json"));
    eprintln!("riptide: synthesizing, which takes a quarter of an hour or so (see {log})");
    let mut yosys = Command::new(&options.yosys);
    yosys.args([
        "-q",
        "-w",
        "Resizing cell port",
        "-l",
        &log,
        "-p",
        &script(family, options, &netlist),
    ]);
    let status = yosys
        .status()
        .with_context(|| format!("cannot run {}", options.yosys.display()))?;
    ensure!(status.success(), "Yosys failed: see {log}");

    let blocks = netlist::measure(Path::new(&netlist), &BLOCKS)?;
    println!(
        "\n{family:?}, {} bits, {} QPs: no latch and no black box.\n",
        options.bits, options.qps
    );
    println!("| block                | LUTs    | flip-flops | RAM in Mbit | DSPs | LUTs in path |");
    println!("| -------------------- | ------- | ---------- | ----------- | ---- | ------------ |");
    for (name, figures) in BLOCKS.iter().chain(&["between them"]).zip(&blocks) {
        row(&name.replace("gen_stream.", "").replace("u_", ""), figures);
    }
    row(
        "all",
        &blocks.into_iter().fold(Figures::default(), Figures::join),
    );
    Ok(())
}

fn run(options: &Options) -> Result<()> {
    ensure!(options.qps.is_power_of_two(), "QPS must be a power of two");
    std::fs::create_dir_all("build/synth").context("cannot make build/synth")?;
    let families = options
        .family
        .as_ref()
        .map_or(Family::value_variants(), std::slice::from_ref);
    families
        .iter()
        .try_for_each(|&family| synthesize(family, options))
}

fn main() -> ExitCode {
    run(&Options::parse()).map_or_else(
        |error| {
            eprintln!("make synth: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
