//! Counters as an agent's features, and its actions as ECN thresholds. NumPy would take longer
//! over a small fabric's step than the simulator does.

use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::error::Error;
use crate::observation::QUEUE_COLUMNS;

/// Kmin, Kmax over Kmin, and Pmax, at the actions -1 and 1.
const RANGES: [[f64; 2]; 3] = [[10e3, 5.12e6], [1.0, 16.0], [0.01, 1.0]];
const FULL_FRAME_BYTES: f64 = 4178.0;

pub const FEATURES: [&str; 9] = [
    "utilisation",
    "watermark",
    "marked",
    "paused",
    "pausing",
    "dropping",
    "kmin",
    "kmax_ratio",
    "pmax",
];

#[pyclass(module = "rocelab._native")]
pub struct Thresholds {
    priority: u8,
    /// The nodes or ports that each row of an action is for.
    targets: Vec<String>,
    /// By port: its target, and the bytes that it can send in a microsecond. A NIC has neither.
    ports: Vec<Option<(usize, f64)>>,
    time_us: f64,
    /// By port: the bytes, marks, pauses, paused time and drops so far.
    totals: Vec<[f64; 5]>,
    /// By target: its last action.
    actions: Vec<Option<[f64; 3]>>,
}

/// How far up a range a value is, geometrically.
fn position(value: f64, [low, high]: [f64; 2]) -> f64 {
    (value / low).ln() / (high / low).ln()
}

#[pymethods]
impl Thresholds {
    #[new]
    fn new(priority: u8, targets: Vec<String>, ports: Vec<Option<(usize, f64)>>) -> Self {
        let totals = vec![[0.0; 5]; ports.len()];
        let actions = vec![None; targets.len()];
        Self { priority, targets, ports, time_us: 0.0, totals, actions }
    }

    fn reset(&mut self) {
        self.time_us = 0.0;
        self.totals.fill([0.0; 5]);
        self.actions.fill(None);
    }

    /// The 32-bit floats of each target, from an observation's table of queues.
    fn features<'py>(
        &mut self,
        py: Python<'py>,
        time_us: f64,
        queues: &[u8],
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let span_us = (time_us - std::mem::replace(&mut self.time_us, time_us)).max(1e-6);
        let mut highest = vec![[0.0; FEATURES.len()]; self.targets.len()];
        for row in queues.as_chunks().0.as_chunks::<{ QUEUE_COLUMNS.len() }>().0 {
            let [
                port,
                priority,
                bytes,
                marks,
                pauses,
                paused_us,
                drops,
                watermark,
                _,
                kmin,
                kmax,
                pmax,
                ..,
            ] = row.map(f64::from_ne_bytes);
            let [port, priority] = [port, priority].map(f64::to_bits);
            let Some(&Some((target, per_us))) = self.ports.get(port as usize) else {
                return Err(Error::new_err("the observation is of another fabric"));
            };
            if priority != u64::from(self.priority) {
                continue;
            }
            let totals = [bytes, marks, pauses, paused_us, drops];
            let before = std::mem::replace(&mut self.totals[port as usize], totals);
            let [bytes, marks, pauses, paused_us, drops] =
                std::array::from_fn(|index| totals[index] - before[index]);
            let own = [
                bytes / (span_us * per_us),
                watermark,
                marks * FULL_FRAME_BYTES / bytes.max(1.0),
                paused_us / span_us,
                pauses,
                drops,
                // `min` makes a number of NaN, so a queue that does not mark has the highest curve.
                kmin.min(f64::MAX),
                (kmax / kmin).min(f64::MAX),
                pmax.min(f64::MAX),
            ];
            highest[target].iter_mut().zip(own).for_each(|(most, own)| *most = own.max(*most));
        }
        let scaled = highest.into_iter().flat_map(|mut features| {
            for (feature, range) in [(1, 0), (6, 0), (7, 1), (8, 2)] {
                features[feature] = position(features[feature], RANGES[range]);
            }
            features.map(|feature| (feature.clamp(0.0, 1.0) as f32).to_ne_bytes())
        });
        Ok(PyByteArray::new(py, &Vec::from_iter(scaled.flatten())))
    }

    /// The settings for the targets whose action differs from their last.
    fn settings(&mut self, action: Vec<f64>) -> PyResult<Vec<(String, String)>> {
        if action.len() != 3 * self.targets.len() || action.iter().any(|number| number.is_nan()) {
            let rows = self.targets.len();
            return Err(Error::new_err(format!(
                "an action is {rows} by 3 numbers, and none is NaN"
            )));
        }
        let mut settings = Vec::new();
        let each = self.targets.iter().zip(&mut self.actions).zip(action.as_chunks::<3>().0);
        for ((target, last), action) in each.filter(|((_, last), action)| **last != Some(**action))
        {
            let [kmin, ratio, pmax] = std::array::from_fn(|index| {
                let [low, high] = RANGES[index];
                low * (high / low).powf((action[index].clamp(-1.0, 1.0) + 1.0) / 2.0)
            });
            let mut set = |key: &str, value: String| {
                settings
                    .push((format!("{target}:switch.queues.{}.ecn.{key}", self.priority), value));
            };
            if last.replace(*action).is_none() {
                set("enabled", "true".into());
            }
            set("kmin", (kmin.round() as u64).to_string());
            set("kmax", ((kmin * ratio).round() as u64).to_string());
            set("pmax", format!("{}%", (100.0 * pmax).round() as u64));
        }
        Ok(settings)
    }
}
