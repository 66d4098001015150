//! Other people's files, under `ROCELAB_SAMPLES`.

use serde_json::json;

use super::*;

#[test]
fn real_files_of_devices_import_or_are_refused_for_a_reason() {
    let Ok(samples) = std::env::var("ROCELAB_SAMPLES") else {
        return eprintln!("skipped: ROCELAB_SAMPLES is not set");
    };
    let sandbox = rack();
    let root = std::path::Path::new(&samples).join("devices");
    let refusals = [
        (".ini", "only a table"),
        ("dell_", "Dell"),
        (".yaml", "neither JSON"),
        ("niccli", "niccli"),
        ("qos_features", "qos_features.conf"),
        ("nv_show", "nv show"),
        ("sonic/show_", "`show` command"),
        ("counters", ""),
        ("ethtool", "counters"),
    ];
    for (folder, kind) in [
        ("sonic", "sonic"),
        ("eos", "eos"),
        ("nxos", "nxos"),
        ("junos", "junos"),
        ("cumulus", "nvue"),
        ("nic", "nic"),
        ("topology", "wiring"),
    ] {
        for file in std::fs::read_dir(root.join(folder))
            .unwrap()
            .map(|entry| entry.unwrap().path().display().to_string())
        {
            match refusals.iter().find(|(part, _)| file.contains(part)) {
                Some((_, reason)) => import(&sandbox, kind, &file).expect(2, &[reason]),
                None => import(&sandbox, kind, &file).expect(0, &[]),
            };
            if file.contains("counters") || file.contains("watermark") {
                sandbox.rocelab(&format!("import counters {file} --force")).expect(0, &[]);
            }
        }
    }
    for (kind, file, expected) in [
        (
            "sonic",
            "sonic/config_db_s6000_pfcwd.json",
            json!({ "queues.3.ecn.kmin": 1 << 20, "queues.3.ecn.kmax": 2 << 20, "buffer.shared_pool": 12_766_208, "mtu": 9100 }),
        ),
        (
            "eos",
            "eos/amd_7388_dcqcn.cfg",
            json!({ "queues.3.ecn.kmin": 2000 * 254, "queues.3.ecn.kmax": 10_000 * 254, "queues.3.ecn.pmax": "20%" }),
        ),
        (
            "nxos",
            "nxos/amd_n9364e_dcqcn.cfg",
            json!({ "queues.3.ecn.kmin": 950 * 1024, "dscp_map.48": 7, "queues.3.weight": 50 }),
        ),
        (
            "junos",
            "junos/qfx5240_leaf1.conf",
            json!({ "dscp_map.26": 3, "queues.3.pfc.enabled": true, "queues.3.ecn.pmax": "100%" }),
        ),
        (
            "nvue",
            "cumulus/nv_set_pfc_ecn.txt",
            json!({ "queues.0.pfc.enabled": true, "queues.4.wred.kmin": 40_000, "watchdog.detection": format!("{}ms", 200 * 5) }),
        ),
    ] {
        import(&sandbox, kind, root.join(file).to_str().unwrap()).expect(0, &[]);
        assert_has(&sandbox.json("in/settings.json")["switch"], expected);
    }
}
