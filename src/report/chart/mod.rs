//! Charts: panels of shapes over one shared x axis, drawn as SVG.

mod colour;
mod model;
mod scale;
mod svg;
mod text;

pub(super) use colour::*;
pub(crate) use model::Chart;
pub(super) use model::{AxisRange, ChartAxis, Panel, Point, Shape};
