//! `rocelab export`.

use std::path::PathBuf;

use clap::Args;

use super::input::{Input, Names, parse_fill_base, parse_names, parse_set_flags};
use super::status::ExitStatus;
use super::terminal;
use crate::Error;
use crate::experiment::FORMAT;
use crate::interop::devices::Dialect;
use crate::interop::devices::export::{self, Export, ExportRequest};
use crate::scenario::Source;
use crate::store::{self, Claim, OutputFolder, OutputKind, names};
use crate::units::Rate;

const NOTES: &str = "notes.txt";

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
    /// For Junos, the bytes that a fill level of 100% stands for, as for import [default: the queue's dynamic limit]
    #[arg(long, value_name = "SIZE", value_parser = parse_fill_base)]
    fill_base: Option<u64>,
    /// For SONiC, copy a shared profile, rather than edit it for queues and ports that the scenario does not use
    #[arg(long, requires = "from")]
    exact: bool,
    /// For SONiC, write the change for `config load`, which takes what `config apply-patch` refuses
    #[arg(long, requires = "from")]
    fragment: bool,
    /// For a NIC, write a script that survives a reboot: mlxconfig, a systemd unit and /etc/nccl.conf
    #[arg(long)]
    persistent: bool,
    /// Write files to this folder, in place of printing
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace inputs, measurements, edited files and other commands' output
    #[arg(long)]
    force: bool,
    /// Print the text, the rollback and the notes as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn export(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let export = translate(arguments)?;
    let Export { node, is_empty, text, rollback, notes } = &export;
    for note in notes {
        terminal::note(&format!("note: {}", terminal::sanitised(note)));
    }
    let mut files = names::exported(arguments.dialect, rollback.is_some());
    // JSON has no comments, so SONiC's notes and the switch's name also go in a file of their own.
    let notes_text = (arguments.dialect == Dialect::Sonic).then(|| {
        let lines = String::from_iter(notes.iter().map(|note| format!("{note}\n")));
        format!("This export by rocelab is for {node}.\n{lines}")
    });
    files.extend(notes_text.is_some().then(|| NOTES.into()));
    let files = Vec::from_iter(files.iter().map(String::as_str));
    if let Some(out) = &arguments.out {
        let texts = [text].into_iter().chain(rollback).chain(&notes_text).map(String::as_str);
        let claim = Claim::new(OutputKind::Export, arguments.force);
        let claim = claim.with_subject(vec![arguments.dialect.to_string(), node.clone()]);
        OutputFolder::write(out, claim, &Vec::from_iter(files.iter().copied().zip(texts)))?;
    }
    terminal::note(&advice(arguments, &export, &files));
    let text = if *is_empty { "" } else { text };
    if arguments.json {
        let rollback = rollback.as_deref().map(|text| if *is_empty { "" } else { text });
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
    if arguments.fill_base.is_some() && arguments.dialect != Dialect::Junos {
        return Err(Error::new("--fill-base", "only Junos has fill levels", "leave the flag out"));
    }
    if (arguments.exact || arguments.fragment) && arguments.dialect != Dialect::Sonic {
        let flag = if arguments.exact { "--exact" } else { "--fragment" };
        return Err(Error::new(flag, "the flag is only for SONiC", "leave it out"));
    }
    if arguments.persistent && arguments.dialect != Dialect::Nic {
        let remedy = "leave it out, and save the switch's configuration as usual";
        return Err(Error::new("--persistent", "the flag is only for NICs", remedy));
    }
    let draft = scenario.draft();
    let asked = parse_set_flags(&arguments.input.changes.set)?;
    let request = ExportRequest {
        stated: draft.value(),
        asked: asked.iter().map(|(key, _)| *key).collect(),
        dialect: arguments.dialect,
        document: &scenario.document,
        notes: Vec::from_iter(nic_note(arguments)),
        node: arguments.node.as_deref(),
        from: &Vec::from_iter(&sources),
        ports: arguments.ports.clone().map(|names| names.0),
        rate: arguments.rate,
        fill_base: arguments.fill_base,
        exact: arguments.exact,
        fragment: arguments.fragment,
        persistent: arguments.persistent,
    };
    export::export(&request).map_err(|error| {
        // An error that names neither a file nor a flag is about a key of the scenario.
        let is_located = error.0.file.is_some() || error.key().starts_with('-');
        if is_located { error } else { scenario.locate(error) }
    })
}

/// For a switch's export of a calibration, a note of the NIC settings that it relies on.
fn nic_note(arguments: &Arguments) -> Option<String> {
    let path = &arguments.input.scenario;
    let changes = store::calibrated_nic_changes(path);
    (arguments.dialect != Dialect::Nic && !changes.is_empty()).then(|| {
        format!(
            "the NICs must change too, since this calibration also sets {0}. For their script, run `rocelab export nic {1}`; `rocelab ticket` writes for the whole fabric",
            changes.join(", "),
            path.display()
        )
    })
}

/// Says what was exported, to which `files`, and how a device takes it.
fn advice(
    arguments: &Arguments,
    Export { node, is_empty, rollback, .. }: &Export,
    files: &[&str],
) -> String {
    let how = match (arguments.dialect, rollback) {
        (Dialect::Sonic, Some(_)) if !arguments.fragment => "`config apply-patch`",
        (Dialect::Sonic, _) => "`config load`",
        (Dialect::Nic, _) if arguments.persistent => "a root shell, and then a reboot",
        (Dialect::Nic, _) => "a root shell",
        (Dialect::Nvue, _) => "the switch's shell, and then `nv config apply`",
        (Dialect::Junos, _) => "`load set`",
        _ => "a configuration session",
    };
    let names = files.join(" and ");
    match &arguments.out {
        _ if *is_empty => {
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
