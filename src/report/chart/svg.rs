//! Draws a chart with plotters, and lays over it the shapes that give values on hovering.

use std::fmt::Write;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use quick_xml::escape::escape;

use super::scale::Scale;
use super::{Axis, Chart, Colour, GREY, INK, Panel, Shape, pale};
use crate::report::layout::plain;

const WIDTH: i32 = 960;
const RIGHT: i32 = 30;
/// A line of text, and the most that a character of it takes.
const LINE: i32 = 18;
const LETTER: f64 = 6.9;
pub(super) const LONGEST_TICK: usize = 44;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;
type Pixel = (i32, i32);

/// Cut at its start, since the ends of keys and names are what tell them apart.
pub(super) fn fitted(text: &str, most: usize) -> String {
    match text.chars().count().checked_sub(most + 1) {
        Some(over) => {
            plain(&String::from_iter(['…'].into_iter().chain(text.chars().skip(over + 2))))
        }
        None => plain(text),
    }
}

fn width(text: &str) -> i32 {
    (text.chars().count() as f64 * LETTER) as i32
}

fn font(colour: Colour, align: HPos) -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&colour).pos(Pos::new(align, VPos::Center))
}

impl Chart {
    /// In every file that [`Self::svg`] makes.
    pub const SIGN: &str = r#"class="rocelab""#;

    pub fn svg(&self) -> String {
        let marks =
            || self.panels.iter().flat_map(|panel| &panel.marks).flat_map(|mark| &mark.points);
        let x = Scale::new(&self.x, marks().map(|point| point.0), 8, false);
        let ys = Vec::from_iter(self.panels.iter().map(|panel| {
            let values = panel.marks.iter().flat_map(|mark| &mark.points).map(|point| point.1);
            Scale::new(&panel.y, values, (panel.height as usize / 28).clamp(2, 6), true)
        }));
        let widest = |y: &Scale| {
            y.ticks.iter().map(|tick| width(&fitted(&tick.1, LONGEST_TICK))).max().unwrap_or(0)
                + if y.label.is_empty() { 16 } else { 44 }
        };
        let left = ys.iter().map(widest).max().unwrap_or(0).max(24);
        let heads = Vec::from_iter(self.panels.iter().map(|panel| heading(panel, left)));
        let foot = if x.ticks.is_empty() { 6 } else { 2 * LINE + 8 };
        let height = heads
            .iter()
            .zip(&self.panels)
            .map(|(head, panel)| head.0 + panel.height as i32)
            .sum::<i32>()
            + foot;
        let mut svg = String::new();
        let mut tips = String::new();
        let mut draw = || -> Drawn {
            let root = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32))
                .into_drawing_area();
            let mut top = 0;
            root.fill(&WHITE)?;
            for (index, ((panel, y), (head, places))) in
                self.panels.iter().zip(&ys).zip(&heads).enumerate()
            {
                root.draw(&Text::new(
                    fitted(&panel.title, 100),
                    (left, top + 17),
                    ("sans-serif", 16, FontStyle::Bold)
                        .into_font()
                        .color(&INK)
                        .pos(Pos::new(HPos::Left, VPos::Center)),
                ))?;
                for ((name, shape, colour), &(across, down)) in panel.legend.iter().zip(places) {
                    let middle = (across + 8, top + down);
                    let rise = if matches!(shape, Shape::Line(_) | Shape::Dashes) { 0 } else { 5 };
                    let sample = if matches!(
                        shape,
                        Shape::Dot | Shape::Square | Shape::Ring | Shape::Target | Shape::Cross
                    ) {
                        vec![middle]
                    } else {
                        vec![(across, middle.1 - rise), (across + 16, middle.1 + rise)]
                    };
                    mark(
                        &root,
                        if *shape == Shape::Polygon { &Shape::Box } else { shape },
                        *colour,
                        &sample,
                    )?;
                    root.draw(&Text::new(
                        fitted(name, 60),
                        (across + 21, middle.1),
                        font(INK, HPos::Left),
                    ))?;
                }
                let own_foot = if index + 1 == self.panels.len() { foot } else { 0 };
                let area = root
                    .clone()
                    .shrink((0, top + head), (WIDTH - RIGHT, panel.height as i32 + own_foot));
                plot(&root, &area, panel, [&x, y], [left, own_foot], &mut tips)?;
                top += head + panel.height as i32;
            }
            root.present()
        };
        draw().expect("drawing into a string cannot fail");
        let body = svg.trim_end().trim_end_matches("</svg>").replacen(
            "<svg ",
            &format!(
                r#"<svg {} role="img" aria-label="{}" "#,
                Self::SIGN,
                escape(plain(&self.title))
            ),
            1,
        );
        format!("{body}<style>.tips>*:hover{{opacity:.25}}</style>\n<g class=\"tips\">\n{tips}</g>\n</svg>\n").replace(r#" opacity="1""#, "")
    }
}

/// Its height, and where each entry of the legend goes. They follow the title, and wrap.
fn heading(panel: &Panel, left: i32) -> (i32, Vec<Pixel>) {
    let mut across = left
        + width(&fitted(&panel.title, 100)) * 9 / 8
        + if panel.title.is_empty() { 0 } else { 18 };
    let mut down = 17;
    let places = Vec::from_iter(panel.legend.iter().map(|(name, ..)| {
        let own = 34 + width(&fitted(name, 60));
        if across + own > WIDTH {
            (across, down) = (left, down + LINE);
        }
        across += own;
        (across - own, down)
    }));
    (if panel.title.is_empty() && places.is_empty() { 10 } else { down + 13 }, places)
}

