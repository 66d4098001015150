//! Integer powers that are the same on every platform.

/// Exponentiation by squaring, since `f64::powi` may round differently from platform to platform.
pub(super) fn power(mut base: f64, mut exponent: u64) -> f64 {
    let mut product = 1.0;
    while exponent > 0 {
        product *= if exponent & 1 == 1 { base } else { 1.0 };
        base *= base;
        exponent >>= 1;
    }
    product
}
