// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! What a cable does wrong, as users write it.

use std::str::FromStr;

/// The longest delay, in nanoseconds.
const MAX_DELAY: f64 = 10e9;

/// The most damaged copies of one frame.
const MAX_JUNK: u8 = 100;

/// The faults of a cable. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Faults {
    /// The probability that a frame is lost.
    pub loss: f64,
    /// The probability that a frame falls behind later ones.
    pub reorder: f64,
    /// The probability that a frame arrives again, later.
    pub duplicate: f64,
    /// The probability that an ECN-capable frame gets a congestion mark.
    pub mark: f64,
    /// How many damaged copies go ahead of each RoCE frame. With any, it is also replayed later.
    pub junk: u8,
    /// Every frame's time on the way, in nanoseconds.
    pub delay: u64,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text
        .strip_suffix('%')
        .and_then(|number| number.trim().parse().ok());
    let percent = number.filter(|percent| (0.0..=100.0).contains(percent));
    percent
        .map(|percent: f64| percent / 100.0)
        .ok_or("a percentage from 0% to 100%")
}

fn copies(text: &str) -> Result<u8, &'static str> {
    let number = text.parse().ok().filter(|&number| number <= MAX_JUNK);
    number.ok_or("a count from 0 to 100")
}

fn duration(text: &str) -> Result<u64, &'static str> {
    [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9)]
        .iter()
        .find_map(|(unit, scale)| {
            Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale)
        })
        .filter(|nanoseconds| (0.0..=MAX_DELAY).contains(nanoseconds))
        .map(|nanoseconds| nanoseconds.round() as u64)
        .ok_or("a time of at most 10s, in ns, us, ms or s")
}

impl FromStr for Faults {
    type Err = String;

    /// Reads a list such as `loss=1%,reorder=1%,duplicate=0.1%,delay=10us`.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut faults = Self::default();
        for item in text.split(',').filter(|item| !item.trim().is_empty()) {
            let (name, value) = item.split_once('=').unwrap_or((item, ""));
            let (name, value) = (name.trim(), value.trim());
            match name {
                "loss" => percentage(value).map(|value| faults.loss = value),
                "reorder" => percentage(value).map(|value| faults.reorder = value),
                "duplicate" => percentage(value).map(|value| faults.duplicate = value),
                "mark" => percentage(value).map(|value| faults.mark = value),
                "junk" => copies(value).map(|value| faults.junk = value),
                "delay" => duration(value).map(|value| faults.delay = value),
                _ => {
                    return Err(format!(
                        "`{name}` is not loss, reorder, duplicate, mark, junk or delay"
                    ))
                }
            }
            .map_err(|expected| format!("{name} must be {expected}, not `{value}`"))?;
        }
        Ok(faults)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_fault() {
        let faults = Faults {
            loss: 0.01,
            reorder: 0.5,
            duplicate: 1.0,
            mark: 0.25,
            junk: 3,
            delay: 1500,
        };
        assert_eq!(
            "loss=1%, reorder=50 %,duplicate=100%,mark=25%,junk=3,delay=1.5us".parse(),
            Ok(faults)
        );
        assert_eq!("".parse(), Ok(Faults::default()));
    }

    #[test]
    fn names_what_is_wrong() {
        let error = |text: &str| text.parse::<Faults>().unwrap_err();
        assert_eq!(
            error("loss=0.01"),
            "loss must be a percentage from 0% to 100%, not `0.01`"
        );
        assert_eq!(
            error("jitter=1us"),
            "`jitter` is not loss, reorder, duplicate, mark, junk or delay"
        );
        for text in [
            "loss=101%",
            "loss=-1%",
            "loss=NaN%",
            "loss",
            "junk=101",
            "junk=1%",
            "delay=10",
            "delay=11s",
        ] {
            assert!(error(text).contains("must be"), "{text}");
        }
    }
}
