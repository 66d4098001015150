//! A host's commands in a form that survives a reboot.
//!
//! The firmware keeps DCQCN's parameters, a systemd unit repeats the other commands at each boot,
//! and NCCL reads its variables from `/etc/nccl.conf`.

use super::knobs::KNOBS;

const HEAD: &str = r#"# Run this as root with IF set to the NIC's interface. It takes effect at the next boot.
set -eu
: "${IF:?set IF to the name of the interface}"
etc="${DESTDIR:-}/etc"
"#;

const FIRMWARE: &str = r#"# DEV is the NIC's PCI address, and PORT its port: 1 for PCI function 0, and 2 for function 1.
: "${DEV:=$(basename "$(readlink -e "/sys/class/net/$IF/device")")}"
: "${DEV:?that interface has no PCI device}"
: "${PORT:=$((${DEV##*.} + 1))}"
"#;

const UNIT: &str = r#"cat > "$etc/systemd/system/rocelab-nic@.service" <<'END'
[Unit]
Description=RoCE settings of %i
After=network-online.target openibd.service
Wants=network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
Environment=IF=%i
ExecStart=/bin/sh -e /etc/rocelab/%i.sh

[Install]
WantedBy=multi-user.target
END
systemctl enable "rocelab-nic@$IF.service"
"#;

/// A script that makes `commands` last.
pub(crate) fn persistent_script(commands: &[String]) -> String {
    let mut firmware = Vec::new();
    let mut at_boot = String::new();
    let mut variables = String::new();
    let mut comments = String::new();
    for command in commands {
        if command.starts_with('#') {
            comments += &format!("{command}\n");
        } else if let Some(setting) = firmware_setting(command) {
            firmware.push(setting);
        } else if let Some((name, value)) =
            command.strip_prefix("export ").and_then(|variable| variable.split_once('='))
        {
            // NCCL takes the first line for a variable, so the old one must go.
            variables += &format!("sed -i '/^{name}=/d' \"$etc/nccl.conf\"\n");
            variables += &format!("echo {name}={value} >> \"$etc/nccl.conf\"\n");
        } else {
            at_boot += &format!("{command}\n");
        }
    }
    let mut script = String::from(if commands.is_empty() { "" } else { HEAD });
    script += &comments;
    if !firmware.is_empty() {
        script += &format!("{FIRMWARE}mlxconfig -y -d \"$DEV\" set {}\n", firmware.join(" "));
    }
    if !at_boot.is_empty() {
        script += "# A later line wins, so earlier changes stay in this file and a rollback undoes this one.\n";
        script += "mkdir -p \"$etc/rocelab\" \"$etc/systemd/system\"\n";
        script += &format!("cat >> \"$etc/rocelab/$IF.sh\" <<'END'\n{at_boot}END\n{UNIT}");
    }
    if !variables.is_empty() {
        script +=
            "# A job's own environment overrides this file, and a container does not see it.\n";
        // The file's last line may lack its newline.
        script += &format!("echo >> \"$etc/nccl.conf\"\n{variables}");
    }
    script
}

/// `mlxconfig`'s argument for a command that writes a DCQCN parameter to sysfs.
fn firmware_setting(command: &str) -> Option<String> {
    let (value, file) = command.strip_prefix("echo ")?.split_once(' ')?;
    let name = file.strip_suffix('"')?.rsplit('/').next()?;
    let is_knob = KNOBS.iter().any(|(knob, _)| *knob == name);
    is_knob.then(|| format!("\"{}_P$PORT={value}\"", name.to_uppercase()))
}
