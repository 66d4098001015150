//! `rocelab export`.

use std::path::PathBuf;

use clap::Args;

use super::input::{Input, Names, parse_names};
use super::status::ExitStatus;
use super::terminal;
use crate::Error;
use crate::experiment::FORMAT;
use crate::interop::devices::Dialect;
use crate::interop::devices::export::{self, Export, ExportRequest};
use crate::scenario::Source;
use crate::store::{self, OutputFolder, names};
use crate::units::Rate;

#[derive(Debug, Args)]
#[command(override_usage = "rocelab export <DIALECT> <SCENARIO> [OPTIONS]")]
pub(super) struct Arguments {
    /// The syntax to write: sonic, eos, nvue, junos, nxos or nic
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
    #[arg(long, value_name = "NAMES", conflicts_with = "from", value_parser = parse_names)]
    ports: Option<Names>,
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

pub(super) fn export(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let export = translate(arguments)?;
    let Export { node, text, rollback, notes } = &export;
    for note in notes {
        terminal::note(&format!("note: {}", terminal::sanitised(note)));
    }
    let files = names::exported(arguments.dialect, rollback.is_some());
    let files = Vec::from_iter(files.iter().map(String::as_str));
    let inputs = arguments.from.iter().chain([&arguments.input.scenario]);
    let inputs = Vec::from_iter(inputs.map(PathBuf::as_path));
    if let Some(mut folder) = OutputFolder::for_output(arguments.out.as_deref(), &inputs, &files)? {
        for (name, text) in files.iter().zip([text].into_iter().chain(rollback)) {
            // SONiC refuses an empty file.
            let is_empty_patch = text.is_empty() && arguments.dialect == Dialect::Sonic;
            folder.add_text(name, if is_empty_patch { "[]\n" } else { text })?;
        }
        folder.commit()?;
    }
    terminal::note(&advice(arguments, &export, &files));
    if arguments.json {
        terminal::print(&store::json_text(&serde_json::json!({
            "format": FORMAT, "node": node, "text": text, "rollback": rollback, "notes": notes,
        })))?;
    } else if arguments.out.is_none() {
        terminal::print(text)?;
    }
    Ok(ExitStatus::Passed)
}

/// Reads the inputs, and puts the scenario's settings in the vendor's syntax.
fn translate(arguments: &Arguments) -> Result<Export, Error> {
    let scenario = arguments.input.load_calibrated()?;
    let sources = arguments.from.iter().map(|file| Source::read_output(file));
    let sources = sources.collect::<Result<Vec<_>, _>>()?;
    let request = ExportRequest {
        dialect: arguments.dialect,
        document: &scenario.document,
        node: arguments.node.as_deref(),
        from: &Vec::from_iter(&sources),
        ports: arguments.ports.clone().map(|names| names.0),
        rate: arguments.rate,
    };
    export::export(&request).map_err(|error| {
        // An error that names neither a file nor a flag is about a key of the scenario.
        let is_located = error.0.file.is_some() || error.key().starts_with('-');
        if is_located { error } else { scenario.locate(error) }
    })
}

/// Says what was exported, to which `files`, and how a device takes it.
fn advice(
    arguments: &Arguments,
    Export { node, text, rollback, .. }: &Export,
    files: &[&str],
) -> String {
    let how = match (arguments.dialect, rollback) {
        (Dialect::Sonic, None) => "`config load`",
        (Dialect::Sonic, Some(_)) => "`config apply-patch`",
        (Dialect::Nic, _) => "a root shell",
        (Dialect::Nvue, _) => "the switch's shell, and then `nv config apply`",
        (Dialect::Junos, _) => "`load set`",
        _ => "a configuration session",
    };
    let names = files.join(" and ");
    match &arguments.out {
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
    }
}
