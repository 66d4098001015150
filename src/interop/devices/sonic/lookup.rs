//! The lossless profiles that SONiC derives for a port: from `pg_profile_lookup.ini`, or by its formula.

use std::collections::HashMap;
use std::rc::Rc;

use crate::interop::devices::common::words::{number, numbered_lines};
use crate::interop::devices::common::{ImportAccount, Location, error_at};
use crate::scenario::Error;

/// The fields of a `BUFFER_PROFILE`, in bytes.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Profile {
    pub size: u64,
    pub xon: Option<u64>,
    pub xoff: Option<u64>,
    pub xon_offset: Option<u64>,
    pub dynamic_th: Option<i8>,
    pub static_th: Option<u64>,
}

/// By Mb/s and metres.
#[derive(Debug, Default)]
pub(super) struct Lookup(HashMap<(u64, u32), (Profile, Location)>);

impl Lookup {
    /// Says whether the text is such a table.
    pub fn add(&mut self, file: &Rc<str>, text: &str) -> Result<bool, Error> {
        let before = self.0.len();
        for (line, words) in numbered_lines(text).map(|(line, text)| {
            (line, Vec::from_iter(text.split('#').next().unwrap_or_default().split_whitespace()))
        }) {
            let [speed, cable, ref rest @ ..] = words[..] else { continue };
            let (Some(key), place) = (
                speed.parse().ok().zip(metres(cable).filter(|_| cable.ends_with('m'))),
                (file.clone(), line),
            ) else {
                continue;
            };
            let row = || {
                let [size, xon, xoff, threshold, ref offset @ ..] = rest[..] else {
                    return Err("this row is cut short; give size, xon, xoff and threshold".into());
                };
                let xon_offset = offset.first().map(|bytes| number(bytes)).transpose()?;
                Ok(Profile {
                    size: number(size)?,
                    xon: Some(number(xon)?),
                    xoff: Some(number(xoff)?),
                    xon_offset,
                    dynamic_th: Some(number(threshold)?),
                    static_th: None,
                })
            };
            self.0.insert(key, (row().map_err(|message| error_at(&place, message))?, place));
        }
        Ok(self.0.len() > before)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn find(&self, mbps: u64, metres: u32, account: &mut ImportAccount) -> Option<Profile> {
        let (profile, (file, line)) = self.0.get(&(mbps, metres))?;
        account.record(true, file, *line, &format!("{mbps} {metres}m"));
        Some(*profile)
    }
}

pub(super) fn metres(cable: &str) -> Option<u32> {
    cable.trim().trim_end_matches('m').parse().ok().filter(|&metres| metres <= 1_000_000)
}

/// What SONiC's dynamic buffer model sizes headroom from, on Spectrum.
#[derive(Debug, Clone, Copy)]
pub(super) struct Formula {
    pub mbps: u64,
    pub metres: u32,
    pub port_mtu: u16,
    pub has_eight_lanes: bool,
    pub cell: u64,
    pub lossless_mtu: u16,
    pub small_packet_percent: u8,
    pub has_headroom_pool: bool,
}

impl Formula {
    pub fn profile(&self) -> Profile {
        let gbps = self.mbps as f64 / 1000.0;
        let small = f64::from(self.small_packet_percent.min(100)) / 100.0;
        let lossless_mtu = f64::from(self.lossless_mtu.max(64));
        let quanta =
            crate::fabric::headroom::response_quanta(crate::units::Rate::from_mbps(self.mbps));
        let cable = 2.0 * f64::from(self.metres) * gbps * 1e9 / 1.98e8 / 8.0;
        // Only Spectrum-4 and later have cells of 192 bytes, and they need more.
        let delay = f64::from(self.port_mtu)
            + cable
            + 819.2
            + 64.0 * quanta as f64
            + if self.cell == 192 { 15.0 * gbps } else { 0.0 };
        let worst = if self.cell > 128 {
            self.cell.div_ceil(64) as f64
        } else {
            2.0 * self.cell as f64 / (self.cell + 1) as f64
        };
        let share = 64.0 * small / (64.0 * small + (1.0 - small) * lossless_mtu);
        let xoff = ((lossless_mtu + delay * (1.0 - share + share * worst)).ceil() as u64)
            .next_multiple_of(1024);
        let xon = (19 << 10) << u8::from(self.has_eight_lanes);
        let size = if self.has_headroom_pool {
            xon
        } else {
            xon + xoff + if self.has_eight_lanes { self.port_mtu.into() } else { 0 }
        };
        Profile { size, xon: Some(xon), xoff: Some(xoff), ..Profile::default() }
    }
}
