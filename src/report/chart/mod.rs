//! Charts as data: panels of marks over one shared x axis.

mod scale;
mod svg;

use plotters::style::RGBColor;

pub(super) type Colour = RGBColor;
pub(super) type Point = (f64, f64);

// Okabe and Ito's colours, which stay apart under each kind of colour blindness.
pub(super) const BLUE: Colour = RGBColor(0, 114, 178);
pub(super) const ORANGE: Colour = RGBColor(230, 159, 0);
pub(super) const GREEN: Colour = RGBColor(0, 158, 115);
pub(super) const VERMILION: Colour = RGBColor(213, 94, 0);
pub(super) const SKY: Colour = RGBColor(86, 180, 233);
pub(super) const PURPLE: Colour = RGBColor(204, 121, 167);
pub(super) const YELLOW: Colour = RGBColor(240, 228, 66);
pub(super) const INK: Colour = RGBColor(34, 34, 34);
pub(super) const GREY: Colour = RGBColor(160, 160, 160);
pub(super) const WHITE: Colour = RGBColor(255, 255, 255);
pub(super) const SERIES: [Colour; 6] = [BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY];

/// From light at 0 to dark at 1, so that it reads in grey too.
pub(super) fn shade(share: f64) -> Colour {
    const STOPS: [Colour; 4] = [
        RGBColor(250, 226, 120),
        RGBColor(112, 190, 150),
        RGBColor(44, 116, 168),
        RGBColor(36, 22, 90),
    ];
    let place = share.clamp(0.0, 1.0) * 3.0;
    let low = (place as usize).min(2);
    mixed(STOPS[low], STOPS[low + 1], place - low as f64)
}

pub(super) fn pale(colour: Colour) -> Colour {
    mixed(colour, WHITE, 0.75)
}

pub(super) fn mixed(a: Colour, b: Colour, share: f64) -> Colour {
    let mix = |a: u8, b: u8| (f64::from(a) + share * (f64::from(b) - f64::from(a))).round() as u8;
    RGBColor(mix(a.0, b.0), mix(a.1, b.1), mix(a.2, b.2))
}

#[derive(Debug, Clone)]
pub(crate) struct Chart {
    /// Of its file, and made of letters, digits and hyphens.
    pub name: String,
    pub(super) title: String,
    pub(super) x: Axis,
    pub(super) panels: Vec<Panel>,
}

#[derive(Debug, Clone)]
pub(super) enum Axis {
    /// `key` ends in its unit, as the keys of a result do. Its range covers the marks.
    Quantity { label: String, key: String, spacing: Spacing },
    /// At 0, 1, 2 and so on. On the y axis the first is at the top.
    Names { label: String, names: Vec<String> },
    /// From 0 to 1, and not drawn.
    Hidden,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Spacing {
    FromZero,
    /// From 0 to just this, whatever the marks are.
    UpTo(f64),
    Tight,
    /// Logarithmic if the marks are all above 0 and span a factor of 30, and otherwise from 0.
    Wide,
}

#[derive(Debug, Clone)]
pub(super) struct Panel {
    pub title: String,
    pub y: Axis,
    /// In pixels.
    pub height: u32,
    /// Later ones are drawn on top. An infinite coordinate is the panel's edge.
    pub marks: Vec<Mark>,
    pub legend: Vec<(String, Shape, Colour)>,
}

#[derive(Debug, Clone)]
pub(super) struct Mark {
    pub shape: Shape,
    pub colour: Colour,
    pub points: Vec<Point>,
    /// What hovering shows.
    pub tip: String,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Shape {
    /// Of this width.
    Line(u32),
    Dashes,
    Polygon,
    /// These three lie between two corners. The last cannot be seen, and is there for its tip.
    Box,
    Frame,
    Zone,
    /// These five are at each point.
    Dot,
    Square,
    Ring,
    Target,
    Cross,
    /// Centred on its point, or starting there.
    Label(String),
    Text(String),
}

impl Axis {
    pub fn new(label: &str, key: &str, spacing: Spacing) -> Self {
        Self::Quantity { label: label.into(), key: key.into(), spacing }
    }

    pub fn names(names: impl IntoIterator<Item = String>) -> Self {
        Self::Names { label: String::new(), names: names.into_iter().collect() }
    }
}

impl Chart {
    pub(super) fn new(name: &str, title: &str, x: Axis, panels: Vec<Panel>) -> Self {
        Self { name: name.into(), title: title.into(), x, panels }
    }
}

impl Panel {
    pub fn new(title: &str, y: Axis, height: u32) -> Self {
        Self { title: title.into(), y, height, marks: Vec::new(), legend: Vec::new() }
    }

    /// With a row of `pitch` pixels for each name.
    pub fn rows(title: &str, names: Vec<String>, pitch: u32) -> Self {
        let height = pitch * names.len().max(1) as u32;
        Self::new(title, Axis::names(names), height)
    }

    pub fn add(
        &mut self,
        shape: Shape,
        colour: Colour,
        points: impl IntoIterator<Item = Point>,
    ) -> Added<'_> {
        self.marks.push(Mark {
            shape,
            colour,
            points: points.into_iter().collect(),
            tip: String::new(),
        });
        Added(self)
    }

    /// Puts swatches for a range of [`shade`]s in the legend.
    pub fn key_shades(&mut self, label: impl Fn(f64) -> String) {
        self.legend.extend(
            [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| (label(share), Shape::Box, shade(share))),
        );
    }
}

/// The mark that has just been added.
pub(super) struct Added<'a>(&'a mut Panel);

impl Added<'_> {
    pub fn tip(self, text: impl Into<String>) -> Self {
        self.0.marks.last_mut().expect("just added").tip = text.into();
        self
    }

    /// Names it in the legend, unless that name is there.
    pub fn key(self, name: &str) {
        let Panel { marks, legend, .. } = self.0;
        if let Some(mark) = marks.last().filter(|_| legend.iter().all(|(other, ..)| other != name))
        {
            legend.push((name.into(), mark.shape.clone(), mark.colour));
        }
    }
}
