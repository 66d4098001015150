//! Gives the program a checksum of its source, by which shards and resumed work tell builds apart.
//!
//! Nothing of the machine, the compiler or the folder enters it, so it is equal wherever the same
//! source is built.

use std::path::{Path, PathBuf};

fn main() {
    let mut files = Vec::new();
    list_sources(Path::new("src"), &mut files);
    files.sort();
    // The lock file fixes the random number generators, among the rest.
    files.extend(Some(PathBuf::from("Cargo.lock")).filter(|lock| lock.exists()));
    let bytes = files.iter().flat_map(|file| std::fs::read(file).expect("the source is readable"));
    // FNV-1a, without the carriage returns that a checkout on Windows may add.
    let checksum = bytes.filter(|&byte| byte != b'\r').fold(0xcbf2_9ce4_8422_2325, |sum, byte| {
        (sum ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    println!("cargo::rustc-env=ROCELAB_BUILD={checksum:016x}");
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=Cargo.lock");
}

/// Leaves out what editors and file managers put beside the source.
fn list_sources(folder: &Path, files: &mut Vec<PathBuf>) {
    let entries = std::fs::read_dir(folder).expect("the source is readable").flatten();
    for entry in entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')) {
        let path = entry.path();
        if path.is_dir() {
            list_sources(&path, files);
        } else if ["rs", "json", "css"].iter().any(|end| path.extension() == Some(end.as_ref())) {
            files.push(path);
        }
    }
}
