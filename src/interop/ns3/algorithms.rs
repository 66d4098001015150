//! The HPCC simulator's `CC_MODE`s, each as the `nic` settings of its congestion control.

use serde_json::{Value, json};

use super::Config;
use crate::scenario::Error;
use crate::scenario::congestion::CongestionControl;
use crate::units::Rate;

/// With `as_dcqcn`, any mode is read as DCQCN.
pub(super) fn algorithm(
    config: &Config,
    as_dcqcn: bool,
    notes: &mut Vec<String>,
) -> Result<CongestionControl, Error> {
    let mode = config.get("CC_MODE", 1u8)?;
    let (name, algorithm) = match mode {
        1 => return Ok(CongestionControl::Dcqcn),
        3 => ("HPCC", Some(CongestionControl::Hpcc)),
        7 => ("TIMELY", Some(CongestionControl::Timely)),
        8 => ("DCTCP", Some(CongestionControl::Dctcp)),
        10 => ("HPCC-PINT", None),
        _ => ("unknown", None),
    };
    if as_dcqcn {
        notes.push(format!("replaced CC_MODE {mode} ({name}) with DCQCN"));
        return Ok(CongestionControl::Dcqcn);
    }
    algorithm.ok_or_else(|| {
        config.error(
            "CC_MODE",
            format!("mode {mode} is {name}, which is not modelled"),
            "use 1 (DCQCN), 3 (HPCC), 7 (TIMELY) or 8 (DCTCP), or pass --dcqcn",
        )
    })
}

/// The keys of `nic` that choose and set `algorithm`.
pub(super) fn settings(
    config: &Config,
    algorithm: CongestionControl,
    notes: &mut Vec<String>,
) -> Result<Value, Error> {
    if algorithm == CongestionControl::Dcqcn {
        return dcqcn(config, notes);
    }
    refuse_variants(config, algorithm)?;
    let min_rate = config.rate("MIN_RATE")?.unwrap_or(Rate::from_mbps(100));
    let rate = |key| required_rate(config, key);
    // There an ACK is padded to 60 bytes with its option in it, and here the option is added.
    let mut nic = match algorithm {
        CongestionControl::Hpcc => json!({
            "wire": { "ack": 88 - algorithm.header_bytes() },
            "hpcc": {
                "target_utilisation": config.get("U_TARGET", 0.95f64)?,
                "max_stage": config.get("MI_THRESH", 5u32)?,
                "int_multiplier": config.get("INT_MULTI", 1u32)?,
                "rate_ai": rate("RATE_AI")?,
                "min_rate": min_rate,
            },
        }),
        CongestionControl::Timely => json!({
            "wire": { "ack": 60 - algorithm.header_bytes() },
            "timely": { "rate_ai": rate("RATE_AI")?, "rate_hai": rate("RATE_HAI")?, "min_rate": min_rate },
        }),
        _ => json!({
            "dctcp": {
                "g": ewma_gain(config, notes)?,
                "rate_ai": config.rate("DCTCP_RATE_AI")?.unwrap_or(Rate::from_mbps(1000)),
                "min_rate": min_rate,
            },
        }),
    };
    nic["congestion_control"] = json!(algorithm);
    Ok(nic)
}

/// Refuses the flags that would make `algorithm` another one than is modelled.
fn refuse_variants(config: &Config, algorithm: CongestionControl) -> Result<(), Error> {
    // Each flag with ns-3's default, and the value that is modelled.
    let flags = [
        ("RATE_BOUND", true, true),
        ("HAS_WIN", true, true),
        ("VAR_WIN", false, true),
        ("FAST_REACT", true, true),
        ("MULTI_RATE", true, false),
        ("SAMPLE_FEEDBACK", false, false),
    ];
    let relevant = match algorithm {
        CongestionControl::Hpcc => &flags[..],
        CongestionControl::Dctcp => &flags[..3],
        _ => &flags[..1],
    };
    for &(key, default, modelled) in relevant {
        if config.flag(key, default)? != modelled {
            let [name, value] = [algorithm.name(), u8::from(modelled).to_string()];
            let cause = format!("{name} is modelled only with {key} {value}, as run.py sets it");
            return Err(config.error(key, cause, format!("make it {value}")));
        }
    }
    Ok(())
}

fn required_rate(config: &Config, key: &str) -> Result<Rate, Error> {
    config.rate(key)?.ok_or_else(|| config.error(key, "is missing", "give a rate such as 50Mb/s"))
}

fn ewma_gain(config: &Config, notes: &mut Vec<String>) -> Result<f64, Error> {
    if config.row("EWMA_GAIN").is_none() {
        notes.push("assumed an EWMA_GAIN of 1/16; ns-3's own default is 0 by mistake".into());
    }
    config.get("EWMA_GAIN", 0.0625)
}

fn dcqcn(config: &Config, notes: &mut Vec<String>) -> Result<Value, Error> {
    let period = |key, default| match config.get::<f64>(key, default)? as u64 {
        0 => Err(config.error(
            key,
            "is missing or under a microsecond, which ns-3 cannot run either",
            "give a period in microseconds",
        )),
        whole => Ok(whole),
    };
    let mbps = |rate: Rate| (rate.as_gbps() * 1000.0).round() as u64;
    let gain = ewma_gain(config, notes)? * 1024.0;
    let whole_gain = gain.round().clamp(1.0, 1024.0);
    notes.extend((gain != whole_gain).then(|| format!("rounded EWMA_GAIN to {whole_gain}/1024")));
    let paced = config.flag("RATE_BOUND", true)?;
    if !paced && config.flag("VAR_WIN", false)? {
        return Err(config.error(
            "RATE_BOUND",
            "a rate that moves the window but does not pace is not modelled",
            "make it 1",
        ));
    }
    Ok(json!({
        "dcqcn": {
            "enabled": paced,
            "dce_tcp_g": 1024 - whole_gain as u64,
            "dce_tcp_rtt": period("ALPHA_RESUME_INTERVAL", 55.0)?,
            "rate_reduce_monitor_period": period("RATE_DECREASE_INTERVAL", 4.0)?,
            "rpg_time_reset": period("RP_TIMER", 0.0)?,
            "rpg_threshold": config.get("FAST_RECOVERY_TIMES", 5u32)?,
            "rpg_ai_rate": mbps(required_rate(config, "RATE_AI")?),
            "rpg_hai_rate": mbps(required_rate(config, "RATE_HAI")?),
            "rpg_min_rate": config.rate("MIN_RATE")?.map_or(100, mbps).max(1),
            "clamp_tgt_rate": config.flag("CLAMP_TARGET_RATE", false)?,
        },
    }))
}