fn plot(
    root: &Area,
    area: &Area,
    panel: &Panel,
    [x, y]: [&Scale; 2],
    [left, foot]: [i32; 2],
    tips: &mut String,
) -> Drawn {
    let mut plot = ChartBuilder::on(area)
        .y_label_area_size(left)
        .x_label_area_size(foot)
        .build_cartesian_2d(x.clone(), y.clone())?;
    let pixels = Vec::from_iter(
        panel
            .marks
            .iter()
            .map(|mark| Vec::from_iter(mark.points.iter().map(|point| plot.backend_coord(point)))),
    );
    // Bands that reach an edge go under the grid.
    let is_band = |index: &usize| {
        panel.marks[*index].shape == Shape::Box
            && panel.marks[*index].points.iter().any(|point| point.1.is_infinite())
    };
    let (under, over): (Vec<_>, Vec<_>) = (0..panel.marks.len()).partition(is_band);
    let draw = |index: usize| {
        mark(root, &panel.marks[index].shape, panel.marks[index].colour, &pixels[index])
    };
    under.into_iter().try_for_each(draw)?;
    if !matches!(panel.y, Axis::Hidden) {
        let text = ("sans-serif", 15).into_font().color(&INK);
        let mut mesh = plot.configure_mesh();
        mesh.bold_line_style(pale(GREY))
            .axis_style(GREY)
            .label_style(text)
            .x_desc(fitted(&x.label, 100))
            .y_desc(fitted(&y.label, panel.height as usize / 6));
        if matches!(panel.y, Axis::Names { .. }) {
            mesh.disable_y_mesh();
        }
        mesh.draw()?;
    }
    over.into_iter().try_for_each(draw)?;
    for (each, pixels) in panel.marks.iter().zip(&pixels).filter(|(each, _)| !each.tip.is_empty()) {
        let tip = Vec::from_iter(each.tip.lines().map(plain)).join("\n");
        let (element, place) = match (&each.shape, &pixels[..]) {
            (Shape::Box | Shape::Frame | Shape::Zone, &[a, b]) => (
                "rect",
                format!(
                    r#"x="{}" y="{}" width="{}" height="{}""#,
                    a.0.min(b.0),
                    a.1.min(b.1),
                    a.0.abs_diff(b.0).max(1),
                    a.1.abs_diff(b.1).max(1)
                ),
            ),
            (_, &[(x, y)]) => ("circle", format!(r#"cx="{x}" cy="{y}" r="6""#)),
            _ => (
                "polyline",
                format!(
                    r##"fill="none" stroke="#000" stroke-width="6" points="{}""##,
                    String::from_iter(pixels.iter().map(|(x, y)| format!("{x},{y} ")))
                ),
            ),
        };
        let _ = writeln!(
            tips,
            r#"<{element} {place} opacity="0"><title>{}</title></{element}>"#,
            escape(tip)
        );
    }
    Ok(())
}

fn mark(root: &Area, shape: &Shape, colour: Colour, at: &[Pixel]) -> Drawn {
    let corners = |a: Pixel, b: Pixel| {
        [(a.0.min(b.0), a.1.min(b.1)), (a.0.max(b.0).max(a.0.min(b.0) + 1), a.1.max(b.1))]
    };
    match (shape, at) {
        (Shape::Line(width), _) => root.draw(&PathElement::new(at, colour.stroke_width(*width))),
        (Shape::Dashes, _) => {
            DashedLineSeries::new(at.iter().copied(), 6, 4, colour.stroke_width(2))
                .into_iter()
                .try_for_each(|dashes| root.draw(&dashes))
        }
        (Shape::Polygon, _) => root.draw(&Polygon::new(at, colour.filled())),
        (Shape::Box, &[a, b]) => root.draw(&Rectangle::new(corners(a, b), colour.filled())),
        (Shape::Frame, &[a, b]) => {
            root.draw(&Rectangle::new(corners(a, b), colour.stroke_width(3)))
        }
        (Shape::Dot, _) => {
            at.iter().try_for_each(|&at| root.draw(&Circle::new(at, 4, colour.filled())))
        }
        (Shape::Square, _) => at.iter().try_for_each(|&(x, y)| {
            root.draw(&Rectangle::new([(x - 4, y - 4), (x + 4, y + 4)], colour.filled()))
        }),
        (Shape::Ring | Shape::Target, _) => at.iter().try_for_each(|&at| {
            // On white, so that it shows on any cell of a map.
            root.draw(&Circle::new(at, 8, WHITE.filled()))?;
            root.draw(&Circle::new(at, 6, colour.stroke_width(2)))?;
            root.draw(&Circle::new(
                at,
                if *shape == Shape::Target { 3 } else { 0 },
                colour.filled(),
            ))
        }),
        (Shape::Cross, _) => {
            at.iter().try_for_each(|&at| root.draw(&Cross::new(at, 4, colour.stroke_width(2))))
        }
        (Shape::Label(text), &[at]) => {
            root.draw(&Text::new(fitted(text, 30), at, font(colour, HPos::Center)))
        }
        (Shape::Text(text), &[at]) => {
            root.draw(&Text::new(fitted(text, 70), at, font(colour, HPos::Left)))
        }
        _ => Ok(()),
    }
}
