//! One row of nccl-tests' table.

use crate::interop::lab::lines::Printed;

pub(super) const DAMAGED: &str = "this line of results is cut short, or mixed with other output";
pub(super) const WRONG: &str = "the collective gave wrong values here";

/// A row's cells, each with the name of its column. The out-of-place columns come first, and the
/// in-place ones have the same names.
pub(super) type Cells<'a> = [(&'a str, &'a str)];

/// Where a row's time comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Timing {
    Printed,
    /// Size over algbw, since the column has the CPU's time.
    CpuTime,
    /// Size over algbw, since the column has only two digits.
    Exponent,
}

#[derive(Debug, Clone)]
pub(super) struct Row {
    pub size_bytes: u64,
    pub time_us: f64,
    pub timing: Timing,
    /// The bandwidths as they were printed.
    pub algbw: Printed,
    pub busbw: Printed,
    /// The type of the elements, and the reduction operator if there is one.
    pub element: String,
    pub operator: Option<String>,
    pub has_root: bool,
    /// Whether the out-of-place columns were `N/A`.
    pub is_in_place: bool,
}

impl Row {
    /// An error is its cause.
    pub fn read(cells: &Cells) -> Result<Self, &'static str> {
        let cell = |name| cells.iter().find(|cell| cell.0 == name).map(|cell| cell.1);
        let is_wrong = |&(name, text): &(&str, &str)| {
            name == "wrong" && Printed::parse(text).is_some_and(|wrong| wrong.value > 0.0)
        };
        if cells.iter().any(is_wrong) {
            return Err(WRONG);
        }
        let size_bytes: u64 = cell("size").and_then(|text| text.parse().ok()).ok_or(DAMAGED)?;
        let halves = cells.windows(3).filter(|half| (half[1].0, half[2].0) == ("algbw", "busbw"));
        let (nth, half) = halves.enumerate().find(|(_, half)| half[0].1 != "n/a").ok_or(DAMAGED)?;
        let figure = |index: usize| Printed::parse(half[index].1).ok_or(DAMAGED);
        let time = figure(0)?;
        let algbw = figure(1)?;
        let size = size_bytes as f64;
        let is_cpu_time = half[0].0 == "cputime";
        let tolerance = 0.01 + (0.02 + time.rounding()) * algbw.value;
        let agree =
            time.value > 0.0 && (size / time.value / 1000.0 - algbw.value).abs() <= tolerance;
        if !(agree || is_cpu_time || size_bytes == 0) {
            return Err(DAMAGED);
        }
        let timing = if is_cpu_time {
            Timing::CpuTime
        } else if time.step > 1.0 && algbw.rounding() < time.rounding() {
            Timing::Exponent
        } else {
            Timing::Printed
        };
        let by_algbw = size / algbw.value / 1000.0;
        Ok(Self {
            size_bytes,
            time_us: if timing == Timing::Printed { time.value } else { by_algbw },
            timing,
            algbw,
            busbw: figure(2)?,
            element: cell("type").unwrap_or_default().into(),
            operator: cell("redop").filter(|name| !["none", ""].contains(name)).map(Into::into),
            has_root: cell("root").and_then(Printed::parse).is_some(),
            is_in_place: nth > 0,
        })
    }

    /// Whether the time is known to 5%. It is not where algbw must give it, and is under 0.1 GB/s.
    pub fn has_time(&self) -> bool {
        self.timing != Timing::CpuTime || self.algbw.rounding() <= 0.0501
    }
}
