// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The delays of Yosys's cell library, which are those that its `sta` adds up.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};

use crate::netlist::{nets, Cell, Module, Pin};

pub type Picoseconds = u32;

/// The timing of one kind of cell.
#[derive(Default)]
pub struct Timing<'a> {
    /// For each output, the inputs that reach it without a clock edge, and how long they take.
    arcs: HashMap<Pin<'a>, Vec<(Pin<'a>, Picoseconds)>>,
    setups: HashMap<Pin<'a>, Picoseconds>,
    is_clocked: bool,
}

/// The kinds of cell that have timing.
pub struct Library<'a>(HashMap<&'a str, Timing<'a>>);

fn number(rule: &Cell, name: &str) -> Result<u32> {
    let digits = rule.parameters.get(name);
    digits
        .and_then(|digits| u32::from_str_radix(digits, 2).ok())
        .with_context(|| format!("a {} has no number {name}", rule.kind))
}

impl<'a> Timing<'a> {
    /// Reads a cell's `specify` block, of which Yosys makes one cell for each line.
    fn new(model: &'a Module) -> Result<Self> {
        let mut pins = HashMap::new();
        for (name, port) in &model.ports {
            pins.extend(nets(&port.bits).map(|(index, net)| (net, (name.as_str(), index))));
        }
        let mut timing = Self::default();
        for rule in model.cells.values() {
            let side = |name| -> Vec<Pin> {
                let bits = rule.connections.get(name).into_iter().flatten();
                bits.filter_map(|bit| pins.get(&bit.net()?).copied())
                    .collect()
            };
            match rule.kind.as_str() {
                "$specify2" => {
                    let delay = number(rule, "T_RISE_MAX")?.max(number(rule, "T_FALL_MAX")?);
                    let joins_all = number(rule, "FULL")? != 0;
                    let inputs = side("SRC");
                    for (index, output) in side("DST").into_iter().enumerate() {
                        let joined = inputs.iter().enumerate();
                        let joined = joined.filter(|&(own, _)| joins_all || own == index);
                        let arcs = timing.arcs.entry(output).or_default();
                        arcs.extend(joined.map(|(_, &input)| (input, delay)));
                    }
                }
                "$specify3" => timing.is_clocked = true,
                "$specrule" => {
                    for input in side("SRC") {
                        let setup = timing.setups.entry(input).or_default();
                        *setup = number(rule, "T_LIMIT_MAX")?.max(*setup);
                    }
                }
                _ => {}
            }
        }
        Ok(timing)
    }

    pub fn arcs_to(&self, output: Pin<'a>) -> &[(Pin<'a>, Picoseconds)] {
        self.arcs.get(&output).map_or(&[], Vec::as_slice)
    }

    /// The setup time of an input at which paths end. A LUT RAM's read address has none.
    pub fn setup(&self, input: Pin<'a>) -> Option<Picoseconds> {
        let passes_through = || self.arcs.values().flatten().any(|&(pin, _)| pin == input);
        let given = self.setups.get(&input).copied();
        // The library gives no time for a block RAM's enables, but paths end there all the same.
        given.or_else(|| (self.is_clocked && !passes_through()).then_some(0))
    }
}

impl<'a> Library<'a> {
    pub fn new(models: &'a BTreeMap<String, Module>) -> Result<Self> {
        let mut kinds = HashMap::new();
        // A DSP's delays are functions of its parameters, so the library has no numbers for them.
        for (kind, model) in models.iter().filter(|(kind, _)| !kind.starts_with("DSP")) {
            let timing = Timing::new(model).with_context(|| format!("the library's {kind}"))?;
            if timing.is_clocked || !timing.arcs.is_empty() {
                kinds.insert(kind.as_str(), timing);
            }
        }
        Ok(Self(kinds))
    }

    pub fn get(&self, kind: &str) -> Option<&Timing<'a>> {
        self.0.get(kind)
    }
}
