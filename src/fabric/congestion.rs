//! The settings of a NIC's congestion control, where that is not DCQCN.

use crate::scenario::Error;
use crate::scenario::congestion::{CongestionControl, Dctcp, Hpcc, Nscc, Timely};
use crate::scenario::nic::Nic;
use crate::units::Time;

/// Only the section of `algorithm` has been checked.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CongestionRules {
    pub algorithm: CongestionControl,
    pub base_rtt: Option<Time>,
    pub hpcc: Hpcc,
    pub timely: Timely,
    pub dctcp: Dctcp,
    pub nscc: Nscc,
}

impl CongestionRules {
    pub(super) fn resolve(nic: &Nic) -> Result<Self, Error> {
        let Nic { congestion_control: algorithm, hpcc, timely, dctcp, nscc, .. } = *nic;
        let base_rtt = nic.base_rtt.0.map(|given| given.0);
        let times = [
            ("base_rtt", base_rtt),
            ("timely.min_rtt", Some(timely.min_rtt.0)),
            ("nscc.target_delay", nscc.target_delay.0.map(|given| given.0)),
            ("nscc.timeout", nscc.timeout.0.map(|given| given.0)),
        ];
        let too_short = times.map(|(key, time)| {
            let is_short = time.is_some_and(|time| time < Time::from_ns(100));
            (key, is_short, "is too short", "give at least 100ns")
        });
        let others = [
            (
                "hpcc.target_utilisation",
                hpcc.target_utilisation.0 == 0.0,
                "leaves nothing to send",
                "give a share such as 95%",
            ),
            ("timely.t_low", timely.t_low.0 > timely.t_high.0, "is above `t_high`", "lower it"),
            (
                "nscc.entropies",
                !nscc.entropies.0.is_power_of_two(),
                "is not a power of two",
                "give one such as 64",
            ),
        ];
        let mut problems = too_short.into_iter().chain(others);
        match problems.find(|&(key, is_wrong, ..)| is_wrong && !algorithm.ignores(key)) {
            Some((key, _, cause, remedy)) => Err(Error::new(key, cause, remedy)),
            None => Ok(Self { algorithm, base_rtt, hpcc, timely, dctcp, nscc }),
        }
    }
}
