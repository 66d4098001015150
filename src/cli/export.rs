//! `rocelab export`.

use std::path::PathBuf;

use clap::Args;

use super::files::{self, Folder};
use super::input::Input;
use super::{ExitStatus, Failure};
use crate::interop::devices::Dialect;
use crate::interop::devices::export::{self, Export, Request};
use crate::scenario::Source;
use crate::units::Rate;

#[derive(Debug, Args)]
#[command(override_usage = "rocelab export <DIALECT> <SCENARIO> [OPTIONS]")]
pub(super) struct Arguments {
    /// Whose syntax: sonic, eos, nvue, junos, nxos or nic
    dialect: Dialect,
    #[command(flatten)]
    input: Input,
    /// The device's present configuration, as it was imported; then only the change and its rollback are written
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    /// The switch or host to export [default: the one that --from names, or else the first]
    #[arg(long)]
    node: Option<String>,
    /// The names of the switch's ports, such as 'Ethernet[1-32]', where there is no --from
    #[arg(long, value_name = "NAMES", conflicts_with = "from", value_parser = super::input::names)]
    ports: Option<super::input::Names>,
    /// The speed of ports whose configuration does not state it, as for import
    #[arg(long, requires = "from")]
    rate: Option<Rate>,
    /// Write files to this folder, in place of printing
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the text, the rollback and the notes as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn export(arguments: &Arguments) -> Result<ExitStatus, Failure> {
    let Arguments { dialect, input, from, out, .. } = arguments;
    let (scenario, sources) = (
        input.load_calibrated()?,
        from.iter().map(|file| Source::read_output(file)).collect::<Result<Vec<_>, _>>()?,
    );
    let request = Request {
        dialect: *dialect,
        document: &scenario.document,
        node: arguments.node.as_deref(),
        from: &Vec::from_iter(&sources),
        ports: arguments.ports.clone().map(|names| names.0),
        rate: arguments.rate,
    };
    let Export { node, text, rollback, notes } = export::export(&request).map_err(|error| {
        if error.0.file.is_some() || error.key().starts_with('-') {
            error
        } else {
            scenario.locate(error)
        }
    })?;
    notes
        .iter()
        .for_each(|note| files::note(&format!("note: {}", note.replace(char::is_control, "?"))));
    let (ending, how) = match (dialect, &rollback) {
        (Dialect::Sonic, None) => ("json", "`config load`"),
        (Dialect::Sonic, Some(_)) => ("json", "`config apply-patch`"),
        (Dialect::Nic, _) => ("sh", "a root shell"),
        (Dialect::Nvue, _) => ("sh", "the switch's shell, and then `nv config apply`"),
        (Dialect::Junos, _) => ("set", "`load set`"),
        _ => ("cfg", "a configuration session"),
    };
    let named = |stem: &str, text| (format!("{stem}.{ending}"), text);
    let texts = rollback.as_ref().map_or(vec![named("config", &text)], |rollback| {
        vec![named("change", &text), named("rollback", rollback)]
    });
    let inputs = Vec::from_iter(from.iter().chain([&input.scenario]).map(PathBuf::as_path));
    if let Some(mut folder) = Folder::for_output(
        out.as_deref(),
        &inputs,
        &Vec::from_iter(texts.iter().map(|(name, _)| name)),
    )? {
        // SONiC takes no empty file.
        texts.iter().try_for_each(|(name, text)| {
            folder.add_text(name, if text.is_empty() && ending == "json" { "[]\n" } else { text })
        })?;
        folder.commit()?;
    }
    let names = Vec::from_iter(texts.iter().map(|(name, _)| name.as_str())).join(" and ");
    files::note(&match out {
        _ if text.is_empty() => {
            format!("Nothing that can be expressed differs between {node} and that configuration.")
        }
        Some(out) => format!(
            "Wrote {names} of {node} in {}, for {how}. Review it first: rocelab has tried it on no device.",
            out.display()
        ),
        None if rollback.is_some() => {
            "This is the change. With --out, its rollback is written too.".into()
        }
        None => format!("These are the settings of {node}, for {how}."),
    });
    let json = serde_json::json!({ "format": crate::experiment::FORMAT, "node": node, "text": text, "rollback": rollback, "notes": notes });
    files::print(&if arguments.json {
        format!("{json:#}\n")
    } else if out.is_none() {
        text
    } else {
        String::new()
    })
    .map(|()| ExitStatus::Passed)
}
