//! A watch's history as a picture for a phone. It is drawn in a child process, so that the gateway
//! holds neither the font nor the pixels.

use std::{io::Cursor, ops::Range};

use anyhow::{Context, Result, anyhow};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::NaiveDateTime;
use plotters::{coord::types::RangedDateTime, prelude::*, style::register_font};
use serde::{Deserialize, Serialize};

use crate::{
    sandbox::Isolated,
    store::{Incident, Totals},
    text,
    text::number::Notation,
    time,
    time::{DAY, MINUTE, Millis, Zone},
};

const SIZE: (u32, u32) = (1200, 840);
const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(40, 44, 52);
const GRID: RGBColor = RGBColor(222, 225, 230);
const LINE: RGBColor = RGBColor(21, 101, 192);
const OUTAGE: RGBColor = RGBColor(211, 47, 47);
const LINE_WIDTH: u32 = 4;

#[derive(Serialize, Deserialize)]
pub struct Chart {
    pub name: String,
    /// What the values are, such as `Response time`. With none, uptime is drawn.
    pub measure: Option<(String, Notation)>,
    pub period: Range<Millis>,
    pub zone: Zone,
    pub series: Vec<Totals>,
    pub incidents: Vec<Incident>,
}

#[derive(Clone, Copy)]
struct Point {
    at: Millis,
    value: f64,
    low: f64,
    high: f64,
}

impl Isolated for Chart {
    const NAME: &str = "chart";
    /// A PNG file, in Base64.
    type Output = String;

    fn run(self, _: Vec<u8>) -> Result<String> {
        let font = register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
        font.map_err(|_| anyhow!("the font is damaged"))?;
        let mut picture = image::RgbImage::new(SIZE.0, SIZE.1);
        self.draw(&mut picture).map_err(|why| anyhow!("{why}")).context("cannot draw the chart")?;
        let mut png = Cursor::new(Vec::new());
        picture.write_to(&mut png, image::ImageFormat::Png)?;
        Ok(BASE64_STANDARD.encode(png.get_ref()))
    }
}

impl Chart {
    fn draw(&self, pixels: &mut [u8]) -> Result<(), Box<dyn std::error::Error>> {
        let uptime = ("Uptime".to_owned(), Notation::Percent);
        let (measure, notation) = self.measure.as_ref().unwrap_or(&uptime);
        let lines = self.lines();
        let values = self.value_range(&lines);
        let text = |size| (FONT, size).into_font().color(&INK);
        let page = BitMapBackend::with_buffer(pixels, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        // The font has no letters for what lies beyond this, and the caption has the whole name.
        let name = self.name.replace(|c| c >= '\u{2e80}', "");
        page.draw_text(&text::one_line(&name, 42), &text(54), (30, 24))?;
        let key = if self.incidents.is_empty() { "" } else { " · incidents in red" };
        page.draw_text(&format!("{measure} · {}{key}", self.zone), &text(36), (30, 92))?;

        let times =
            RangedDateTime::from(self.local(self.period.start)..self.local(self.period.end));
        let widest =
            [values.start, values.end].map(|it| notation.write(it.round()).chars().count());
        let mut chart = ChartBuilder::on(&page)
            .margin_top(170)
            .margin_right(70)
            .x_label_area_size(80)
            .y_label_area_size(110 + 19 * widest.into_iter().max().unwrap_or(0).min(14) as u32)
            .build_cartesian_2d(times, values.clone())?;
        let format = match self.period.end - self.period.start {
            length if length <= 10 * MINUTE => "%H:%M:%S",
            length if length <= DAY + MINUTE => "%H:%M",
            length if length <= 4 * DAY => "%a %H:%M",
            _ => "%-d %b",
        };
        chart
            .configure_mesh()
            .x_labels(if format.len() > 6 { 4 } else { 6 })
            .set_all_tick_mark_size(12)
            .y_labels(7)
            .light_line_style(TRANSPARENT)
            .bold_line_style(GRID.stroke_width(2))
            .axis_style(INK.stroke_width(2))
            .label_style(text(38))
            .x_label_formatter(&|at| at.format(format).to_string())
            .y_label_formatter(&|value| notation.write(*value))
            .draw()?;

        let thinnest = (self.period.end - self.period.start) / 150;
        chart.draw_series(self.incidents.iter().map(|incident| {
            let from = incident.began_at.clamp(self.period.start, self.period.end - thinnest);
            let to = incident
                .ended_at
                .unwrap_or(self.period.end)
                .clamp(from + thinnest, self.period.end);
            let corners = [(self.local(from), values.start), (self.local(to), values.end)];
            Rectangle::new(corners, OUTAGE.mix(0.35).filled())
        }))?;
        for line in &lines {
            let place = |point: &Point, value| (self.local(point.at), value);
            let spread = line
                .iter()
                .map(|it| place(it, it.high))
                .chain(line.iter().rev().map(|it| place(it, it.low)));
            chart.draw_series([Polygon::new(spread.collect::<Vec<_>>(), LINE.mix(0.18))])?;
            let path = || line.iter().map(|point| place(point, point.value));
            // Joined thick lines would grow spikes at sharp corners.
            let steps = path().zip(path().skip(1));
            chart.draw_series(
                steps.map(|(from, to)| PathElement::new([from, to], LINE.stroke_width(LINE_WIDTH))),
            )?;
            let radius = if line.len() < 40 { 2 * LINE_WIDTH } else { LINE_WIDTH / 2 };
            chart.draw_series(path().map(|at| Circle::new(at, radius, LINE.filled())))?;
        }
        Ok(page.present()?)
    }

    fn local(&self, at: Millis) -> NaiveDateTime {
        time::local(at, self.zone).naive_local()
    }

    /// The line breaks off where nothing was measured, and over time that was not watched.
    fn lines(&self) -> Vec<Vec<Point>> {
        let point = |totals: &Totals| {
            let at = totals.first?.midpoint(totals.last?);
            if self.measure.is_some() {
                return Some(Point {
                    at,
                    value: totals.mean?,
                    low: totals.low?,
                    high: totals.high?,
                });
            }
            let value = 100.0 * (1.0 - totals.down as f64 / totals.watched as f64);
            value.is_finite().then_some(Point { at, value, low: value, high: value })
        };
        let is_timed = self.series.iter().any(|totals| totals.watched > 0);
        let joins = |one: &Totals, next: &Totals| {
            let gap = next.first.zip(one.last).map_or(0, |(to, from)| to - from);
            let is_watched = !is_timed || gap <= 3 * one.watched.max(next.watched);
            is_watched && point(one).and(point(next)).is_some()
        };
        self.series.chunk_by(joins).map(|run| run.iter().filter_map(point).collect()).collect()
    }

    fn value_range(&self, lines: &[Vec<Point>]) -> Range<f64> {
        let points = || lines.iter().flatten();
        let low = points().map(|it| it.low).reduce(f64::min).unwrap_or(0.0);
        let high = points().map(|it| it.high).reduce(f64::max).unwrap_or(100.0);
        if self.measure.is_none() {
            return low.min(99.0) - (100.0 - low) / 20.0..100.0 + (101.0 - low) / 20.0;
        }
        let margin = if high > low { (high - low) / 8.0 } else { (high.abs() / 10.0).max(1.0) };
        let floor = if low >= 0.0 { 0.0 } else { f64::MIN };
        (low - margin).max(floor)..high + margin
    }
}
