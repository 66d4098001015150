//! A chart as data: its axes, its panels and the elements in them.

use super::colour::{Colour, shade};
use crate::results::metrics::MetricUnit;

/// An x and a y, in the units of the axes.
pub(crate) type Point = (f64, f64);

/// Panels stacked over one shared x axis.
pub(crate) struct Chart {
    /// The stem of the chart's file name: letters, digits and hyphens.
    pub name: String,
    pub title: String,
    pub x: ChartAxis,
    pub panels: Vec<Panel>,
}

pub(crate) enum ChartAxis {
    /// A numeric axis.
    Numeric { label: String, unit: MetricUnit, range: AxisRange },
    /// Names at 0, 1, 2 and so on. On the y axis the first is at the top.
    Categories { label: String, names: Vec<String> },
    /// An axis from 0 to 1 that is not drawn.
    Hidden,
}

/// How a numeric axis covers its data.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AxisRange {
    FromZero,
    /// From 0 to exactly this value, whatever the data.
    UpTo(f64),
    /// From the least value to the greatest, with a margin.
    Tight,
    /// Logarithmic if the values are all above 0 and span a factor of 30, and otherwise from 0.
    LogIfWide,
}

/// One plot of a chart, with its own y axis and legend.
pub(crate) struct Panel {
    pub title: String,
    pub y: ChartAxis,
    /// The height in pixels.
    pub height: u32,
    /// Later elements are drawn on top. An infinite coordinate is the panel's edge.
    pub elements: Vec<Element>,
    pub legend: Vec<(String, Shape, Colour)>,
}

/// One shape in a panel.
pub(crate) struct Element {
    pub shape: Shape,
    pub colour: Colour,
    pub points: Vec<Point>,
    /// The text shown on hovering. Empty for none.
    pub tooltip: String,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Shape {
    /// A line of this width in pixels.
    Line(u32),
    Dashes,
    Polygon,
    /// A filled rectangle between two corners.
    Box,
    /// The outline of a rectangle between two corners.
    Frame,
    /// An invisible rectangle or point, which only carries a tooltip.
    HoverArea,
    // Markers, drawn at each point.
    Dot,
    Square,
    Ring,
    Target,
    Cross,
    /// Text centred on its point.
    Label(String),
    /// Text that starts at its point.
    Text(String),
}

impl ChartAxis {
    pub fn new(label: &str, unit: MetricUnit, range: AxisRange) -> Self {
        Self::Numeric { label: label.into(), unit, range }
    }

    pub fn categories(names: impl IntoIterator<Item = String>) -> Self {
        Self::Categories { label: String::new(), names: names.into_iter().collect() }
    }
}

impl Chart {
    pub fn new(name: &str, title: &str, x: ChartAxis, panels: Vec<Panel>) -> Self {
        Self { name: name.into(), title: title.into(), x, panels }
    }
}

impl Panel {
    pub fn new(title: &str, y: ChartAxis, height: u32) -> Self {
        Self { title: title.into(), y, height, elements: Vec::new(), legend: Vec::new() }
    }

    /// A panel with a row of `pitch` pixels for each name.
    pub fn rows(title: &str, names: Vec<String>, pitch: u32) -> Self {
        let height = pitch * names.len().max(1) as u32;
        Self::new(title, ChartAxis::categories(names), height)
    }

    pub fn add(
        &mut self,
        shape: Shape,
        colour: Colour,
        points: impl IntoIterator<Item = Point>,
    ) -> AddedElement<'_> {
        self.push(shape, colour, points.into_iter().collect())
    }

    /// The body of [`Self::add`], which is kept out of its many instantiations.
    fn push(&mut self, shape: Shape, colour: Colour, points: Vec<Point>) -> AddedElement<'_> {
        self.elements.push(Element { shape, colour, points, tooltip: String::new() });
        AddedElement(self)
    }

    /// Puts swatches for a range of [`shade`]s in the legend.
    pub fn add_shade_legend(&mut self, label: &dyn Fn(f64) -> String) {
        self.legend.extend(
            [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| (label(share), Shape::Box, shade(share))),
        );
    }
}

/// The element that has just been added to a panel.
pub(crate) struct AddedElement<'a>(&'a mut Panel);

impl AddedElement<'_> {
    pub fn tooltip(self, text: impl Into<String>) -> Self {
        self.0.elements.last_mut().expect("just added").tooltip = text.into();
        self
    }

    /// Lists the element in the legend, unless the legend has that name already.
    pub fn legend(self, name: &str) {
        let Panel { elements, legend, .. } = self.0;
        if let Some(element) =
            elements.last().filter(|_| legend.iter().all(|(other, ..)| other != name))
        {
            legend.push((name.into(), element.shape.clone(), element.colour));
        }
    }
}
