// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Counting a flat netlist's cells, and finding its deepest paths.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::cell::{is_write_port, primitive, Primitive};

#[derive(Deserialize)]
struct Design {
    modules: HashMap<String, Module>,
}

#[derive(Deserialize)]
struct Module {
    cells: HashMap<String, Cell>,
}

#[derive(Deserialize)]
struct Cell {
    r#type: String,
    #[serde(default)]
    port_directions: HashMap<String, String>,
    /// A bit is a net's number, or a constant as a string.
    connections: HashMap<String, Vec<Value>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    pub luts: u64,
    pub flip_flops: u64,
    pub ram_bits: u64,
    pub multipliers: u64,
    /// The most LUTs in a path that ends here, wherever it starts. Carry chains count for none.
    pub depth: u32,
}

impl Figures {
    pub fn join(self, other: Self) -> Self {
        Self {
            luts: self.luts + other.luts,
            flip_flops: self.flip_flops + other.flip_flops,
            ram_bits: self.ram_bits + other.ram_bits,
            multipliers: self.multipliers + other.multipliers,
            depth: self.depth.max(other.depth),
        }
    }
}

impl Cell {
    /// Each net at a port of some direction, with that port.
    fn nets<'a>(&'a self, direction: &'a str) -> impl Iterator<Item = (&'a str, u64)> {
        let ports = self.connections.iter().filter(move |(port, _)| {
            self.port_directions
                .get(*port)
                .is_some_and(|own| own == direction)
        });
        ports.flat_map(|(port, bits)| {
            bits.iter()
                .filter_map(Value::as_u64)
                .map(|net| (port.as_str(), net))
        })
    }
}

struct Paths<'a> {
    /// The logic that drives each net, and the levels that it adds.
    drivers: HashMap<u64, (&'a Cell, u32)>,
    depths: HashMap<u64, u32>,
}

impl Paths<'_> {
    fn depth(&mut self, net: u64) -> u32 {
        let Some(&(cell, levels)) = self.drivers.get(&net) else {
            return 0;
        };
        if let Some(&depth) = self.depths.get(&net) {
            return depth;
        }
        // A cell's outputs are taken to depend on all its inputs, which can look like a loop.
        self.depths.insert(net, 0);
        let inputs = cell
            .nets("input")
            .filter(|(port, _)| !is_write_port(&cell.r#type, port));
        let depth = levels + inputs.map(|(_, net)| self.depth(net)).max().unwrap_or(0);
        self.depths.insert(net, depth);
        depth
    }
}

fn figures(cells: &HashMap<String, Cell>, blocks: &[&str]) -> Result<Vec<Figures>> {
    let mut paths = Paths {
        drivers: HashMap::new(),
        depths: HashMap::new(),
    };
    let mut known = Vec::new();
    for (name, cell) in cells {
        let primitive = primitive(&cell.r#type)
            .with_context(|| format!("{name} is a {}: a latch or a black box", cell.r#type))?;
        paths.drivers.extend(
            cell.nets("output")
                .filter_map(|(_, net)| Some((net, (cell, primitive.levels?)))),
        );
        known.push((
            name.replace("$flatten", "").replace('\\', ""),
            cell,
            primitive,
        ));
    }
    let mut all = vec![Figures::default(); blocks.len() + 1];
    for (
        name,
        cell,
        Primitive {
            luts,
            flip_flops,
            ram_bits,
            multipliers,
            levels,
        },
    ) in known
    {
        let ends = cell
            .nets("input")
            .filter(|(port, _)| levels.is_none() || is_write_port(&cell.r#type, port));
        let depth = ends.map(|(_, net)| paths.depth(net)).max().unwrap_or(0);
        let block = &mut all[blocks
            .iter()
            .position(|block| name.starts_with(&format!("{block}.")))
            .unwrap_or(blocks.len())];
        *block = Figures {
            luts,
            flip_flops,
            ram_bits,
            multipliers,
            depth,
        }
        .join(block.clone());
    }
    Ok(all)
}

/// The figures of each of `blocks`, and last those of what is in none.
pub fn measure(path: &Path, blocks: &[&str]) -> Result<Vec<Figures>> {
    let text = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let design: Design =
        serde_json::from_slice(&text).context("cannot understand Yosys's netlist")?;
    figures(
        &design
            .modules
            .get("riptide_core")
            .context("the netlist has no core")?
            .cells,
        blocks,
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn measured(last: &str) -> Result<Vec<Figures>> {
        let cell = |kind, inputs: Value, output| json!({"type": kind, "port_directions": {"I": "input", "O": "output"}, "connections": {"I": inputs, "O": [output]}});
        let cells = json!({
            "a.first": cell("FDRE", json!([2]), 3),
            "$flatten\\a.$abc": cell("LUT2", json!([3, "0"]), 4),
            "ab.carry": cell("CARRY4", json!([4]), 5),
            "b.lut": cell("LUT2", json!([5, 3]), 6),
            "b.last": cell(last, json!([6]), 7),
        });
        figures(&serde_json::from_value(cells)?, &["a", "b"])
    }

    #[test]
    fn a_path_counts_where_it_ends() {
        let block = |depth| Figures {
            luts: 1,
            flip_flops: 1,
            depth,
            ..Figures::default()
        };
        assert_eq!(
            measured("FDRE").unwrap(),
            [block(0), block(2), Figures::default()]
        );
    }

    #[test]
    fn a_latch_is_refused() {
        assert!(measured("LDCE")
            .unwrap_err()
            .to_string()
            .contains("b.last is a LDCE"));
    }
}
