// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! What verbs cost the host. `selftests/verbs/costs.c` does the measuring.

use anyhow::Result;

use crate::guest::Figures;
use crate::table::{print, verdict};

pub fn run() -> Result<()> {
    let command = "--peer rxe --memory 4096 -- selftests/guest/verbs costs setting_up";
    let figures = Figures::measure(&command.split(' ').collect::<Vec<_>>())?;
    let mut rows = Vec::new();
    for (title, name, most) in [
        ("post a WRITE with one SGE", "post", Some(100.0)),
        ("the same, each of 16", "post-batched", None),
        ("poll a completion", "poll", Some(60.0)),
        ("the same, each of 16", "poll-batched", None),
        ("poll an empty CQ", "poll-empty", None),
    ] {
        let count = figures.median(name)?;
        let mut row = vec![title.into(), format!("{count:.0}")];
        row.extend(most.map_or(Default::default(), |most| {
            verdict(&format!("at most {most}"), count <= most)
        }));
        rows.push(row);
    }
    print(
        "The provider's instructions, from a call's entry to its return, with locks. None allocates.",
        &["call", "instructions", "target", ""],
        rows,
    );

    let mut rows = Vec::new();
    for (title, name) in [
        ("register 1 GiB of 4 KiB pages", "register"),
        ("create a QP and take it to RTS", "connect"),
    ] {
        let cell = |device| {
            anyhow::Ok(format!(
                "{:.2}",
                figures.median(&format!("{name}-{device}"))?
            ))
        };
        rows.push(vec![title.into(), cell("riptide")?, cell("rxe")?]);
    }
    print(
        "Medians in ms, in a guest, on the model.",
        &["to", "Riptide", "rxe"],
        rows,
    );
    Ok(())
}
