//! Output folders, in which a file is either whole or absent.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;

use super::error::cannot_write;
use super::overwrite;
use crate::Error;

/// A folder whose new files are written under temporary names, and renamed once all are whole.
pub(crate) struct OutputFolder {
    pub(super) path: PathBuf,
    /// The number of rows in each CSV table, by file name.
    pub(super) row_counts: BTreeMap<String, usize>,
    /// Each temporary file, with the path that it will take.
    staged: Vec<(NamedTempFile, PathBuf)>,
}

impl OutputFolder {
    /// Fails now, and not after a long run, if the folder cannot be written to.
    pub fn create(path: &Path) -> Result<Self, Error> {
        let folder = Self {
            path: if path == "" { ".".into() } else { path.to_owned() },
            row_counts: BTreeMap::new(),
            staged: Vec::new(),
        };
        let probe = std::fs::create_dir_all(&folder.path).and_then(|()| folder.temporary_file());
        probe.map_err(|cause| cannot_write(path, cause))?;
        Ok(folder)
    }

    /// The folder that holds `file`.
    pub fn containing(file: &Path) -> Result<Self, Error> {
        Self::create(file.parent().unwrap_or(Path::new("")))
    }

    /// The folder of `--out`, if there is one, for a command that reads `inputs` and writes `names`.
    pub fn for_output(
        out: Option<&Path>,
        inputs: &[&Path],
        names: &[&str],
    ) -> Result<Option<Self>, Error> {
        let Some(out) = out else { return Ok(None) };
        overwrite::refuse_inputs(inputs, &Vec::from_iter(names.iter().map(|name| out.join(name))))?;
        Self::create(out).map(Some)
    }

    fn temporary_file(&self) -> io::Result<NamedTempFile> {
        // `create_new` gives the usual permissions. tempfile's own are for the owner alone.
        tempfile::Builder::new()
            .prefix(".rocelab-")
            .make_in(&self.path, |path| std::fs::File::create_new(path))
    }

    pub fn add(
        &mut self,
        name: impl AsRef<Path>,
        mut write: impl FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.stage(name.as_ref(), &mut write)
    }

    fn stage(
        &mut self,
        name: &Path,
        write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let target = self.path.join(name);
        let written = self.temporary_file().and_then(|file| {
            let mut writer = BufWriter::new(file);
            write(&mut writer)?;
            let file = writer.into_inner()?;
            file.as_file().sync_all().map(|()| file)
        });
        self.staged.push((written.map_err(|cause| cannot_write(&target, cause))?, target));
        Ok(())
    }

    pub fn add_text(&mut self, name: impl AsRef<Path>, text: &str) -> Result<(), Error> {
        self.add(name, |file| file.write_all(text.as_bytes()))
    }

    pub(super) fn add_csv<R: Serialize + Default>(
        &mut self,
        name: &str,
        mut rows: impl Iterator<Item = R>,
    ) -> Result<(), Error> {
        let mut count = 0;
        self.add(name, |file| {
            // The header comes from a blank row, so that a table without rows has one too.
            let mut blank = csv::Writer::from_writer(Vec::new());
            blank.serialize(R::default())?;
            blank.flush()?;
            file.write_all(
                blank.get_ref().split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default(),
            )?;
            let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
            rows.by_ref().inspect(|_| count += 1).try_for_each(|row| table.serialize(row))?;
            table.flush()
        })?;
        self.row_counts.insert(name.into(), count);
        Ok(())
    }

    /// Renames the files in the order in which they were added.
    pub fn commit(self) -> Result<(), Error> {
        self.staged.into_iter().try_for_each(|(file, target)| {
            file.persist(&target).map(drop).map_err(|cause| cannot_write(&target, cause.error))
        })
    }
}
