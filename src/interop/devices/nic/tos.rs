//! The ToS byte, which tools call a traffic class: six bits of DSCP, and then two of ECN.

const ECN_CE: u8 = 0b11;

/// A warning about a ToS byte that was probably set by mistake. `name` is what gave the byte.
pub(crate) fn tos_warning(name: &str, byte: u8) -> Option<String> {
    let dscp = byte / 4;
    let is_ce = byte % 4 == ECN_CE;
    // DSCPs 3 and 4 are SONiC's lossless ones, so their bytes with ECT(0) are meant.
    let is_like_dscp = (1..64).contains(&byte) && ![14, 18].contains(&byte);
    if !is_ce && !is_like_dscp {
        return None;
    }
    let ecn = ["Not-ECT", "ECT(1)", "ECT(0)", "CE"][usize::from(byte % 4)];
    let mut warning = format!("{name} {byte} is DSCP {dscp} with the ECN bits at {ecn}");
    if is_ce {
        warning += ". Unless the NIC rewrites those bits, every packet arrives as if marked and its sender is slowed, which the model omits";
    }
    warning += &if is_like_dscp {
        let meant = 4 * byte + 2;
        format!(
            ". The ToS byte is neither a DSCP nor a priority: if DSCP {byte} was meant, give {meant}"
        )
    } else {
        format!(". For DSCP {dscp} with ECT(0), give {}", 4 * dscp + 2)
    };
    Some(warning)
}
