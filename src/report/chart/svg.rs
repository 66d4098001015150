//! Draws a chart with plotters, and overlays the invisible shapes that carry its tooltips.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use quick_xml::escape::escape;

use super::colour::{Colour, GREY, INK, pale};
use super::model::{Chart, ChartAxis, Element, Panel, Shape};
use super::scale::{MAX_TICK_LENGTH, Scale};
use super::text::{text_width, truncated};
use crate::report::layout::sanitized;

// Sizes in pixels.
const WIDTH: i32 = 960;
const RIGHT_MARGIN: i32 = 30;
const LINE_HEIGHT: i32 = 18;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type DrawResult<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
type Pixel = (i32, i32);

/// The scales and margins of a chart.
struct Layout {
    x: Scale,
    panels: Vec<PanelLayout>,
    /// The width left of the plots, for the y axes' labels.
    left: i32,
    /// The height under the last plot, for the x axis's labels.
    footer: i32,
    height: i32,
}

/// A panel's y scale, and its heading: the title and the legend.
struct PanelLayout {
    y: Scale,
    heading_height: i32,
    /// Where each entry of the legend starts, from the top of the heading.
    legend: Vec<Pixel>,
}

fn font(colour: Colour, align: HPos) -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&colour).pos(Pos::new(align, VPos::Center))
}

impl Chart {
    /// The attribute by which the files that [`Self::svg`] makes can be recognised.
    pub const MARKER_ATTRIBUTE: &str = r#"class="rocelab""#;

