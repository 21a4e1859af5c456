// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Generates bindings to the public headers of libibverbs and of `riptidedv`.

use std::path::Path;
use std::process::Command;

fn main() {
    let header = "../../include/infiniband/riptidedv.h";
    println!("cargo::rerun-if-changed={header}");
    println!("cargo::rustc-link-lib=ibverbs");
    let status = Command::new("bindgen")
        .args([
            header,
            "--rust-target",
            "1.85",
            "--with-derive-default",
            "--no-debug",
            ".*",
        ])
        .args([
            "--no-prepend-enum-name",
            "--no-doc-comments",
            "--allowlist-item",
        ])
        .args(["_?ibv_.*|IBV_.*|riptidedv_.*", "--output"])
        .arg(Path::new(&std::env::var("OUT_DIR").unwrap()).join("verbs.rs"))
        .status()
        .expect("bindgen is not installed");
    assert!(status.success(), "bindgen failed");
}
