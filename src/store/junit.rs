//! Where a JUnit report is written.

use std::io::{self, Write};
use std::path::Path;

use super::folder::{OutputFolder, split_file};
use super::kind::OutputKind;
use super::names;
use super::overwrite::Claim;
use crate::Error;

/// The file of `--junit`, if there is one. It is checked before any work is done.
pub(crate) struct JunitFile<'a>(Option<(OutputFolder, &'a str)>);

impl<'a> JunitFile<'a> {
    /// `out` is the folder of `--out`, whose own JUnit report `file` may be.
    pub fn new(
        file: Option<&'a Path>,
        out: Option<&OutputFolder>,
        force: bool,
    ) -> Result<Self, Error> {
        let Some(file) = file else { return Ok(Self(None)) };
        let (folder, name) = split_file(file)?;
        let place = Path::new(".").join(folder).canonicalize().ok();
        if let Some(out) = out.filter(|out| out.path.canonicalize().ok() == place) {
            if name == names::JUNIT {
                return Ok(Self(None));
            }
            if out.claim.names(&out.path).iter().any(|own| own == name) {
                let cause = format!("--out writes {} too", file.display());
                return Err(Error::new("--junit", cause, "name another file"));
            }
        }
        let claim = Claim::new(OutputKind::SingleFile, force).with_files(vec![name.into()]);
        Ok(Self(Some((OutputFolder::open(folder, claim)?, name))))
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
        let Some((mut folder, name)) = self.0 else { return Ok(()) };
        folder.add(name, report)?;
        folder.commit()
    }
}