    pub fn svg(&self) -> String {
        let mut svg = String::new();
        let tooltips = draw_chart(self, &mut svg).expect("drawing into a string cannot fail");
        let title = escape(sanitized(&self.title));
        let opening =
            format!(r#"<svg {} role="img" aria-label="{title}" "#, Self::MARKER_ATTRIBUTE);
        let body = svg.trim_end().trim_end_matches("</svg>").replacen("<svg ", &opening, 1);
        format!("{body}<style>.tips>*:hover{{opacity:.25}}</style>\n<g class=\"tips\">\n{tooltips}</g>\n</svg>\n").replace(r#" opacity="1""#, "")
    }
}

impl Layout {
    fn new(chart: &Chart) -> Self {
        let mut x_values = Vec::new();
        let mut y_scales = Vec::new();
        for panel in &chart.panels {
            let points = || panel.elements.iter().flat_map(|element| &element.points);
            x_values.extend(points().map(|point| point.0));
            let y_values = Vec::from_iter(points().map(|point| point.1));
            let ticks = (panel.height as usize / 28).clamp(2, 6);
            y_scales.push(Scale::new(&panel.y, &y_values, ticks, true));
        }
        let x = Scale::new(&chart.x, &x_values, 8, false);
        let labels_width = |y: &Scale| {
            let widths =
                y.ticks.iter().map(|tick| text_width(&truncated(&tick.1, MAX_TICK_LENGTH)));
            widths.max().unwrap_or(0) + if y.label.is_empty() { 16 } else { 44 }
        };
        let left = y_scales.iter().map(labels_width).max().unwrap_or(0).max(24);
        let footer = if x.ticks.is_empty() { 6 } else { 2 * LINE_HEIGHT + 8 };
        let mut panels = Vec::new();
        let mut height = footer;
        for (panel, y) in chart.panels.iter().zip(y_scales) {
            let layout = PanelLayout::new(panel, y, left);
            height += layout.heading_height + panel.height as i32;
            panels.push(layout);
        }
        Self { x, panels, left, footer, height }
    }
}

impl PanelLayout {
    /// The legend's entries follow the title, and wrap.
    fn new(panel: &Panel, y: Scale, left: i32) -> Self {
        let mut across = left
            + text_width(&truncated(&panel.title, 100)) * 9 / 8
            + if panel.title.is_empty() { 0 } else { 18 };
        let mut down = 17;
        let mut legend = Vec::new();
        for (name, ..) in &panel.legend {
            let width = 34 + text_width(&truncated(name, 60));
            if across + width > WIDTH {
                across = left;
                down += LINE_HEIGHT;
            }
            legend.push((across, down));
            across += width;
        }
        let heading_height =
            if panel.title.is_empty() && legend.is_empty() { 10 } else { down + 13 };
        Self { y, heading_height, legend }
    }
}

/// Draws `chart` into `svg`, and returns the SVG elements of its tooltips.
fn draw_chart(chart: &Chart, svg: &mut String) -> DrawResult<String> {
    let Layout { x, panels, left, footer, height } = Layout::new(chart);
    let root = SVGBackend::with_string(svg, (WIDTH as u32, height as u32)).into_drawing_area();
    root.fill(&WHITE)?;
    let mut tooltips = String::new();
    let mut top = 0;
    for (index, (panel, layout)) in chart.panels.iter().zip(&panels).enumerate() {
        draw_heading(&root, panel, layout, (left, top))?;
        top += layout.heading_height;
        let footer = if index + 1 == panels.len() { footer } else { 0 };
        let area =
            root.clone().shrink((0, top), (WIDTH - RIGHT_MARGIN, panel.height as i32 + footer));
        draw_plot(&root, &area, panel, [&x, &layout.y], [left, footer], &mut tooltips)?;
        top += panel.height as i32;
    }
    root.present()?;
    Ok(tooltips)
}

fn draw_heading(
    root: &Area,
    panel: &Panel,
    layout: &PanelLayout,
    (left, top): Pixel,
) -> DrawResult {
    let bold = ("sans-serif", 16, FontStyle::Bold)
        .into_font()
        .color(&INK)
        .pos(Pos::new(HPos::Left, VPos::Center));
    root.draw(&Text::new(truncated(&panel.title, 100), (left, top + 17), bold))?;
    for ((name, shape, colour), &(x, down)) in panel.legend.iter().zip(&layout.legend) {
        let y = top + down;
        let swatch = match shape {
            Shape::Dot | Shape::Square | Shape::Ring | Shape::Target | Shape::Cross => {
                vec![(x + 8, y)]
            }
            Shape::Line(_) | Shape::Dashes => vec![(x, y), (x + 16, y)],
            _ => vec![(x, y - 5), (x + 16, y + 5)],
        };
        let shape = if *shape == Shape::Polygon { &Shape::Box } else { shape };
        draw_shape(root, shape, *colour, &swatch)?;
        root.draw(&Text::new(truncated(name, 60), (x + 21, y), font(INK, HPos::Left)))?;
    }
    Ok(())
}

/// Draws a panel's axes, grid and elements in `area`, and appends its tooltips.
fn draw_plot(
    root: &Area,
    area: &Area,
    panel: &Panel,
    [x, y]: [&Scale; 2],
    [left, footer]: [i32; 2],
    tooltips: &mut String,
) -> DrawResult {
    let mut plot = ChartBuilder::on(area)
        .y_label_area_size(left)
        .x_label_area_size(footer)
        .build_cartesian_2d(x.clone(), y.clone())?;
    let placed = Vec::from_iter(panel.elements.iter().map(|element| {
        (element, Vec::from_iter(element.points.iter().map(|point| plot.backend_coord(point))))
    }));
    // A band is a box that reaches the top or bottom edge, and goes under the grid.
    let is_band = |element: &Element| {
        element.shape == Shape::Box && element.points.iter().any(|point| point.1.is_infinite())
    };
    for (element, pixels) in placed.iter().filter(|(element, _)| is_band(element)) {
        draw_shape(root, &element.shape, element.colour, pixels)?;
    }
    if !matches!(panel.y, ChartAxis::Hidden) {
        let text = ("sans-serif", 15).into_font().color(&INK);
        let mut mesh = plot.configure_mesh();
        mesh.bold_line_style(pale(GREY))
            .axis_style(GREY)
            .label_style(text)
            .x_desc(truncated(&x.label, 100))
            .y_desc(truncated(&y.label, panel.height as usize / 6));
        if matches!(panel.y, ChartAxis::Categories { .. }) {
            mesh.disable_y_mesh();
        }
        mesh.draw()?;
    }
    for (element, pixels) in placed.iter().filter(|(element, _)| !is_band(element)) {
        draw_shape(root, &element.shape, element.colour, pixels)?;
    }
    for (element, pixels) in placed.iter().filter(|(element, _)| !element.tooltip.is_empty()) {
        *tooltips += &tooltip(element, pixels);
    }
    Ok(())
}

/// An invisible SVG element that covers `element`, with the tooltip as its title.
fn tooltip(element: &Element, pixels: &[Pixel]) -> String {
    let text = Vec::from_iter(element.tooltip.lines().map(sanitized)).join("\n");
    let (tag, geometry) = match (&element.shape, pixels) {
        (Shape::Box | Shape::Frame | Shape::HoverArea, &[a, b]) => (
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
    format!(r#"<{tag} {geometry} opacity="0"><title>{}</title></{tag}>"#, escape(text)) + "\n"
}

fn draw_shape(root: &Area, shape: &Shape, colour: Colour, at: &[Pixel]) -> DrawResult {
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
            // A white backing keeps the marker visible on any cell of a heat map.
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
            root.draw(&Text::new(truncated(text, 30), at, font(colour, HPos::Center)))
        }
        (Shape::Text(text), &[at]) => {
            root.draw(&Text::new(truncated(text, 70), at, font(colour, HPos::Left)))
        }
        _ => Ok(()),
    }
}
