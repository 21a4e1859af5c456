// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Judging a guest's console, which gets only warnings and worse.

/// What the guest's init logs when it starts. What the firmware and the emulated machine made the
/// kernel say before that is not the command's doing.
const START: &str = "riptide-vm: booted";

/// The kernel says this of every out-of-tree module.
const TAINT: &str = "loading out-of-tree module taints kernel";

/// The lines that count against a run.
pub fn complaints(console: &str) -> Vec<&str> {
    let after_boot = console
        .lines()
        .skip_while(|line| !line.contains(START))
        .skip(1);
    after_boot
        .filter(|line| {
            !line.trim().is_empty() && !line.contains(TAINT) && !line.contains("reboot: ")
        })
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_follows_boot_counts() {
        let console = "[0.1] odd CPU\n[2.0] riptide-vm: booted\n\
            [2.5] riptide: loading out-of-tree module taints kernel.\n[3.0] BUG: KASAN\n[4.0] reboot: Power down\n";
        assert_eq!(super::complaints(console), ["[3.0] BUG: KASAN"]);
    }
}
