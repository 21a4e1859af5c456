// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Drawing figures.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

/// Colours that stay apart for colour-blind readers.
const COLOURS: [RGBColor; 4] = [
    RGBColor(0, 114, 178),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(230, 159, 0),
];

/// A line's name and points.
pub type Line = (String, Vec<(f64, f64)>);

pub struct Axis {
    label: &'static str,
    range: Range<f64>,
    is_logarithmic: bool,
}

impl Axis {
    /// One from 0 to `limit`.
    pub fn linear(label: &'static str, limit: f64) -> Self {
        Self {
            label,
            range: 0.0..limit,
            is_logarithmic: false,
        }
    }

    /// `range` must have powers of ten at both ends.
    pub fn logarithmic(label: &'static str, range: Range<f64>) -> Self {
        Self {
            label,
            range,
            is_logarithmic: true,
        }
    }

    fn place(&self, value: f64) -> f64 {
        if self.is_logarithmic {
            value.log10()
        } else {
            value
        }
    }

    fn places(&self) -> Range<f64> {
        self.place(self.range.start)..self.place(self.range.end)
    }

    fn marks(&self) -> usize {
        let places = self.places();
        if self.is_logarithmic {
            (places.end - places.start) as usize + 1
        } else {
            11
        }
    }

    fn mark(&self, place: f64) -> String {
        let value = if self.is_logarithmic {
            10f64.powf(place)
        } else {
            place
        };
        ((value * 10.0).round() / 10.0).to_string()
    }
}

/// Writes an SVG.
pub fn lines(path: &Path, title: &str, [x, y]: [Axis; 2], lines: Vec<Line>) -> Result<()> {
    let area = SVGBackend::new(path, (720, 420)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(title, ("sans-serif", 18))
        .margin(15)
        .x_label_area_size(40)
        .y_label_area_size(70)
        .margin_right(30)
        .build_cartesian_2d(x.places(), y.places())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_desc(x.label)
        .y_desc(y.label)
        .x_labels(x.marks())
        .y_labels(y.marks())
        .x_label_formatter(&|&place| x.mark(place))
        .y_label_formatter(&|&place| y.mark(place))
        .label_style(("sans-serif", 14))
        .draw()?;
    for ((name, points), colour) in lines.into_iter().zip(COLOURS.into_iter().cycle()) {
        let style = colour.stroke_width(2);
        let points = points
            .iter()
            .map(|point| (x.place(point.0), y.place(point.1)));
        let series = chart.draw_series(LineSeries::new(points, style).point_size(3))?;
        series
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(if x.is_logarithmic {
            SeriesLabelPosition::UpperLeft
        } else {
            SeriesLabelPosition::MiddleRight
        })
        .label_font(("sans-serif", 14))
        .background_style(WHITE)
        .draw()?;
    Ok(area.present()?)
}
