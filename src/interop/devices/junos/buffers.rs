//! Junos's shared buffer, and the limit of a queue, of which a fill level is a share.

use serde_json::Value;

use super::bindings::COS;
use crate::interop::devices::common::words::{ParseResult, number_below};
use crate::interop::devices::common::{Config, Hardware, ImportAccount};
use crate::scenario::qos::ROCE_PRIORITY;
use crate::scenario::switch::Switch;
use crate::scenario::{Error, decode, json, profile};
use crate::units::Bytes;

/// The model's alpha for a lossy queue that is given none.
const DEFAULT_LOSSY_ALPHA: f64 = 0.125;

/// The alpha of a `dynamic-threshold`.
pub(super) fn alpha(threshold: &str) -> ParseResult<f64> {
    Ok(2f64.powi(i32::from(number_below(threshold, 11)?) - 7))
}

/// What `shared-buffer` gives. A partition is a percentage of the chip's buffer.
#[derive(Default)]
pub(super) struct SharedBuffer {
    ingress_lossless: Option<u8>,
    headroom: Option<u8>,
    egress_lossless: Option<u8>,
    egress_lossy: Option<u8>,
    pub pause_alpha: Option<f64>,
    pub lossy_alpha: Option<f64>,
}

impl SharedBuffer {
    pub fn read(config: &Config, hardware: &Hardware) -> Result<Self, Error> {
        let mut buffer = Self::default();
        config.read(&[&format!("{COS} shared-buffer")], |words| {
            let [side, "buffer-partition", partition, key, value] = words else { return Ok(false) };
            let percent = || Ok::<_, String>(Some(number_below(value, 101)?));
            if *key == "percent" && *value == "0" {
                return Ok(false);
            }
            match (*side, *partition, *key) {
                ("ingress", "lossless", "dynamic-threshold") => {
                    buffer.pause_alpha = Some(alpha(value)?)
                }
                ("egress", "lossy", "dynamic-threshold") => {
                    buffer.lossy_alpha = Some(alpha(value)?)
                }
                ("ingress", "lossless", "percent") => buffer.ingress_lossless = percent()?,
                ("ingress", "lossless-headroom", "percent") => buffer.headroom = percent()?,
                ("egress", "lossless", "percent") => buffer.egress_lossless = percent()?,
                ("egress", "lossy", "percent") => buffer.egress_lossy = percent()?,
                _ => return Ok(false),
            }
            if (*side, *key) == ("ingress", "percent") {
                hardware.cell_and_buffer_bytes("a buffer partition in percent")?;
            }
            Ok(true)
        })?;
        Ok(buffer)
    }

    /// Puts the sizes of the ingress pools in `switch`.
    pub fn set_pools(&self, hardware: &Hardware, switch: &mut Value, account: &mut ImportAccount) {
        let total = hardware.cell_and_buffer_bytes("").map_or(0, |(_, total)| total);
        for (key, percent) in
            [("shared_pool", self.ingress_lossless), ("headroom_pool", self.headroom)]
        {
            let Some(percent) = percent else { continue };
            switch["buffer"][key] = (total * u64::from(percent) / 100).into();
            account.assume(
                "that ingress partitions are shares of the chip's whole buffer; this is unverified",
            );
        }
        if self.egress_lossless.or(self.egress_lossy).is_some() {
            account.assume(
                "that egress partitions only size fill levels, since the model has one egress pool",
            );
        }
        if self.pause_alpha.or(self.lossy_alpha).is_some() {
            account.assume("that a dynamic threshold n is an alpha of 2^(n-7); this is unverified");
        }
    }

    /// The smaller of the two lossless partitions.
    pub fn lossless_percent(&self) -> Option<u8> {
        self.ingress_lossless.into_iter().chain(self.egress_lossless).min()
    }

    /// The base of a queue's fill levels: `--fill-base`, or else the dynamic limit that the queue has
    /// when it alone is congested. PFC sets a lossless queue's limit, from one slice's pool.
    pub fn fill_base(
        &self,
        hardware: &Hardware,
        is_lossless: bool,
        egress_alpha: Option<f64>,
    ) -> ParseResult<FillBase> {
        if let Some(bytes) = hardware.fill_base {
            return Ok(FillBase { bytes, origin: "as --fill-base gives".into() });
        }
        let (_, total) = hardware
            .cell_and_buffer_bytes("a fill level in percent")
            .map_err(|message| message + ", or give --fill-base")?;
        let chip: Switch =
            decode(&profile::device("switch", json(&hardware.profile))).expect("a built-in device");
        let (kind, percent, slices, alpha) = if is_lossless {
            let percent = self.lossless_percent().or(hardware.lossless_percent);
            let alpha = self.pause_alpha.unwrap_or(chip.queues[ROCE_PRIORITY].pfc.alpha.0);
            ("lossless", percent, chip.buffer.slices.0, alpha)
        } else {
            let alpha = egress_alpha.or(self.lossy_alpha).unwrap_or(DEFAULT_LOSSY_ALPHA);
            ("lossy", self.egress_lossy, 1, alpha)
        };
        let pool = total * u64::from(percent.unwrap_or(100)) / 100 / slices;
        Ok(FillBase {
            bytes: (pool as f64 / (1.0 + 1.0 / alpha)).round() as u64,
            origin: format!(
                "the limit of one {kind} queue with an alpha of {alpha} in a pool of {}; this is unverified, and --fill-base gives another",
                Bytes::new(pool).rounded()
            ),
        })
    }
}

/// The bytes that a fill level of 100% stands for.
pub(super) struct FillBase {
    pub bytes: u64,
    origin: String,
}

impl FillBase {
    pub fn bytes_at(&self, level: u8) -> u64 {
        (self.bytes as f64 * f64::from(level) / 100.0).round() as u64
    }

    pub fn nearest_level(&self, bytes: u64) -> u64 {
        (100.0 * bytes as f64 / self.bytes as f64).round() as u64
    }

    /// The base and where it comes from, as a clause.
    pub fn description(&self) -> String {
        let rounded = Bytes::new(self.bytes).rounded();
        format!("a fill level of 100% is {rounded} ({} bytes), {}", self.bytes, self.origin)
    }
}
