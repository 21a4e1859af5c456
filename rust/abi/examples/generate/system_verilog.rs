// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The hardware interface as a SystemVerilog package.
//!
//! A packed structure's first member is its highest, so members are listed in reverse.

use std::fmt::Write;

use riptide_abi::declare::{Description, Item, Shape};
use riptide_abi::register::{Version, MAGIC};
use riptide_abi::tunable::Tunable;

use crate::snake_case;

/// Fields that have a keyword's name get an underscore after it.
const KEYWORDS: [&str; 6] = ["bind", "context", "inline", "priority", "table", "tagged"];

fn member(name: &str) -> String {
    let name = name.to_lowercase();
    if KEYWORDS.contains(&name.as_str()) {
        name + "_"
    } else {
        name
    }
}

fn bits(item: &Item) -> usize {
    item.ty[1..].parse().unwrap_or(0)
}

/// Each field of a layout, with its size in bytes.
fn fields(items: &[Item], size: usize) -> impl DoubleEndedIterator<Item = (&Item, usize)> {
    (0..items.len()).map(move |index| {
        (
            &items[index],
            items.get(index + 1).map_or(size, |next| next.value) - items[index].value,
        )
    })
}

/// The bits that must be zero, first byte first.
fn reserved(description: &Description, all: &[Description]) -> Vec<u8> {
    let Shape::Layout(size) = description.shape else {
        let defined = description
            .items
            .iter()
            .fold(0, |mask, item| mask | item.value);
        return (!defined).to_le_bytes()[..bits(&description.items[0]) / 8].to_vec();
    };
    let of_field =
        |(item, size): (&Item, usize)| match all.iter().find(|other| other.name == item.ty) {
            Some(nested) => reserved(nested, all),
            None => vec![
                if item.name.starts_with("reserved") {
                    0xff
                } else {
                    0
                };
                size
            ],
        };
    fields(description.items, size).flat_map(of_field).collect()
}

fn declare(out: &mut String, description: &Description, all: &[Description]) -> std::fmt::Result {
    let Description { name, items, .. } = *description;
    let (snake, width) = (snake_case(name), bits(&items[0]));
    match description.shape {
        Shape::Codes => {
            let codes: Vec<_> = items
                .iter()
                .map(|item| format!("    {name}{} = {width}'h{:x}", item.name, item.value))
                .collect();
            writeln!(
                out,
                "\n  typedef enum logic [{}:0] {{\n{}\n  }} {snake}_e;",
                width - 1,
                codes.join(",\n")
            )?;
            if matches!(name, "Counter" | "EventKind" | "Tunable") {
                writeln!(out, "  localparam int Num{name} = {};", items.len())?;
            }
            Ok(())
        }
        Shape::Flags => {
            writeln!(out, "\n  typedef struct packed {{")?;
            let mut top = width;
            for (bit, item) in items
                .iter()
                .rev()
                .map(|item| (item.value.trailing_zeros() as usize, item))
            {
                if bit + 1 < top {
                    writeln!(
                        out,
                        "    logic [{}:{}] undefined_{};",
                        top - 1,
                        bit + 1,
                        bit + 1
                    )?;
                }
                writeln!(out, "    logic {};", member(item.name))?;
                top = bit;
            }
            writeln!(out, "  }} {snake}_t;")
        }
        Shape::Layout(size) => {
            writeln!(out, "\n  typedef struct packed {{")?;
            for (item, size) in fields(items, size).rev() {
                let is_nested = all.iter().any(|other| other.name == item.ty);
                let ty = if is_nested {
                    format!("{}_t", snake_case(item.ty))
                } else {
                    format!("logic [{}:0]", 8 * size - 1)
                };
                writeln!(out, "    {ty} {};", member(item.name))?;
            }
            let mask = reserved(description, all)
                .iter()
                .rev()
                .fold(String::new(), |digits, byte| {
                    digits + &format!("{byte:02x}")
                });
            writeln!(
                out,
                "  }} {snake}_t;\n\n  function automatic logic {snake}_ok({snake}_t given);"
            )?;
            writeln!(
                out,
                "    return (given & {}'h{:0>1}) == '0;\n  endfunction",
                8 * size,
                mask.trim_start_matches('0')
            )
        }
    }
}

fn tunables(out: &mut String) -> std::fmt::Result {
    writeln!(out, "\n  typedef struct packed {{\n    int least;\n    int unsigned most;\n    int first;\n  }} tunable_t;\n")?;
    let row = |tunable: &Tunable| {
        let (least, most) = tunable.range().into_inner();
        format!("      '{{{least}, 32'd{most}, {}}}", tunable.initial())
    };
    let rows: Vec<_> = Tunable::ALL.iter().map(row).collect();
    writeln!(
        out,
        "  localparam tunable_t Tunables[NumTunable] = '{{\n{}\n  }};",
        rows.join(",\n")
    )
}

/// Declares `all`, each after those that it holds.
pub fn package(all: &[Description]) -> Result<String, std::fmt::Error> {
    let mut out = format!(
        "// SPDX-License-Identifier: BSD-2-Clause\n\n\
         // The hardware interface. `make generated` writes this from rust/abi. A layout's `_ok` function\n\
         // tells whether its reserved fields and undefined flags are zero.\n\
         package riptide_abi_pkg;\n  localparam logic [31:0] Magic = 32'h{MAGIC:x};\n  \
         localparam logic [31:0] Version = 32'h{:x};\n",
        Version::CURRENT.raw()
    );
    let mut waiting = all.to_vec();
    let is_ready = |description: &Description, waiting: &[Description]| {
        description
            .items
            .iter()
            .all(|item| waiting.iter().all(|other| other.name != item.ty))
    };
    while let Some(position) = waiting
        .iter()
        .position(|description| is_ready(description, &waiting))
    {
        declare(&mut out, &waiting.remove(position), all)?;
    }
    tunables(&mut out)?;
    Ok(out + "endpackage\n")
}
