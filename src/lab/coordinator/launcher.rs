//! The command lines that reach a machine: directly, by ssh or by srun.

use super::process::shell_quoted;
use crate::lab::file::{Lab, LabHost, Launcher};

/// The command that runs `words` on a machine.
pub(super) fn launch_command(lab: &Lab, machine: &str, words: &[String]) -> Vec<String> {
    let owned = |words: &[&str]| Vec::from_iter(words.iter().map(|&word| word.to_owned()));
    let options = lab.launcher_options.clone();
    match lab.launcher {
        Launcher::Local => words.into(),
        // ssh takes the first value of an option, so the user's options come first. The remote
        // shell parses the last word.
        Launcher::Ssh => [
            owned(&["ssh"]),
            options,
            owned(&[
                "-T",
                "-o",
                "BatchMode=yes",
                "--",
                machine,
                &format!("exec {}", shell_quoted(words)),
            ]),
        ]
        .concat(),
        Launcher::Srun => [
            owned(&[
                "srun",
                "--nodes=1",
                "--ntasks=1",
                "--overlap",
                &format!("--nodelist={machine}"),
            ]),
            options,
            owned(&["--"]),
            words.into(),
        ]
        .concat(),
    }
}

pub(super) fn agent_command(lab: &Lab, lab_host: &LabHost) -> Vec<String> {
    launch_command(
        lab,
        &lab_host.machine,
        &[&lab_host.prefix[..], &[lab.program.clone(), "agent".into()]].concat(),
    )
}
