// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The command line of `tools/vm`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use riptide_cable::Faults;

/// Boots a guest with a Riptide NIC and runs a command in it, in the current folder.
///
/// `riptide0` has 192.0.2.1. At the cable's other end `peer0` has 192.0.2.2, and `peer COMMAND`
/// runs a command there.
///
/// The exit status is the command's. It is 125 if that is 0 but the kernel logged a warning or
/// worse, or if the guest failed, and 124 if it ran out of time.
#[derive(Parser)]
#[command(name = "tools/vm", bin_name = "tools/vm")]
pub struct Options {
    /// What stands behind the PCI device.
    #[arg(long, value_enum, default_value = "model")]
    pub nic: Nic,

    /// What is at the cable's other end.
    #[arg(long, value_enum, default_value = "riptide")]
    pub peer: Peer,

    /// The guest's kernel.
    #[arg(long, value_enum, default_value = "stock")]
    pub kernel: Kernel,

    /// Put the NICs behind a strict IOMMU.
    #[arg(long)]
    pub iommu: bool,

    /// Put the NIC of `riptide0` behind a PCIe root port, which can report bus errors.
    #[arg(long)]
    pub root_port: bool,

    /// The cable's faults, such as loss=1%,reorder=1%,duplicate=1%,mark=1%,junk=5,delay=10us.
    #[arg(long, value_name = "FAULTS", default_value = "", hide_default_value = true, value_parser = faults)]
    pub wire: String,

    /// The seed of those faults.
    #[arg(long, default_value_t = 1)]
    pub seed: u64,

    /// Record every frame that enters the cable.
    #[arg(long, value_name = "FILE")]
    pub pcap: Option<PathBuf>,

    /// With `--nic rtl`: write the waveform of `riptide0`, in FST.
    #[arg(long, value_name = "FILE")]
    pub waveform: Option<PathBuf>,

    /// With `--nic rtl`: give `riptide0` 16,384 QPs instead of 256.
    #[arg(long, conflicts_with = "waveform")]
    pub large: bool,

    /// With `--nic rtl`: the file of the `riptide_fabric` module that feeds the stream port of `riptide0`.
    #[arg(long, value_name = "FILE")]
    pub fabric: Option<PathBuf>,

    /// With 2, `peer0` is in a guest of its own instead of a network namespace.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=2))]
    pub guests: u8,

    /// Each guest's memory.
    #[arg(long, value_name = "MIB", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(512..))]
    pub memory: u32,

    /// Stop the guest after this long.
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<u32>,

    /// The command and its arguments. Without one, a shell.
    #[arg(trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

impl Options {
    /// What `tools/verilate` calls the core of `riptide0`, if that is not the usual one.
    pub fn rtl_variant(&self) -> Option<&'static str> {
        let traced = self.waveform.is_some().then_some("traced");
        traced.or(self.large.then_some("large"))
    }
}

fn faults(text: &str) -> Result<String, String> {
    text.parse::<Faults>().map(|_| text.to_owned())
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Nic {
    /// The fast model.
    Model,
    /// The RTL, 512 bits wide, in Verilator.
    Rtl,
    /// The model as a core inside another NIC, as in Corundum. It is bound through the bridge.
    Hosted,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Peer {
    /// Another NIC of the same kind.
    Riptide,
    /// The model, whatever `--nic` says.
    Model,
    /// Linux's Soft-RoCE, on a virtio NIC.
    Rxe,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Kernel {
    /// Debian's own.
    Stock,
    /// With KUnit, KASAN, lockdep, kmemleak and DMA-API debugging.
    Debug,
}

impl Nic {
    pub fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Rtl => "rtl",
            Self::Hosted => "hosted",
        }
    }
}

impl Kernel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stock => "stock",
            Self::Debug => "debug",
        }
    }
}
