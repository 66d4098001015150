//! Markdown rows, whose cells set a figure against its target.

pub const NOT_MEASURED: &str = "not measured";

pub fn header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}

pub fn judged(text: String, is_met: bool) -> String {
    if is_met { text } else { text + " **MISSED**" }
}

pub fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

pub fn error_within(error: f64, target: f64) -> String {
    judged(format!("{} ({:.0}%)", percent(error), 100.0 * target), error <= target)
}

pub fn ratio_at_least(ratio: f64, target: f64) -> String {
    judged(format!("{ratio:.1}× ({target}×)"), ratio >= target)
}
