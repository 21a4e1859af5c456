// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Drawing figures.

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

/// Writes an SVG. Each axis has a label, and runs from 0 to a limit.
pub fn lines(path: &Path, title: &str, [x, y]: [(&str, f64); 2], lines: Vec<Line>) -> Result<()> {
    let area = SVGBackend::new(path, (720, 420)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(title, ("sans-serif", 18))
        .margin(15)
        .x_label_area_size(40)
        .y_label_area_size(50)
        .build_cartesian_2d(0.0..x.1, 0.0..y.1)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_desc(x.0)
        .y_desc(y.0)
        .label_style(("sans-serif", 14))
        .draw()?;
    for ((name, points), colour) in lines.into_iter().zip(COLOURS.into_iter().cycle()) {
        let style = colour.stroke_width(2);
        let series = chart.draw_series(LineSeries::new(points, style).point_size(3))?;
        series
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::MiddleRight)
        .label_font(("sans-serif", 14))
        .background_style(WHITE)
        .draw()?;
    Ok(area.present()?)
}
