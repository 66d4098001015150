//! What `config apply-patch` refuses. Before it applies anything, SONiC's updater checks each
//! difference against a list of allowed operations, and one refusal fails the whole patch.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use json_patch::PatchOperation;
use serde_json::Value;

use super::buffers::{POOLS, PROFILES};
use super::database::Database;
use super::syntax::path_parts;
use crate::analysis::list_first_few;

const WRED: &str = "WRED_PROFILE";
/// The fields of a WRED profile that every release can replace, each with its flag of `config ecn`.
const GREEN_FIELDS: [(&str, &str); 3] = [
    ("green_min_threshold", "-gmin"),
    ("green_max_threshold", "-gmax"),
    ("green_drop_probability", "-gdrop"),
];

/// The releases that refuse an operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Refusal {
    Always,
    UpTo202411,
    UpTo202505,
    From202511,
}

impl Refusal {
    fn releases(self) -> &'static str {
        match self {
            Self::Always => "every release from 202311",
            Self::UpTo202411 => "releases 202311 to 202411",
            Self::UpTo202505 => "releases 202311 to 202505",
            Self::From202511 => "releases from 202511",
        }
    }
}

/// Whether any release can replace this field of a buffer profile. From 202511, a new profile may
/// hold any field.
pub(super) fn is_replaceable(field: &str) -> bool {
    ["dynamic_th", "xoff"].contains(&field)
}

fn refusal(verb: &str, path: &[&str]) -> Option<Refusal> {
    match (verb, path) {
        ("replace", [WRED, name, field]) if GREEN_FIELDS.iter().any(|(each, _)| each == field) => {
            (!name.eq_ignore_ascii_case("AZURE_LOSSLESS")).then_some(Refusal::UpTo202411)
        }
        (_, [WRED, ..] | [PROFILES, _]) => Some(Refusal::UpTo202505),
        // The older updaters pass over a name only if it has a digit, as a port's has.
        ("replace", [PROFILES, name, field]) if is_replaceable(field) => {
            (!name.contains(|c: char| c.is_ascii_digit())).then_some(Refusal::UpTo202505)
        }
        ("replace", [POOLS, "ingress_lossless_pool", "size" | "xoff"]) => Some(Refusal::From202511),
        (_, [PROFILES | POOLS, ..]) | ("add", ["PFC_WD"]) => Some(Refusal::Always),
        _ => None,
    }
}

/// Each operation that takes `from` to `to`, as its verb and its path.
fn operations(from: &Value, to: &Value) -> Vec<(&'static str, Vec<String>)> {
    let patch = json_patch::diff(from, to);
    let describe = |operation: &PatchOperation| {
        let verb = match operation {
            PatchOperation::Add(_) => "add",
            PatchOperation::Remove(_) => "remove",
            _ => "replace",
        };
        (verb, path_parts(operation.path().as_str()))
    };
    patch.iter().map(describe).collect()
}

fn as_strs(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

/// The operations that some release refuses, by those releases.
fn refused(from: &Value, to: &Value) -> BTreeMap<Refusal, Vec<String>> {
    let mut refused = BTreeMap::<_, Vec<_>>::new();
    for (verb, path) in operations(from, to) {
        if let Some(refusal) = refusal(verb, &as_strs(&path)) {
            refused.entry(refusal).or_default().push(format!("{verb} /{}", path.join("/")));
        }
    }
    refused
}

impl Database {
    /// Notes that name each operation of the patch that a release refuses, and what applies instead.
    pub fn patch_notes(&self) -> Vec<String> {
        let describe = |what: &str, (refusal, operations): (Refusal, Vec<String>)| {
            format!(
                "`config apply-patch` refuses the whole {what} in {}, because of: {}",
                refusal.releases(),
                operations.join(", ")
            )
        };
        let of_change = refused(&self.original, &self.tables);
        let mut of_rollback = refused(&self.tables, &self.original);
        of_rollback.retain(|refusal, _| !of_change.contains_key(refusal));
        let mut notes = Vec::from_iter(of_change.into_iter().map(|each| describe("change", each)));
        notes.extend(of_rollback.into_iter().map(|each| describe("rollback", each)));
        let operations = operations(&self.original, &self.tables);
        if !notes.is_empty() {
            notes.push("where the patch is refused, export with --fragment: `config load` takes that file without the updater's checks".into());
            notes.extend(self.equivalent_commands(&operations));
        }
        let is_checked = |table: &str| [WRED, PROFILES, POOLS, "PFC_WD"].contains(&table);
        if operations.iter().any(|(_, path)| path.first().is_some_and(|table| is_checked(table))) {
            notes.push("`config apply-patch` edits buffers and the watchdog, and up to 202505 WRED, only on the SKUs that its validator lists; on any other, export with --fragment".into());
        }
        notes
    }

    /// A note with the commands that make those of `operations` which have one.
    fn equivalent_commands(&self, operations: &[(&str, Vec<String>)]) -> Option<String> {
        let is_plain =
            |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let mut commands = IndexMap::<String, String>::new();
        for (_, path) in operations.iter().filter(|(verb, _)| *verb == "replace") {
            let [table, name, field] = as_strs(path)[..] else { continue };
            let value = self.tables[table][name][field].as_str().unwrap_or_default();
            let green_flag = GREEN_FIELDS.iter().find(|(each, _)| *each == field);
            let (command, flag) = match (table, field, green_flag) {
                _ if !is_plain(name) => continue,
                (WRED, _, Some((_, flag))) => ("config ecn -profile", *flag),
                (PROFILES, "dynamic_th", _) => ("mmuconfig -p", "-a"),
                _ => continue,
            };
            *commands.entry(format!("{command} {name}")).or_default() +=
                &format!(" {flag} {value}");
        }
        let commands =
            Vec::from_iter(commands.iter().map(|(start, flags)| format!("`{start}{flags}`")));
        (!commands.is_empty()).then(|| {
            format!(
                "these commands also set their fields without those checks: {}",
                commands.join(", ")
            )
        })
    }

    /// Files for `config load`: the entries that the edits change, and those entries as they were.
    pub fn fragments(&self, notes: &mut Vec<String>) -> [String; 2] {
        [("change", &self.original, &self.tables), ("rollback", &self.tables, &self.original)].map(
            |(what, from, to)| {
                let mut fragment = Value::Null;
                let mut removals = IndexSet::new();
                for (verb, path) in operations(from, to) {
                    match (verb, &as_strs(&path)[..]) {
                        ("remove", _) => _ = removals.insert(path.join("|")),
                        (_, [table, key, ..]) => fragment[table][key] = to[table][key].clone(),
                        (_, [table]) => fragment[table] = to[table].clone(),
                        _ => {}
                    }
                }
                if !removals.is_empty() {
                    notes.push(format!(
                        "`config load` cannot remove anything, so the {what} is whole only once you delete {} from CONFIG_DB with `sonic-db-cli`; the patch, without --fragment, names each",
                        list_first_few(removals.into_iter())
                    ));
                }
                match fragment {
                    Value::Null if from == to => String::new(),
                    Value::Null => "{}\n".into(),
                    _ => format!("{fragment:#}\n"),
                }
            },
        )
    }
}
