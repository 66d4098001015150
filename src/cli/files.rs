//! Writing to the terminal and to files that are either whole or not there, and reading those back.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::Failure;
use crate::Error;
use crate::results::FORMAT;
use crate::scenario::Source;

/// To standard output. A reader that has gone, as `head` does, is no failure.
pub(super) fn print(text: &str) -> Result<(), Failure> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::writing("standard output".as_ref(), cause))
        }
        _ => Ok(()),
    }
}

/// A line on standard error. If that is closed, there is nowhere left to say so.
pub(super) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    std::fs::read(path).map_err(|cause| {
        Failure::new(format!("cannot read {}: {cause}", path.display()), "check the path")
    })
}

/// A file that rocelab wrote, in a format that this one reads.
pub(super) fn read_stored<T: DeserializeOwned>(path: &Path) -> Result<T, Failure> {
    parse_stored(path, &Source::read(path)?.text)
}

pub(super) fn parse_stored<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Failure> {
    let damaged = |cause: serde_json::Error| {
        Failure::new(
            format!("{} is damaged, or is not rocelab's: {cause}", path.display()),
            "make it again",
        )
    };
    let value: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
    if let Some(format) = value["format"].as_u64().filter(|&format| format > FORMAT.into()) {
        return Err(Failure::new(
            format!("{} has format {format}, and this rocelab reads {FORMAT}", path.display()),
            "upgrade rocelab",
        ));
    }
    serde_json::from_value(value).map_err(damaged)
}

/// Refuses, before any work is done, to write over a file that the command reads.
pub(super) fn spare(
    inputs: &[&Path],
    outputs: impl IntoIterator<Item = PathBuf>,
) -> Result<(), Failure> {
    let inputs: Vec<PathBuf> =
        inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    match outputs
        .into_iter()
        .find(|output| output.canonicalize().is_ok_and(|output| inputs.contains(&output)))
    {
        Some(output) => Err(Failure::new(
            format!("this would replace {}, which is an input", output.display()),
            "write somewhere else",
        )),
        None => Ok(()),
    }
}

/// Files that are written under temporary names, and take their own only when all are whole.
pub(super) struct Folder {
    pub path: PathBuf,
    /// Of each table.
    pub rows: BTreeMap<String, usize>,
    staged: Vec<(NamedTempFile, PathBuf)>,
}

impl Folder {
    /// Fails now, and not after a long run, if the folder cannot be written to.
    pub fn create(path: &Path) -> Result<Self, Failure> {
        let folder = Self {
            path: if path == "" { ".".into() } else { path.to_owned() },
            rows: BTreeMap::new(),
            staged: Vec::new(),
        };
        let probe = std::fs::create_dir_all(&folder.path).and_then(|()| folder.temporary());
        probe.map_err(|cause| Failure::writing(path, cause))?;
        Ok(folder)
    }

    /// The folder of `--out`, if there is one, for files of these `names`.
    pub fn for_output(
        out: Option<&Path>,
        inputs: &[&Path],
        names: &[impl AsRef<Path>],
    ) -> Result<Option<Self>, Failure> {
        spare(inputs, out.iter().flat_map(|out| names.iter().map(|name| out.join(name))))?;
        out.map(Self::create).transpose()
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        // Opened as any file is, so that it gets the usual permissions and not a secret's.
        tempfile::Builder::new()
            .prefix(".rocelab-")
            .make_in(&self.path, |path| std::fs::File::create_new(path))
    }

    pub fn add(
        &mut self,
        name: impl AsRef<Path>,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let target = self.path.join(name);
        let written = self.temporary().and_then(|file| {
            let mut writer = BufWriter::new(file);
            write(&mut writer)?;
            let file = writer.into_inner()?;
            file.as_file().sync_all().map(|()| file)
        });
        self.staged.push((written.map_err(|cause| Failure::writing(&target, cause))?, target));
        Ok(())
    }

    pub fn add_text(&mut self, name: impl AsRef<Path>, text: &str) -> Result<(), Failure> {
        self.add(name, |file| file.write_all(text.as_bytes()))
    }

    pub fn add_csv<R: Serialize + Default>(
        &mut self,
        name: &str,
        rows: impl Iterator<Item = R>,
    ) -> Result<(), Failure> {
        let mut count = 0;
        self.add(name, |file| {
            // The labels come from a blank row, so that a table without rows has them too.
            let mut blank = csv::Writer::from_writer(Vec::new());
            blank.serialize(R::default())?;
            blank.flush()?;
            file.write_all(
                blank.get_ref().split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default(),
            )?;
            let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
            rows.inspect(|_| count += 1).try_for_each(|row| table.serialize(row))?;
            table.flush()
        })?;
        self.rows.insert(name.into(), count);
        Ok(())
    }

    /// Renames the files in the order in which they were added.
    pub fn commit(self) -> Result<(), Failure> {
        self.staged.into_iter().try_for_each(|(file, target)| {
            file.persist(&target).map(drop).map_err(|cause| Failure::writing(&target, cause.error))
        })
    }
}

/// A folder's, in order and without hidden ones.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = std::fs::read_dir(folder).map_err(|cause| {
        Error::new("", format!("cannot read {}: {cause}", folder.display()), "check the path")
    })?;
    let mut paths = Vec::from_iter(
        entries
            .flatten()
            .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
            .map(|entry| entry.path()),
    );
    paths.sort();
    Some(paths).filter(|paths| !paths.is_empty()).ok_or_else(|| {
        Error::new("", format!("{} is empty", folder.display()), "put the files in it")
    })
}

/// The file of `--junit`, which is checked before any work is done.
pub(super) struct Junit<'a>(Option<(Folder, &'a Path)>);

impl<'a> Junit<'a> {
    pub fn new(file: Option<&'a Path>, inputs: &[&Path]) -> Result<Self, Failure> {
        spare(inputs, file.map(Path::to_owned))?;
        let place = |file: &'a Path| {
            Folder::create(file.parent().unwrap_or(Path::new(""))).map(|folder| (folder, file))
        };
        file.map(place).transpose().map(Self)
    }

    /// There, and as `junit.xml` in the folder of `--out`.
    pub fn write(
        self,
        out: Option<&mut Folder>,
        content: impl Fn(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        out.map_or(Ok(()), |folder| folder.add("junit.xml", |file| content(file)))?;
        let Some((mut folder, file)) = self.0 else { return Ok(()) };
        folder.add(file.file_name().unwrap_or_default(), |file| content(file))?;
        folder.commit()
    }
}
