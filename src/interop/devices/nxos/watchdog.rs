//! NX-OS's PFC watchdog, in and out.

use crate::interop::devices::common::words::{ParseResult, number};
use crate::interop::devices::common::{Config, ImportAccount, Options, Port};
use crate::scenario::Error;
use crate::scenario::switch::Watchdog;
use crate::units::Time;

/// The line that turns the watchdog on, both for the switch and for a port.
pub(super) const WATCHDOG: &str = "priority-flow-control watch-dog-interval";
const INTERVAL: &str = "priority-flow-control watch-dog interval";
const SHUTDOWN_MULTIPLIER: &str = "priority-flow-control watch-dog shutdown-multiplier";
const RESTORE_MULTIPLIER: &str = "priority-flow-control auto-restore multiplier";

/// What a port's own line says of its watchdog.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PortWatchdog {
    /// The intervals before the watchdog acts, in place of the switch's `shutdown-multiplier`.
    multiplier: Option<u8>,
    only_logs: bool,
}

impl PortWatchdog {
    pub fn new(options: &Options) -> ParseResult<Self> {
        let multiplier = options.value("interface-multiplier").map(number).transpose()?;
        Ok(Self { multiplier, only_logs: options.flag("disable-action") })
    }

    pub fn apply(
        self,
        config: &Config,
        port: &mut Port,
        account: &mut ImportAccount,
    ) -> Result<(), Error> {
        let value = |prefix, default| {
            Ok::<_, Error>(config.read_number::<u16>(&[], prefix)?.unwrap_or(default))
        };
        let interval_ms = f64::from(value(INTERVAL, 100)?);
        let shutdown = self.multiplier.map_or(value(SHUTDOWN_MULTIPLIER, 1)?, u16::from);
        let restore = value(RESTORE_MULTIPLIER, 10)?;
        if restore == 0 {
            account.assume("that a queue is restored after one interval, although `auto-restore multiplier 0` leaves it shut");
        }
        if config.read_value(&[], &format!("{WATCHDOG} on")).is_none() {
            account.assume(format!("a watchdog on the ports that ask for one, although the file lacks the switch's own `{WATCHDOG} on`"));
        }
        account.assume("a watchdog with an interval of 100 ms, a shutdown multiplier of 1 and a restore multiplier of 10 unless they are given; these are unverified");
        let times_ms = [shutdown, restore].map(|count| interval_ms * f64::from(count.max(1)));
        port.set_watchdog(times_ms, if self.only_logs { "alert" } else { "drop" });
        Ok(())
    }
}

/// Writes the switch's times. An interval is 100 to 1,000 ms, and detection takes up to 10 of them.
pub(super) fn write_watchdog(config: &mut Config, watchdog: &Watchdog) {
    let ms = |time: Time| (time.as_us() / 1000.0).round();
    let shutdown = (ms(watchdog.detection.0) / 1000.0).ceil().clamp(1.0, 10.0);
    let interval = (ms(watchdog.detection.0) / shutdown).round().clamp(100.0, 1000.0);
    let restore = (ms(watchdog.restoration.0) / interval).round().clamp(1.0, 100.0);
    config.set(&[], WATCHDOG, Some("on"));
    config.set(&[], INTERVAL, Some(interval));
    config.set(&[], SHUTDOWN_MULTIPLIER, (shutdown > 1.0).then_some(shutdown));
    config.set(&[], RESTORE_MULTIPLIER, Some(restore));
}
