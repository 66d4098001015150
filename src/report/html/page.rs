//! The frame that every report has. Maud escapes all text, and the page has no script.

use comfy_table::{Row, Table};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::report::chart::Chart;
use crate::report::findings::{finding_headline, message_lines};
use crate::report::layout::{new_table, sanitized};
use crate::results::provenance::Provenance;
use crate::results::{Finding, Severity};
use crate::scenario::json;

const MAX_FINDINGS: usize = 24;
/// The most rows shown of a table.
const MAX_ROWS: usize = 300;
/// The most lines shown of a scenario's settings.
const MAX_LINES: usize = 3000;

/// One report.
pub(crate) struct Page {
    /// The command that the report is of.
    command: &'static str,
    /// Sets the colour of the verdict.
    severity: Severity,
    verdict: Vec<String>,
    findings: Vec<Finding>,
    blocks: Vec<Block>,
}

/// One item of the evidence.
enum Block {
    Text(String),
    Table(Box<Table>),
    Chart { name: String, title: String, svg: String, caption: String },
}

impl Page {
    pub(super) fn new(
        command: &'static str,
        severity: Severity,
        verdict: Vec<String>,
        findings: &[Finding],
    ) -> Self {
        Self { command, severity, verdict, findings: findings.into(), blocks: Vec::new() }
    }

    pub(super) fn add_to_verdict(&mut self, sentence: Option<String>) {
        self.verdict.extend(sentence);
    }

    pub(super) fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    pub(super) fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table.into()));
    }

    pub(super) fn chart(&mut self, chart: Chart, caption: &str) {
        let svg = chart.svg();
        self.blocks.push(Block::Chart {
            name: chart.name,
            title: chart.title,
            svg,
            caption: caption.into(),
        });
    }

    /// The name and SVG of each chart.
    pub fn charts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Chart { name, svg, .. } => Some((name.as_str(), svg.as_str())),
            _ => None,
        })
    }

    pub fn html(&self, provenance: &Provenance) -> String {
        let names =
            Vec::from_iter(provenance.scenarios.iter().map(|scenario| sanitized(&scenario.name)));
        let colon = if names.is_empty() { "" } else { ": " };
        let title = format!("rocelab {}{colon}{}", self.command, names.join(", "));
        // The first of each code come first, so that a flood of one kind hides no other.
        let mut seen = std::collections::HashSet::new();
        let (firsts, others): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|finding| seen.insert(&finding.code));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                    link rel="icon" href="data:,";
                    title { (title) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { (title) }
                    section.verdict.(css_class(self.severity)) { @for sentence in &self.verdict { p { (prose(sentence)) } } }
                    h2 { "Findings" }
                    @if firsts.is_empty() { p { "None." } }
                    @for each in firsts.iter().take(MAX_FINDINGS) { (finding(each)) }
                    @if !others.is_empty() {
                        details {
                            summary { (others.len()) " more of the same kinds" }
                            @for each in others.iter().take(MAX_FINDINGS) { (finding(each)) }
                            @if others.len() > MAX_FINDINGS { p { "The JSON file has the rest." } }
                        }
                    }
                    h2 { "Evidence" }
                    @for block in &self.blocks {
                        @match block {
                            Block::Text(text) => p { (prose(text)) },
                            Block::Table(cells) => (table(cells, false)),
                            Block::Chart { title, svg, caption, .. } => figure {
                                h3 { (sanitized(title)) } (PreEscaped(svg)) figcaption { (prose(caption)) }
                            },
                        }
                    }
                    (provenance_section(provenance))
                }
            }
        };
        page.into_string() + "\n"
    }
}

fn css_class(severity: Severity) -> String {
    json(&severity).as_str().unwrap_or_default().into()
}

/// Converts terminal text to HTML: joins its wrapped lines, and sets what is in backticks as code.
fn prose(text: &str) -> Markup {
    let text = sanitized(&text.replace('\n', " "));
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn finding(finding: &Finding) -> Markup {
    let message = message_lines(finding);
    html! { div.finding.(css_class(finding.severity)) { strong { (finding_headline(finding)) } @for line in message.lines() { p { (prose(line)) } } } }
}

/// A table. One that `is_prose` has its cells aligned as text, and not as figures.
fn table(table: &Table, is_prose: bool) -> Markup {
    let cells = |row: &Row| Vec::from_iter(row.cell_iter().map(|cell| sanitized(&cell.content())));
    html! {
        table.words[is_prose] {
            thead { tr { @for cell in table.header().iter().flat_map(|row| cells(row)) { th { (cell) } } } }
            tbody { @for row in table.row_iter().take(MAX_ROWS) { tr { @for cell in cells(row) { td { (cell) } } } } }
        }
        @if table.row_count() > MAX_ROWS { p { "The JSON file has " (table.row_count() - MAX_ROWS) " more rows." } }
    }
}

fn provenance_section(provenance: &Provenance) -> Markup {
    if provenance.seeds.is_empty() && provenance.scenarios.is_empty() {
        return html! { h2 { "How this was made" } pre { (sanitized(&provenance.command)) } };
    }
    let mut assumed = new_table(&["Key", "Value", "Profile", "What is known"]);
    assumed.add_rows(
        provenance.assumed.iter().map(|each| [&each.key, &each.value, &each.profile, &each.reason]),
    );
    let seeds = Vec::from_iter(provenance.seeds.iter().take(20).map(u64::to_string)).join(", ");
    html! {
        h2 { "How this was made" }
        p {
            "Simulated by rocelab " (sanitized(&provenance.version)) @if provenance.seeds.len() == 1 { ", with seed " } @else { ", with seeds " } (seeds)
            @if provenance.seeds.len() > 20 { " and " (provenance.seeds.len() - 20) " more" } ". This command makes it again:"
        }
        pre { (sanitized(&provenance.command)) }
        h3 { "Assumed values" }
        @if assumed.is_empty() { p { "None." } } @else { (table(&assumed, true)) }
        h3 { "Resolved settings" }
        @for (index, scenario) in provenance.scenarios.iter().enumerate() {
            @let text = format!("{:#}", scenario.settings);
            details {
                summary { (sanitized(&scenario.name)) }
                @if index < 8 { pre { @for line in text.lines().take(MAX_LINES) { (String::from_iter(line.chars().take(300))) "\n" } } }
                @if index >= 8 || text.lines().count() > MAX_LINES { p { "provenance.json has the rest." } }
            }
        }
    }
}
