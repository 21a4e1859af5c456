// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Generates bindings to libibverbs' provider interface.

use std::env;
use std::fs;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=RDMA_CORE_INCLUDE");
    let default = Path::new(&env::var("CARGO_MANIFEST_DIR").unwrap()).join("../../build/rdma-core");
    let include = env::var_os("RDMA_CORE_INCLUDE").map_or(default, Into::into);
    let header = include.join("infiniband/driver.h");
    assert!(
        header.exists(),
        "{} is missing: run `make programs`, or set RDMA_CORE_INCLUDE to the include folder of an rdma-core build",
        header.display()
    );
    println!("cargo::rerun-if-changed={}", header.display());

    let output = Command::new("bindgen")
        .arg(&header)
        .args([
            "--rust-target",
            "1.85",
            "--with-derive-default",
            "--no-debug",
            ".*",
        ])
        .args(["--no-prepend-enum-name", "--no-doc-comments"])
        .args([
            "--allowlist-item",
            "_?(ibv|verbs)_.*|IBV_.*|VERBS_.*|IBVERBS_PABI_VERSION|rdma_driver_id",
        ])
        .args(["--", "-I"])
        .arg(&include)
        .output()
        .expect("bindgen is not installed");
    assert!(
        output.status.success(),
        "bindgen failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let mut bindings = String::from_utf8(output.stdout).unwrap();

    // The private ABI's number is part of this function's name.
    let (_, rest) = bindings
        .split_once("fn verbs_register_driver_")
        .expect("no verbs_register_driver");
    let abi: String = rest.chars().take_while(char::is_ascii_digit).collect();
    bindings += &format!("pub use self::verbs_register_driver_{abi} as verbs_register_driver;\n");
    fs::write(
        Path::new(&env::var("OUT_DIR").unwrap()).join("verbs.rs"),
        bindings,
    )
    .unwrap();
    println!("cargo::rustc-link-lib=ibverbs");
    println!("cargo::rustc-link-arg=-Wl,-soname,libriptide.so.1");
    // libibverbs keeps pointers into the provider for good.
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
}
