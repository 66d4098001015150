//! The lossless profiles that SONiC derives for a port: from `pg_profile_lookup.ini`, or by its
//! formula.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::interop::devices::common::words::{number, numbered_lines};
use crate::interop::devices::common::{ImportAccount, Location, error_at};
use crate::scenario::Error;
use crate::units::Rate;

/// The fields of a `BUFFER_PROFILE`, in bytes.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct BufferProfile {
    pub size: u64,
    pub xon: Option<u64>,
    pub xoff: Option<u64>,
    pub xon_offset: Option<u64>,
    pub dynamic_th: Option<i8>,
    pub static_th: Option<u64>,
}

/// The rows of `pg_profile_lookup.ini`, by speed in Mb/s and cable length in metres.
#[derive(Debug, Default)]
pub(super) struct LookupTable {
    profiles: HashMap<(u64, u32), BufferProfile>,
    lines: Vec<((u64, u32), Location)>,
    used: RefCell<HashSet<(u64, u32)>>,
}

impl LookupTable {
    /// Adds a file's rows, which override earlier ones. Returns whether the file has any.
    pub fn add(&mut self, file: &Rc<str>, text: &str) -> Result<bool, Error> {
        let before = self.lines.len();
        for (line, words) in numbered_lines(text).map(|(line, text)| {
            let row = text.split('#').next().unwrap_or_default();
            (
                line,
                Vec::from_iter(
                    row.split([' ', '\t', '\u{a0}', ',', ';']).filter(|word| !word.is_empty()),
                ),
            )
        }) {
            let [speed, cable, ref rest @ ..] = words[..] else { continue };
            let metres = parse_metres(cable).filter(|_| cable.ends_with(['m', 'M']));
            let Some(key) = speed.parse().ok().zip(metres) else { continue };
            let location = (file.clone(), line);
            let row = || {
                let [size, xon, xoff, threshold, ref offset @ ..] = rest[..] else {
                    return Err("this row is cut short; give size, xon, xoff and threshold".into());
                };
                let xon_offset = offset.first().map(|bytes| number(bytes)).transpose()?;
                Ok(BufferProfile {
                    size: number(size)?,
                    xon: Some(number(xon)?),
                    xoff: Some(number(xoff)?),
                    xon_offset,
                    dynamic_th: Some(number(threshold)?),
                    static_th: None,
                })
            };
            self.profiles.insert(key, row().map_err(|message| error_at(&location, message))?);
            self.lines.push((key, location));
        }
        Ok(self.lines.len() > before)
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// The row for a speed and a length, which then counts as understood.
    pub fn find(&self, mbps: u64, metres: u32) -> Option<BufferProfile> {
        self.used.borrow_mut().insert((mbps, metres));
        self.profiles.get(&(mbps, metres)).copied()
    }

    pub fn record_lines(&self, account: &mut ImportAccount) {
        for (key @ (mbps, metres), (file, line)) in &self.lines {
            match self.used.borrow().contains(key) {
                true => account.record(true, file, *line, &format!("{mbps} {metres}m")),
                false => {
                    account.record(false, file, *line, "rows that no port takes its profile from")
                }
            }
        }
    }
}

/// Parses a cable length such as `5m`.
pub(super) fn parse_metres(cable: &str) -> Option<u32> {
    cable.trim().trim_end_matches(['m', 'M']).parse().ok().filter(|&metres| metres <= 1_000_000)
}

/// The inputs from which SONiC's dynamic buffer model sizes headroom on Spectrum.
#[derive(Debug, Clone, Copy)]
pub(super) struct HeadroomFormula {
    pub mbps: u64,
    pub metres: u32,
    pub port_mtu: u16,
    pub has_eight_lanes: bool,
    pub cell: u64,
    pub lossless_mtu: u16,
    pub small_packet_percent: u8,
    pub has_headroom_pool: bool,
}

impl HeadroomFormula {
    pub fn profile(&self) -> BufferProfile {
        let gbps = self.mbps as f64 / 1000.0;
        let small_packets = f64::from(self.small_packet_percent.min(100)) / 100.0;
        let lossless_mtu = f64::from(self.lossless_mtu.max(64));
        let quanta = crate::fabric::headroom::response_quanta(Rate::from_mbps(self.mbps));
        let cable = 2.0 * f64::from(self.metres) * gbps * 1e9 / 1.98e8 / 8.0;
        // Only Spectrum-4 and later have cells of 192 bytes, and they need more headroom.
        let in_flight = f64::from(self.port_mtu)
            + cable
            + 819.2
            + 64.0 * quanta as f64
            + if self.cell == 192 { 15.0 * gbps } else { 0.0 };
        let worst_cell_factor = if self.cell > 128 {
            self.cell.div_ceil(64) as f64
        } else {
            2.0 * self.cell as f64 / (self.cell + 1) as f64
        };
        let small_byte_share =
            64.0 * small_packets / (64.0 * small_packets + (1.0 - small_packets) * lossless_mtu);
        let xoff = ((lossless_mtu
            + in_flight * (1.0 - small_byte_share + small_byte_share * worst_cell_factor))
            .ceil() as u64)
            .next_multiple_of(1024);
        let xon = (19 << 10) << u8::from(self.has_eight_lanes);
        let size = if self.has_headroom_pool {
            xon
        } else {
            xon + xoff + if self.has_eight_lanes { self.port_mtu.into() } else { 0 }
        };
        BufferProfile { size, xon: Some(xon), xoff: Some(xoff), ..BufferProfile::default() }
    }
}
