//! Where a JUnit report is written.

use std::io::{self, Write};
use std::path::Path;

use super::folder::OutputFolder;
use super::{names, overwrite};
use crate::Error;

/// The file of `--junit`, if there is one. It is checked before any work is done.
pub(crate) struct JunitFile<'a>(Option<(OutputFolder, &'a Path)>);

impl<'a> JunitFile<'a> {
    pub fn new(file: Option<&'a Path>, inputs: &[&Path]) -> Result<Self, Error> {
        let Some(file) = file else { return Ok(Self(None)) };
        overwrite::refuse_inputs(inputs, &[file.into()])?;
        Ok(Self(Some((OutputFolder::containing(file)?, file))))
    }

    /// Writes the report to this file, and also adds it to the folder of `--out`.
    pub fn write(
        self,
        out: Option<&mut OutputFolder>,
        report: &dyn Fn(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        if let Some(out) = out {
            out.add(names::JUNIT, report)?;
        }
        let Some((mut folder, file)) = self.0 else { return Ok(()) };
        folder.add(file.file_name().unwrap_or_default(), report)?;
        folder.commit()
    }
}
