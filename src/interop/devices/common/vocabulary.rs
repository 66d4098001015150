//! Whether a line bears on QoS, by the words that all vendors use.
//!
//! A parser keeps each such line even if no reader knows it, so that the import lists it.

/// Words, and runs of words, that bear on QoS wherever they stand. `-` also matches a space or `_`.
const TERMS: &str = "qos cos dscp pcp dot1p 802.1p class-of-service traffic-class forwarding-class \
    switch-priority service-policy service-profile trust \
    pfc priority-flow-control flow-control flowcontrol pause lossless no-drop no-loss watchdog \
    dcb dcbx dcbxp ets roce rocev2 rdma \
    ecn wred random-detect drop-profile congestion afd dpp etrap trim trimming \
    queue queues queuing queueing scheduler scheduling shape shaper shaping \
    police policer policing rate-limit storm-control \
    buffer buffers mmu headroom traffic-pool burst cut-through store-and-forward store-forward \
    switching-mode forwarding-mode mtu mru jumbomtu jumbo \
    load-balance load-balancing load-sharing ecmp ucmp dlb glb flowlet adaptive-routing per-packet \
    spray hash hashing hash-key resilient resilience maximum-paths vxlan nve overlay";

/// Words after which a line has free text, which says nothing of the device.
const FREE_TEXT: &str = "description remark comment alias name hostname host-name switchname \
    banner message location contact";

/// Words of lines that manage the device. Such lines may hold secrets.
const MANAGEMENT: &str = "username user login password passwd secret community authentication \
    authentication-key aaa tacacs-server radius-server snmp snmp-server logging syslog ntp ssh \
    certificate key-string rmon role";

/// Whether `list`, which has spaces between its words, has `word` in any case.
pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|each| each.eq_ignore_ascii_case(word))
}

/// Whether a line is of a kind that may hold a secret, and so is never listed.
pub(super) fn is_private(words: &[&str]) -> bool {
    words.iter().any(|word| is_in(MANAGEMENT, word))
}

pub(crate) fn bears_on_qos(words: &[&str]) -> bool {
    if is_private(words) {
        return false;
    }
    let keywords = words.iter().take_while(|word| !is_in(FREE_TEXT, word));
    let joined = String::from_iter(keywords.flat_map(|word| ["-", word]).chain(["-"]));
    let joined = joined.to_lowercase().replace('_', "-");
    TERMS.split(' ').any(|term| {
        joined.match_indices(term).any(|(start, _)| {
            joined[..start].ends_with('-') && joined[start + term.len()..].starts_with('-')
        })
    })
}
