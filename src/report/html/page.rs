//! The frame that every report has. Maud escapes all text, and the page has no script.

use comfy_table::{Row, Table};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::report::chart::Chart;
use crate::report::headline;
use crate::report::layout::{new_table, plain};
use crate::results::provenance::Provenance;
use crate::results::{Finding, Severity};
use crate::scenario::json;

const FINDINGS: usize = 24;
/// Of a table, and of a scenario.
const ROWS: usize = 300;
const LINES: usize = 3000;

#[derive(Debug, Default)]
pub(crate) struct Page {
    pub(super) kind: &'static str,
    pub(super) tone: Severity,
    pub(super) verdict: Vec<String>,
    pub(super) findings: Vec<Finding>,
    blocks: Vec<Block>,
}

#[derive(Debug)]
enum Block {
    Text(String),
    Table(Box<Table>),
    /// With its SVG, and how to read it.
    Chart(Chart, String, String),
}

impl Page {
    pub(super) fn new(
        kind: &'static str,
        tone: Severity,
        verdict: Vec<String>,
        findings: &[Finding],
    ) -> Self {
        Self { kind, tone, verdict, findings: findings.into(), blocks: Vec::new() }
    }

    pub(super) fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    pub(super) fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table.into()));
    }

    pub(super) fn chart(&mut self, chart: Chart, caption: impl Into<String>) {
        let svg = chart.svg();
        self.blocks.push(Block::Chart(chart, svg, caption.into()));
    }

    /// Each one's name and SVG.
    pub fn charts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Chart(chart, svg, _) => Some((chart.name.as_str(), svg.as_str())),
            _ => None,
        })
    }

    pub fn html(&self, provenance: &Provenance) -> String {
        let names =
            Vec::from_iter(provenance.scenarios.iter().map(|scenario| plain(&scenario.name)));
        let title = format!("rocelab {}: {}", self.kind, names.join(", "));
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
                    section.verdict.(tone(self.tone)) { @for sentence in &self.verdict { p { (prose(sentence)) } } }
                    h2 { "Findings" }
                    @if firsts.is_empty() { p { "None." } }
                    @for each in firsts.iter().take(FINDINGS) { (finding(each)) }
                    @if !others.is_empty() {
                        details {
                            summary { (others.len()) " more of the same kinds" }
                            @for each in others.iter().take(FINDINGS) { (finding(each)) }
                            @if others.len() > FINDINGS { p { "The JSON file has the rest." } }
                        }
                    }
                    h2 { "Evidence" }
                    @for block in &self.blocks {
                        @match block {
                            Block::Text(text) => p { (prose(text)) },
                            Block::Table(own) => (table(own, false)),
                            Block::Chart(chart, svg, caption) => figure {
                                h3 { (plain(&chart.title)) } (PreEscaped(svg)) figcaption { (prose(caption)) }
                            },
                        }
                    }
                    (origin(provenance))
                }
            }
        };
        page.into_string() + "\n"
    }
}

fn tone(severity: Severity) -> String {
    json(&severity).as_str().unwrap_or_default().into()
}

/// From text that may have been wrapped for a terminal, and has keys in backticks.
fn prose(text: &str) -> Markup {
    let text = plain(&text.replace('\n', " "));
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn finding(finding: &Finding) -> Markup {
    let message =
        plain(&finding.message).replace(". Next: ", ".\nNext: ").replace(". Fix: ", ".\nFix: ");
    html! { div.finding.(tone(finding.severity)) { strong { (headline(finding)) } @for line in message.lines() { p { (prose(line)) } } } }
}

fn table(table: &Table, is_words: bool) -> Markup {
    let cells = |row: &Row| Vec::from_iter(row.cell_iter().map(|cell| plain(&cell.content())));
    html! {
        table.words[is_words] {
            thead { tr { @for cell in table.header().iter().flat_map(|row| cells(row)) { th { (cell) } } } }
            tbody { @for row in table.row_iter().take(ROWS) { tr { @for cell in cells(row) { td { (cell) } } } } }
        }
        @if table.row_count() > ROWS { p { "The JSON file has " (table.row_count() - ROWS) " more rows." } }
    }
}

fn origin(provenance: &Provenance) -> Markup {
    let mut assumed = new_table(&["Key", "Value", "Profile", "What is known"]);
    assumed.add_rows(
        provenance.assumed.iter().map(|each| [&each.key, &each.value, &each.profile, &each.reason]),
    );
    let seeds = Vec::from_iter(provenance.seeds.iter().take(20).map(u64::to_string)).join(", ");
    html! {
        h2 { "How this was made" }
        p {
            "Simulated by rocelab " (plain(&provenance.version)) @if provenance.seeds.len() == 1 { ", with seed " } @else { ", with seeds " } (seeds)
            @if provenance.seeds.len() > 20 { " and " (provenance.seeds.len() - 20) " more" } ". This command makes it again:"
        }
        pre { (plain(&provenance.command)) }
        h3 { "Assumed values" }
        @if assumed.is_empty() { p { "None." } } @else { (table(&assumed, true)) }
        h3 { "Resolved settings" }
        @for (index, scenario) in provenance.scenarios.iter().enumerate() {
            @let text = format!("{:#}", scenario.settings);
            details {
                summary { (plain(&scenario.name)) }
                @if index < 8 { pre { @for line in text.lines().take(LINES) { (String::from_iter(line.chars().take(300))) "\n" } } }
                @if index >= 8 || text.lines().count() > LINES { p { "provenance.json has the rest." } }
            }
        }
    }
}
