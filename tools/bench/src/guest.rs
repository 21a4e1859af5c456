// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Figures from programs in a guest, which print them as `# figure NAME VALUE`.

use std::collections::HashMap;
use std::process::{Command, Stdio};

use anyhow::{ensure, Context, Result};

/// Runs one of the project's tools, and gives what it prints.
pub fn output(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    let text = String::from_utf8(output.stdout)?;
    ensure!(output.status.success(), "{program} failed:\n{text}");
    Ok(text.trim_end().into())
}

/// Each figure's values, in the order of their measuring.
pub struct Figures(HashMap<String, Vec<f64>>);

impl Figures {
    /// Boots a guest with these arguments of `tools/vm`.
    pub fn measure(arguments: &[&str]) -> Result<Self> {
        output("make", &["-s", "selftests"])?;
        let arguments = [&["--timeout", "2400"], arguments].concat();
        Self::parse(&output("tools/vm", &arguments)?)
    }

    fn parse(text: &str) -> Result<Self> {
        let mut figures = HashMap::<_, Vec<_>>::new();
        let lines = text
            .lines()
            .filter_map(|line| line.strip_prefix("# figure "));
        for (name, value) in lines.filter_map(|line| line.split_once(' ')) {
            let value = value
                .parse()
                .with_context(|| format!("{name} is `{value}`"))?;
            figures.entry(name.into()).or_default().push(value);
        }
        Ok(Self(figures))
    }

    pub fn median(&self, name: &str) -> Result<f64> {
        let values = self.0.get(name).cloned();
        let mut values = values.with_context(|| format!("the guest did not measure {name}"))?;
        values.sort_by(f64::total_cmp);
        Ok(values[values.len() / 2])
    }
}

#[cfg(test)]
mod tests {
    use super::Figures;

    #[test]
    fn a_figure_is_the_median_of_its_lines_and_a_missing_one_is_named() {
        let figures = Figures::parse("# figure a 9\nok - a\n# figure a 1\n# figure a 2.5").unwrap();
        assert_eq!(figures.median("a").unwrap(), 2.5);
        assert!(figures
            .median("post")
            .unwrap_err()
            .to_string()
            .contains("post"));
        assert!(Figures::parse("# figure a x").is_err());
    }
}
