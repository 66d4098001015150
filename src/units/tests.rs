use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

#[test]
fn rates_read_as_people_type_them() {
    for text in ["100G", "100g", "100Gbps", "100 Gb/s", "100GbE", "0.1T", "1e5 Mbit/s"] {
        assert_eq!(text.parse(), Ok(Rate::from_bps(100_000_000_000)), "{text}");
    }
}

#[test]
fn sizes_tell_decimal_from_binary() {
    let cases = [
        ("1.5 MB", 1_500_000),
        ("1.5mb", 1_500_000),
        ("150 kbytes", 150_000),
        ("64KiB", 65_536),
        ("4096", 4096),
        ("1_000 B", 1000),
        ("1e6", 1_000_000),
        ("5\u{a0}GiB", 5 << 30),
    ];
    for (text, bytes) in cases {
        assert_eq!(text.parse(), Ok(Bytes::new(bytes)), "{text}");
    }
}

#[test]
fn times_take_either_mu() {
    for text in ["2us", "2µs", "2 μs", "2US", "0.002ms", "2000 ns", "2e-6s", ".002 ms"] {
        assert_eq!(text.parse(), Ok(Time::from_us(2)), "{text}");
    }
}

#[test]
fn ambiguous_and_wrong_quantities_are_refused_by_cause() {
    let size = |text: &str| text.parse::<Bytes>().unwrap_err().to_string();
    let rate = |text: &str| text.parse::<Rate>().unwrap_err().to_string();
    let time = |text: &str| text.parse::<Time>().unwrap_err().to_string();
    for (message, cause) in [
        (size("10M"), "decimal or binary"),
        (size("10Mb"), "bits or bytes"),
        (size("1,5 MB"), "comma"),
        (size("-1"), "negative"),
        (size("99999999999TB"), "too large"),
        (size("1e999"), "too large"),
        (size("0.1B"), "too small"),
        (size("1.2.3MB"), "not a number"),
        (size("2µs"), "not a size"),
        (rate("100GB/s"), "bytes or bits"),
        (rate("12.5GBPS"), "bytes or bits"),
        (rate("100"), "no unit"),
        (rate("0Gbps"), "out of range"),
        (time("5"), "no unit"),
        (time("3m"), "ambiguous"),
    ] {
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn printing_loses_nothing() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..5000 {
        let round = [1, 1000, 1024, 1_000_000, 1 << 20][rng.random_range(0..5)];
        let value = (rng.random::<u64>() >> rng.random_range(21..64)) * round;
        assert_eq!(Time::from_ps(value).to_string().parse(), Ok(Time::from_ps(value)));
        assert_eq!(Bytes::new(value).to_string().parse(), Ok(Bytes::new(value)));
        let rate = Rate::from_bps(value).clamp(Rate::MIN, Rate::MAX);
        assert_eq!(rate.to_string().parse(), Ok(rate));
    }
}

#[test]
fn a_frame_takes_its_bits_over_the_rate() {
    let time = |rate: &str, bytes| rate.parse::<Rate>().unwrap().byte_time().of(bytes).as_ps();
    assert_eq!(time("100G", 4178), 4178 * 80);
    assert_eq!(time("56G", 1000), 142_858);
    assert_eq!("3m".parse::<Length>().unwrap().delay(), Time::from_ns(15));
}
